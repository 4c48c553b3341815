package table

import (
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/spec"
)

// This file turns the rows of a user's files into typed JSON.

// PythonInput describes one input of a step of a Python job.
type PythonInput struct {
	// Typed says that the rows, if they are JSON, are the typed JSON of an earlier step.
	Typed bool `json:"typed,omitempty" yaml:"typed"`
	// AsText lists the columns of CSV that stay text even if they look like numbers, and those of Parquet whose times do.
	AsText []string `json:"as_text,omitempty" yaml:"as-text"`
}

func (i PythonInput) isTyped(in *input) bool { return i.Typed && in.isJSON() }

func (s *PythonStep) readsTyped() bool { return s != nil && s.Input.Typed }

// input returns the description of the input of that name.
func (s *PythonStep) input(name string) PythonInput {
	switch {
	case s == nil:
		return PythonInput{}
	case name == With:
		return s.With
	}
	return s.Input
}

// findAsText finds the columns that are to stay text, and refuses a name that the input lacks.
func (in *input) findAsText(described PythonInput) error {
	if described.AsText == nil || described.isTyped(in) {
		return nil
	} else if in.isJSON() {
		return refuse("as_text applies to CSV, TSV and Parquet, but %s is JSON Lines, whose values have their own types", in.label)
	}
	for _, name := range described.AsText {
		c, err := in.find(name)
		if err != nil {
			return err
		}
		in.asText = append(in.asText, c.Position)
	}
	return nil
}

// jsonSource is the plan for giving the rows of any format as typed JSON.
type jsonSource struct {
	// Fields, if set, makes objects of the rows of CSV or of lines.
	Fields *encoding
	// Typed says that the rows are typed JSON already.
	Typed  bool
	AsText []int
}

// jsonSource gives a line as a string, unless it is to be an object.
func (s *scanner) jsonSource(described PythonInput, asObjects bool) (jsonSource, error) {
	if s.Whole = true; s.Form.isTyped() || s.Form.Kind == spec.Text && !asObjects {
		return jsonSource{Typed: described.isTyped(s.in), AsText: s.in.asText}, nil
	}
	e, err := s.pick(form{Kind: spec.JSONL, Header: csv.Header{Names: s.Form.Names}}, s.everySlot())
	return jsonSource{Fields: &e}, err
}

// start returns a function that gives the current row. Its result is valid until the next call.
func (j jsonSource) start() func(*rows) ([]byte, error) {
	if j.Fields != nil {
		encoder := j.Fields.start()
		return func(r *rows) ([]byte, error) {
			json, err := encoder.encode(r)
			return typed.Escape(json), err
		}
	}
	var buffer []byte
	return func(r *rows) ([]byte, error) {
		switch {
		case j.Typed:
			return r.bytes, nil
		case r.Form.isJSON():
			return typed.Escape(r.bytes), nil
		case r.Form.isParquet():
			buffer = r.Form.Schema.AppendTyped(buffer[:0], r.bytes, j.AsText)
			if err := typed.CheckMicroseconds(buffer); err != nil {
				return nil, badRow{err}
			}
		default:
			buffer = jsonl.AppendString(buffer[:0], typed.EscapeText(r.bytes))
		}
		return buffer, nil
	}
}

// escape escapes the values of the current row, and the row itself if it is JSON.
func (r *rows) escape() {
	if !typed.MayNeedEscape(r.bytes) {
		return
	} else if r.Form.isJSON() {
		r.bytes = typed.Escape(r.bytes)
	}
	r.values = slices.Clone(r.values)
	for i, value := range r.values {
		r.values[i] = typed.EscapeValue(value)
	}
}
