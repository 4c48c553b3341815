package table

import (
	"bytes"
	"cmp"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/data/row"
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
	return pythonResult{Keeps: keeps, Text: p.output.Kind == spec.Text, ByRows: kind == ""}
}

// pythonWriter carries out a pythonResult.
type pythonWriter struct {
	pythonResult
	out     *task.Output
	plain   typed.Plain
	buffer  []byte
	scratch row.Batch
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
		w.Text = false
		w.out.AddSuffix(".jsonl")
	}
	w.ByRows = false
	switch {
	case w.Text && json[0] == '"':
		w.scratch.Reset(0)
		t, line := typed.Scalar(jsonl.ValueOf(bytes.TrimSpace(json), &w.scratch))
		if json = line.Bytes; t != typed.Bytes {
			json = unescapeSurrogates(json)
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
