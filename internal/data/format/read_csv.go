package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// batchSize bounds the text of a batch of rows, so that the batch stays in the CPU's cache.
	batchSize = 64 << 10
	// topSize is how much of a file is read to detect its dialect, unless its first row is longer.
	topSize = 128 << 10
)

// SeparatorOf returns the usual separator of spec.CSV or spec.TSV.
func SeparatorOf(kind string) string {
	if kind == spec.TSV {
		return "\t"
	}
	return ","
}

// hintsOf gathers what is known of a file before it is opened.
func hintsOf(f spec.InputFormat, expected []string) csv.Hints {
	d := csv.Standard(cmp.Or(f.Separator, SeparatorOf(f.Kind)))
	switch f.Quote {
	case "":
		d.QuoteUnsure = d.Separator == "\t" && !f.Verbatim
	case spec.NoQuote:
		d.Quote = 0
	default:
		d.Quote = f.Quote[0]
	}
	if f.Escape != "" && f.Escape[0] != d.Quote {
		d.Escape = f.Escape[0]
	}
	if f.Nulls != "" {
		d.Nulls = strings.Split(f.Nulls, "\n")
	}
	return csv.Hints{
		Dialect: d, SeparatorGiven: f.Separator != "" || f.Verbatim, Names: expected, Line: f.SkipLines,
		Header: f.Header == spec.HasHeader || f.Verbatim && f.Header == "", NoHeader: f.Header == spec.NoHeader,
	}
}

// readHeader detects the dialect and the header of the table whose top the source is at, and moves to its first row.
// The header's Length then counts from the start of the file. A file with no row gives io.EOF.
func (s *source) readHeader(path string, expected []string) (*csv.Header, error) {
	for size := topSize; ; size = min(4*size, spec.MaxRecordBytes) {
		top, err := s.Peek(size + 1)
		if err != nil {
			return nil, err
		}
		header, err := csv.Detect(top[:min(len(top), size)], len(top) <= size, hintsOf(s.format, expected))
		switch {
		case errors.Is(err, csv.ErrShort) && size < spec.MaxRecordBytes:
			continue
		case errors.Is(err, csv.ErrShort):
			return nil, spec.Failf(spec.CauseData, "%s: the header is %v", path, errLongRow)
		case err != nil:
			return nil, spec.Failf(spec.CauseData, "%s: %v", path, err)
		case header == nil:
			return nil, io.EOF
		}
		s.Advance(header.Length)
		header.Length = int(s.Offset)
		s.Limit = max(s.Limit, s.Offset+1)
		return header, nil
	}
}

var errLongRow = fmt.Errorf("longer than the limit of %s: is a quote left open?", spec.Size(spec.MaxRecordBytes))

// rejectFunc is told of a bad record. It returns nil if the record is to be skipped.
type rejectFunc func(offset int64, why error) error

// nextRows fills the batch with at least one row, or returns io.EOF.
func (s *source) nextRows(parser *csv.Parser, batch *row.Batch, reject rejectFunc) error {
	for batch.Reset(batch.Width); s.Offset < s.Limit; {
		pending, readErr := s.Pending()
		n, bad := parser.Parse(batch, pending, int(min(s.Limit-s.Offset, batchSize)), s.Offset, errors.Is(readErr, io.EOF))
		if s.Advance(n); batch.Len() > 0 {
			return nil // The next call meets any bad row that follows them.
		}
		if n == 0 && bad == nil && len(pending) > spec.MaxRecordBytes {
			if bad = (&row.Bad{Length: parser.LineLength(pending), Reason: fmt.Errorf("the row is %w", errLongRow)}); bad.Length == 0 {
				return block.TooLong()
			}
		}
		switch {
		case bad != nil:
			if err := reject(s.Offset, bad.Reason); err != nil {
				return err
			}
			s.Advance(bad.Length)
		case n > 0:
		case readErr != nil:
			return readErr
		default:
			// Reading twice as much each time bounds how often a long row is parsed in vain.
			if _, err := s.Peek(min(2*len(pending), spec.MaxRecordBytes) + 1); err != nil {
				return err
			}
		}
	}
	return io.EOF
}

// table reads the rows of one piece of a CSV or TSV file.
type table struct {
	header *csv.Header
	parser *csv.Parser
	batch  row.Batch
	// converter is nil unless the file's rows must be converted to another file's dialect or order of columns.
	converter *converter
}

// openCSV sets the source at a piece's first row.
func (r *Reader) openCSV(piece Piece) (nextFunc, error) {
	t := &table{header: piece.Table, batch: r.batch}
	var err error
	if t.header != nil {
		err = r.source.enterTable(piece)
	} else if err = r.source.open(piece); err == nil {
		t.header, err = r.source.readHeader(piece.Path, r.split.expected())
	}
	if err != nil {
		return nil, err
	}
	if piece.Start <= int64(t.header.Length) && t.header.Notes != nil && r.skipped.Dialect == "" {
		r.skipped.Dialect = piece.Path + " " + strings.Join(t.header.Notes, ", and ")
	}
	positions, like := r.selection.Positions, r.selection.Like
	switch {
	case r.selection.Find != nil:
		positions, err = r.selection.Find(piece.Path, t.header.Names)
	case like == nil:
		like, positions = cmp.Or(r.split.Header, t.header), nil
		for i := range like.Names {
			positions = append(positions, i)
		}
		fallthrough
	default:
		if t.converter, err = newConverter(piece.Path, t.header, like, positions); t.converter != nil {
			positions = nil
		}
	}
	t.parser, t.batch.Width = csv.NewParser(t.header.Dialect, len(t.header.Names), positions), len(positions)
	return func() (*Block, error) { return r.nextRows(t, piece) }, err
}

// nextRows returns the open table's next rows.
func (r *Reader) nextRows(t *table, piece Piece) (*Block, error) {
	for {
		if err := r.source.nextRows(t.parser, &t.batch, r.rejectRow); errors.Is(err, io.EOF) {
			r.batch, r.skipped.Blank = t.batch, r.skipped.Blank+t.parser.Blank
			return nil, cmp.Or(r.checkEnd(piece), err)
		} else if err != nil {
			return nil, err
		}
		batch, err := &t.batch, r.dropUndecoded(&t.batch)
		if err == nil && t.converter != nil {
			batch, err = t.converter.apply(t.parser, batch, r.Reject)
		}
		if err != nil {
			return nil, err
		}
		if batch.Len() > 0 {
			return r.blockOf(batch, block.TabbedRows), nil
		}
	}
}

// rejectRow is Reject, except that lines with ambiguous quotes always fail the job: they may be good rows, so they must
// not be skipped.
func (r *Reader) rejectRow(offset int64, why error) error {
	if errors.Is(why, csv.ErrUnsureQuotes) && !r.split.Lenient {
		failure := spec.Failf(spec.CauseData, "%s: %v", r.place(r.current(), offset, failureLineLimit), why)
		failure.File, failure.Offset = r.current().Path, offset
		return failure
	}
	return r.Reject(offset, why)
}

// dropUndecoded rejects the rows that hold bytes which the input's character set does not know.
func (r *Reader) dropUndecoded(batch *row.Batch) error {
	for i := 0; r.source.marksBadBytes && i < batch.Len(); i++ {
		if bytes.Contains(batch.Rows[i], []byte(replacement)) {
			if err := r.Reject(batch.Offsets[i], r.undecoded()); err != nil {
				return err
			}
			batch.Drop(i)
			i--
		}
	}
	return nil
}
