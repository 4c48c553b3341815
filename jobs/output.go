package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"unsafe"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/pairs"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/internal/codec"
)

// Writer writes the pairs of one part in a format of the job's own.
type Writer[K, V any] interface {
	Write(key K, value V) error
	// Close is called after the last pair, unless the task has failed.
	Close() error
}

type newWriter[K, V any] = func(part io.Writer) Writer[K, V]

// Write returns a job whose parts are written by what open returns. The part is buffered, and --compress applies to it.
// With --part-rows or --part-size, a task closes its Writer when a part is full, and calls open again for the next.
func (r Reduced[K, V]) Write(open func(part io.Writer) Writer[K, V]) Job {
	return recipe.Ending(r.withWriter(open))
}

// Write is like [Reduced.Write], for a map-only step.
func (m Mapped[K, V]) Write(open func(part io.Writer) Writer[K, V]) Job {
	return recipe.Ending(mapOnlyStep(m, open))
}

// withWriter runs the job's code with Emit writing to the task's output file.
func (t *Task[K, V]) withWriter(out *task.Output, own newWriter[K, V], code func() error) error {
	return t.run(func() error {
		writer, err := openWriter(out.Writer, out.Format, own)
		if err != nil {
			return err
		}
		if rows, ok := writer.(*rowWriter[K, V]); ok {
			out.WriteHeader(rows.header)
			rows.rows.BeforeLong = out.Announce
		}
		cutsParts := (own != nil || out.Format.Kind == spec.Pairs) && out.CutOwnParts()
		t.emit = func(key K, value V) {
			if cutsParts && out.PartIsFull() {
				t.must(writer.Close())
				t.must(out.EndPart())
				writer, err = openWriter(out.Writer, out.Format, own)
				t.must(err)
			}
			switch err := writer.Write(key, value); {
			case err == nil:
				out.Count(1)
			case !errors.Is(err, jsonl.ErrNotUTF8):
				t.must(err)
			case t.file != "":
				t.reject(err)
			default:
				t.must(out.Reject(err))
			}
		}
		if err := code(); err != nil {
			return err
		}
		return writer.Close()
	})
}

func isText(write spec.OutputFormat) bool { return write.Kind == "" || write.Kind == spec.Text }

func checkOutput[K, V any](write spec.OutputFormat, own newWriter[K, V]) error {
	if own == nil {
		_, err := openWriter[K, V](io.Discard, write, nil)
		return err
	}
	if write.Kind != "" && !write.FromSuffix {
		return errors.New("this job writes a format of its own: leave out --output-format")
	}
	return nil
}

func openWriter[K, V any](part io.Writer, write spec.OutputFormat, own newWriter[K, V]) (Writer[K, V], error) {
	switch {
	case own != nil:
		return own(part), nil
	case write.Kind == spec.Pairs:
		codecs, err := newPairCodec[K, V]()
		return &pairWriter[K, V]{pairCodec: codecs, Writer: pairs.NewWriter(part)}, err
	}
	row, err := newRow[K, V]()
	switch {
	case err != nil:
		return nil, err
	case isText(write):
		escapeStructFields(row.columns)
		return &textWriter[K, V]{pairRow: row, part: part, ending: cmp.Or(write.Delimiter, "\n")}, nil
	}
	return newRowWriter(row, part, write.Kind)
}

// pairRow is a pair as columns: the key's fields and then the value's.
type pairRow[K, V any] struct {
	Pair[K, V]
	columns []codec.Column
}

func newRow[K, V any]() (*pairRow[K, V], error) {
	r := new(pairRow[K, V])
	keys, keyErr := codec.Columns(&r.Key, "key")
	values, valueErr := codec.Columns(&r.Value, "value")
	r.columns = append(keys, values...)
	return r, errors.Join(keyErr, valueErr)
}

// escapeStructFields keeps a tab or a line break in a struct's field from splitting its row of text.
// A key or value that is not a struct is left alone, since it may be a whole line that the job has formatted.
func escapeStructFields(columns []codec.Column) {
	var plain []byte
	for i, column := range columns {
		if column.FromStruct {
			columns[i].Text = func(dst []byte) (_ []byte, err error) {
				plain, err = column.Text(plain[:0])
				return block.AppendEscaped(dst, plain), err
			}
		}
	}
}

// textWriter puts tabs between the columns, and quotes nothing.
type textWriter[K, V any] struct {
	*pairRow[K, V]
	part   io.Writer
	ending string
	line   []byte
}

func (w *textWriter[K, V]) Write(key K, value V) (err error) {
	w.Key, w.Value = key, value
	if w.line, err = codec.AppendJoined(w.line[:0], w.columns, '\t'); err == nil {
		w.line = append(w.line, w.ending...)
		_, err = w.part.Write(w.line)
	}
	return err
}

func (*textWriter[K, V]) Close() error { return nil }

// writeLine writes a key and its value's columns as a textWriter would, straight into the part's buffer.
func writeLine(out *task.Output, key []byte, columns []codec.Column) (err error) {
	_, _ = out.Write(key) // the buffered writer repeats an error at the next write
	if len(columns) > 0 {
		rest, err := codec.AppendJoined(append(out.AvailableBuffer(), '\t'), columns, '\t')
		if err != nil {
			return err
		}
		_, _ = out.Write(rest)
	}
	if out.Format.Delimiter == "" {
		err = out.WriteByte('\n')
	} else {
		_, err = out.WriteString(out.Format.Delimiter)
	}
	out.Count(1)
	return err
}

// rowWriter writes CSV, TSV or JSON Lines.
type rowWriter[K, V any] struct {
	*pairRow[K, V]
	header []byte
	rows   *format.RowWriter
	cells  []string
	text   []byte
	arena  codec.Arena
}

func newRowWriter[K, V any](r *pairRow[K, V], part io.Writer, kind string) (Writer[K, V], error) {
	var header []format.Column
	for i, column := range r.columns {
		if slices.ContainsFunc(header, func(other format.Column) bool { return other.Name == column.Name }) {
			return nil, fmt.Errorf(`two columns of the output are named %s: give one a tag such as shuffled:"other"`, column.Name)
		}
		literal := kind == spec.JSONL && column.JSON != nil
		if literal {
			r.columns[i].Text = column.JSON
		}
		header = append(header, format.Column{Name: column.Name, Literal: literal})
	}
	return &rowWriter[K, V]{pairRow: r, header: format.HeaderRow(kind, header), rows: format.NewRowWriter(part, kind, header), cells: make([]string, len(header))}, nil
}

func (w *rowWriter[K, V]) Write(key K, value V) (err error) {
	w.Key, w.Value = key, value
	for i, column := range w.columns {
		switch {
		case column.String != nil:
			w.cells[i] = *column.String
		case column.Bytes != nil: // The cell is read only during this call, so a long one need not be copied.
			w.cells[i] = unsafe.String(unsafe.SliceData(*column.Bytes), len(*column.Bytes))
		default:
			if w.text, err = column.Text(w.text[:0]); err != nil {
				return BadRecord(fmt.Errorf("column %s of the output: %w", column.Name, err))
			}
			w.cells[i] = w.arena.String(w.text)
		}
	}
	return w.rows.Write(w.cells)
}

func (w *rowWriter[K, V]) Close() error { return w.rows.Flush() }

// pairWriter writes encoded pairs for a later step to read.
type pairWriter[K, V any] struct {
	pairCodec[K, V]
	*pairs.Writer
	buf []byte
}

func (w *pairWriter[K, V]) Write(key K, value V) (err error) {
	if w.buf, err = w.keys.Append(w.buf[:0], key); err != nil {
		return err
	}
	n := len(w.buf)
	if w.buf, err = w.values.Append(w.buf, value); err != nil {
		return err
	}
	return w.Writer.Write(w.buf[:n], w.buf[n:])
}
