package format

import (
	"errors"
	"io"

	"github.com/shuffled/shuffled/internal/spec"
)

// maxFields bounds a row, since the parser takes some 40 bytes for each field, however short.
const maxFields = 100_000

// lineFeeder hands the CSV parser one line at a time, ended by LF. So the parser, which knows no lone CR,
// gets none, never reads past a row, and is given no row that passes a limit.
type lineFeeder struct {
	cutter    *cutter
	separator *rune // the parser's
	block     *Block
	err       error // other than io.EOF
	ended     bool

	// The latest line, how much of it is handed over, and whether its LF is still to come.
	latest         []byte
	number, offset int64
	handed         int
	pending        bool

	// The row's first line, or 0 if it has none yet.
	rowLine, rowOffset int64
	separators         int // counted once the row is long
}

func (f *lineFeeder) startRow() { f.rowLine, f.separators = 0, 0 }

func (f *lineFeeder) Read(into []byte) (int, error) {
	if !f.pending {
		if err := f.nextLine(); err != nil {
			if f.ended = errors.Is(err, io.EOF); !f.ended {
				f.err = err
			}
			return 0, err
		}
	}
	n := copy(into, f.latest[f.handed:])
	f.handed += n
	if f.pending = n == len(into); !f.pending {
		into[n] = '\n'
		n++
	}
	return n, nil
}

func (f *lineFeeder) nextLine() (err error) {
	for f.block == nil || !f.block.Next() {
		if f.block, err = f.cutter.Next(); err != nil {
			return err
		}
	}
	f.latest, f.handed, f.offset = f.block.Bytes(), 0, f.block.Offset()
	f.number++
	if f.rowLine == 0 && len(f.latest) > 0 {
		f.rowLine, f.rowOffset = f.number, f.offset
	}
	if size := f.offset + int64(len(f.latest)) - f.rowOffset; f.rowLine > 0 && size >= maxFields {
		return f.checkLongRow(size)
	}
	return nil
}

func (f *lineFeeder) checkLongRow(size int64) error {
	if size > spec.MaxRecordBytes {
		return spec.Failf(spec.CauseData, "the row that starts on line %d is longer than the limit of %s: is a quote left open?",
			f.rowLine, spec.Size(spec.MaxRecordBytes))
	}
	// A row goes on to another line only within quotes.
	quoted := f.number > f.rowLine
	for _, char := range string(f.latest) {
		quoted = quoted != (char == '"')
		if char == *f.separator && !quoted {
			f.separators++
		}
	}
	if f.separators >= maxFields {
		return spec.Failf(spec.CauseData, "the row that starts on line %d has more than the limit of %d fields", f.rowLine, maxFields)
	}
	return nil
}
