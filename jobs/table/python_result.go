package table

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/python"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// pythonResult is the plan for writing the rows of a Python step, which come as typed JSON.
type pythonResult struct {
	Keeps string
	// Text writes a string as a line, with no quotes. Any other row is still JSON.
	Text bool
	// ByRows says that the user has named no format. A task then writes text if its first row is a string, and otherwise JSON Lines.
	ByRows bool
	// MaxBytes is the step's.
	MaxBytes int64
}

var plainJSON = typed.Plain{Printable: parquet.Printable}

func (p *planner) planPythonResult(keeps string) pythonResult {
	kind := p.c.Step.Write.Kind
	if p.output.Kind = cmp.Or(kind, spec.Text); kind == "" && p.c.Step.Write.Codec != "" && !p.c.Job.Output.File {
		// A compressed part without rows would be a file of text among files of JSON Lines, and such a folder cannot be read.
		lazy := *p.c.Step
		lazy.Write.Lazy, p.c = true, p.c.Probe(p.c, p.c.Log)
		p.c.Step = &lazy
	}
	return pythonResult{Keeps: keeps, Text: p.output.Kind == spec.Text, ByRows: kind == "", MaxBytes: p.Python.MaxBytes}
}

// pythonWriter carries out a pythonResult.
type pythonWriter struct {
	pythonResult
	out     *task.Output
	plain   typed.Plain
	buffer  []byte
	scratch row.Batch
	written int64
}

func (r pythonResult) start(c *task.Context) *pythonWriter {
	w := &pythonWriter{pythonResult: r, plain: plainJSON}
	if r.Keeps == spec.Parquet {
		w.plain.ForParquet, w.plain.Except = true, c.Job.Output.PartitionBy // The names of folders are plain text.
	}
	return w
}

func (w *pythonWriter) write(json []byte) error {
	if w.ByRows && json[0] != '"' {
		if w.written > 0 {
			return spec.Failf(spec.CauseData, `the row %s is no str, but the rows before it were, and are written as lines of text: give format="jsonl"`,
				python.Show(plainJSON.Append(nil, json)))
		}
		w.Text, w.ByRows = false, false
		w.out.AddSuffix(".jsonl")
	}
	if w.written += int64(len(json)) + 1; w.MaxBytes > 0 && w.written > w.MaxBytes {
		return spec.Failf(spec.CauseData, "the result has more than collect()'s max_size of %d bytes: raise that, or use write()", w.MaxBytes)
	}
	switch {
	case w.Text && json[0] == '"':
		w.scratch.Reset(0)
		t, line := typed.Scalar(jsonl.ValueOf(bytes.TrimSpace(json), &w.scratch))
		if json = line.Bytes; t != typed.Bytes {
			json = unescapeSurrogates(json)
		}
		if bytes.IndexByte(json, '\n') >= 0 {
			return w.out.Reject(fmt.Errorf(`the row %.100q has a line break, so it cannot be written as one line: remove that, or write JSON Lines`, json))
		}
	case w.Keeps != "all" && typed.MayOccurIn(json):
		w.buffer = w.plain.Append(w.buffer[:0], json)
		json = w.buffer
	}
	return w.out.WriteLine(json)
}

// unescapeSurrogates restores the bytes of a line that were not UTF-8, which Python holds as U+DC80 to U+DCFF.
func unescapeSurrogates(text []byte) []byte {
	if bytes.IndexByte(text, 0xED) < 0 {
		return text
	}
	var restored []byte
	for i := 0; i < len(text); i++ {
		if text[i] == 0xED && i+2 < len(text) && text[i+1]&^1 == 0xB2 {
			restored, i = append(restored, 0x80|text[i+1]&1<<6|text[i+2]&0x3F), i+2
		} else {
			restored = append(restored, text[i])
		}
	}
	return restored
}
