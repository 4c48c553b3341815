package table

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/shuffled/shuffled/internal/exec/python"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// A batch has at most batchRows rows, and ends with the row that takes it past batchBytes. If the user has given the number
// of rows, it ends at fixedBatchBytes.
const batchRows, batchBytes, fixedBatchBytes = 4096, 128 << 10, 4 << 20

// pace chooses how many rows a batch has. Python reports progress once for each batch, so a slow function needs small ones.
type pace struct {
	rows    int
	isFixed bool
}

func (p *pace) isFull(rows, size int) bool {
	return rows >= p.rows || size >= fixedBatchBytes || !p.isFixed && size >= batchBytes
}

func (p *pace) send(s *python.Session, kind python.Kind, payload []byte) error {
	start := time.Now()
	err := s.Send(kind, payload)
	switch took := time.Since(start); {
	case p.isFixed:
	case took < 100*time.Millisecond:
		p.rows = min(2*p.rows, batchRows)
	case took > time.Second:
		p.rows = max(p.rows/2, 1)
	}
	return err
}

// mapBatch is the rows that a map is about to send, and where each came from.
type mapBatch struct {
	in      *task.Input
	kind    python.Kind
	payload []byte
	origins []origin
}

// origin is a row's piece of the split, its offset in that file, and where it starts in the payload.
type origin struct {
	piece, start int
	offset       int64
}

func (w *pythonMapping) feed(c *task.Context, s *python.Session, in *task.Input) error {
	// The last attempt sends one row at a time, so that even a crash of the interpreter is traced to its row.
	b, pace := &mapBatch{in: in, kind: python.Rows}, pace{rows: max(w.Step.BatchRows, 1), isFixed: w.Step.BatchRows > 0 || c.Searches()}
	source, mayHoldLF := w.Source.start(), in.Format.Delimiter != "" && in.Format.Delimiter != "\n"
	if w.Scan.Form.Kind == spec.Text && !mayHoldLF {
		b.kind, source = python.Lines, func(r *rows) ([]byte, error) { return r.bytes, nil }
	}
	s.OnException = func(e *python.Exception) error {
		if e.Row < 0 || e.Row >= len(b.origins) {
			return b.blame(e.Failure(), 0, len(b.origins)-1)
		}
		failure, at := e.Failure(), b.origins[e.Row]
		if c.Tuning.SkipRecords > 0 {
			refusal, ok := errors.AsType[*spec.Failure](in.RejectIn(at.piece, at.offset, errors.New(e.Message)))
			if !ok {
				return nil
			}
			failure.Cause, failure.Message = refusal.Cause, refusal.Message
		}
		return b.blame(failure, e.Row, e.Row)
	}
	flush := func() error {
		if len(b.origins) == 0 {
			return nil
		} else if len(b.origins) > 1 {
			in.LeaveRecord()
		}
		err := pace.send(s, b.kind, b.payload[:len(b.payload)-1])
		if errors.Is(err, python.ErrEnded) {
			err = b.blame(spec.Failf(spec.CauseTask, "%v", err), 0, len(b.origins)-1)
		}
		b.payload, b.origins = b.payload[:0], b.origins[:0]
		return err
	}
	err := w.Scan.run(c, in, func(r *rows) error {
		encoded, err := source(r)
		if err != nil {
			return err
		} else if mayHoldLF { // In JSON it can only be white space.
			encoded = bytes.ReplaceAll(encoded, []byte("\n"), []byte(" "))
		}
		b.origins = append(b.origins, origin{r.piece, len(b.payload), r.offset})
		if b.payload = append(append(b.payload, encoded...), '\n'); pace.isFull(len(b.origins), len(b.payload)) {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// blame gives a failure the place of the batch's rows from first to last.
func (b *mapBatch) blame(failure *spec.Failure, first, last int) error {
	if b.in.LeaveRecord(); last < first {
		return failure
	}
	from, to := b.origins[first], b.origins[last]
	failure.File, failure.Offset, failure.Line = b.in.Pieces[from.piece].Path, from.offset, b.line(from)
	if first < last {
		failure.LastFile, failure.LastOffset, failure.LastLine = b.in.Pieces[to.piece].Path, to.offset, b.line(to)
	} else {
		text, _, _ := bytes.Cut(b.payload[from.start:], []byte("\n"))
		if b.kind == python.Rows {
			text = plainJSON.Append(nil, text)
		}
		failure.Text = cmp.Or(python.Show(text), `""`)
	}
	return failure
}

// line returns a row's line or, in Parquet, its number.
func (b *mapBatch) line(at origin) int64 {
	if b.in.Format.Kind == spec.Parquet {
		return at.offset
	}
	return b.in.LineAt(at.piece, at.offset)
}
