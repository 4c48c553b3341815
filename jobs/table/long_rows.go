package table

import (
	"bufio"
	"encoding/binary"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// Escaping can make a row six times as long. So a long row of the result stays unescaped, in the shuffle too, until it is written.
// If an encoding defers, each of its rows of over row.Long bytes is one of:
//
//	the row in its final form | speltRow
//	field … | deferredRow         field: kind, or rawField | pair of the name and the value or its Raw
const (
	speltRow, deferredRow = 0, 1
	rawField              = 0xFF
)

// defers reports whether the encoding's long rows are escaped only by writeRow.
func (e *encoding) defers() bool { return e.Method != asRead && !e.To.isParquet() && !e.To.Staged }

// startResult returns an encoder whose rows are of use only to writeRow.
func (e *encoding) startResult() *encoder {
	encoder := e.start()
	encoder.deferring = e.defers()
	return encoder
}

// startWriting returns an encoder whose rows are of use only to its own put, which saves the copy of a long one.
func (e *encoding) startWriting() *encoder {
	encoder := e.startResult()
	encoder.borrows = true
	return encoder
}

// put writes the row that was encoded last.
func (e *encoder) put(out *task.Output, encoded []byte) error {
	if e.borrowed == nil {
		return e.writeRow(out, encoded)
	}
	fields := e.borrowed
	e.borrowed = nil
	return e.To.writeLongRow(out, fields)
}

// spelt returns the row that is in the buffer in its final form.
func (e *encoder) spelt() []byte {
	if len(e.buffer) > row.Long && e.deferring {
		e.buffer = append(e.buffer, speltRow)
	}
	return e.buffer
}

// deferRow keeps a long row without escaping it.
func (e *encoder) deferRow(fields []row.Field) error {
	if err := e.To.checkRow(fields); err != nil {
		return err
	} else if e.borrows {
		e.borrowed = fields
		return nil
	}
	size := 1
	for _, field := range fields {
		size += 1 + 2*binary.MaxVarintLen32 + len(field.Name) + max(len(field.Bytes), len(field.Raw))
	}
	e.buffer = e.buffer[:0]
	pair.Grow(&e.buffer, size)
	for _, field := range fields {
		kind, content := byte(field.Kind), field.Bytes
		if field.Raw != nil && e.To.Kind != spec.Text {
			kind, content = rawField, field.Raw
		}
		e.buffer = binary.AppendUvarint(binary.AppendUvarint(append(e.buffer, kind), uint64(len(field.Name))), uint64(len(content)))
		e.buffer = append(append(e.buffer, field.Name...), content...)
	}
	if len(e.buffer) < row.Long { // A field's Raw was long, and the form has no use for it.
		e.buffer, _ = e.To.appendRow(e.buffer[:0], fields)
		e.spelt()
	} else {
		e.buffer = append(e.buffer, deferredRow)
	}
	return nil
}

// writeRow writes a row from an encoder that startResult has returned.
func (e *encoding) writeRow(out *task.Output, encoded []byte) error {
	if len(encoded) <= row.Long || !e.defers() {
		return out.WriteLine(encoded)
	}
	return e.writeDeferred(out, encoded)
}

func (e *encoding) writeDeferred(out *task.Output, encoded []byte) error {
	rest := encoded[:len(encoded)-1]
	if encoded[len(rest)] == speltRow {
		return out.WriteLine(rest)
	}
	var fields []row.Field
	for len(rest) > 0 {
		name, n := binary.Uvarint(rest[1:])
		size, m := binary.Uvarint(rest[1+n:])
		kind, both := rest[0], rest[1+n+m:][:name+size]
		field := row.Field{Name: both[:name], Value: row.Value{Kind: row.Kind(kind), Bytes: both[name:]}}
		if kind == rawField {
			field.Raw, field.Value = field.Bytes, row.Value{}
		}
		fields, rest = append(fields, field), rest[1+n+m+len(both):]
	}
	return e.To.writeLongRow(out, fields)
}

func (f *form) writeLongRow(out *task.Output, fields []row.Field) error {
	return out.WriteLongLine(func(w *bufio.Writer) { f.streamRow(w, fields) })
}

// checkRow returns the error that appendRow would, in a form of text.
func (f *form) checkRow(fields []row.Field) error {
	switch {
	case f.isJSON():
		return jsonl.CheckObject(fields)
	case f.isCSV():
		return f.Dialect.CheckRow(fields)
	}
	return nil
}

// streamRow is appendRow for a long row that has passed checkRow.
func (f *form) streamRow(w *bufio.Writer, fields []row.Field) {
	switch {
	case f.isJSON():
		jsonl.WriteObject(w, fields)
	case f.isCSV():
		f.Dialect.WriteRow(w, fields)
	default:
		for i, field := range fields {
			if i > 0 {
				_ = w.WriteByte('\t')
			}
			row.WriteEscaped(w, field.Bytes, block.AppendEscaped)
		}
	}
}

// makeRoom grows the buffer in one step for a long row that is needed whole.
func (e *encoder) makeRoom(fields []row.Field) {
	if !e.To.isParquet() && e.To.checkRow(fields) == nil {
		e.buffer = e.buffer[:0]
		pair.Grow(&e.buffer, int(task.Measure(func(w *bufio.Writer) { e.To.streamRow(w, fields) })))
	}
}
