package attempt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/shuffle"
)

const (
	// Lines are not counted while reading, so finding a failure's line number means reading its file again. These limit the
	// time for that: a failure that ends the job gets longer than one that a retry is waiting for.
	lastLocateLimit  = time.Minute
	earlyLocateLimit = time.Second

	// maxShown is how much of a record or a key a failure holds.
	maxShown = 300
)

// LocateRequest asks a new worker to find the line or the key on which another worker died. A node never reads users'
// files itself.
type LocateRequest struct {
	Failure  *spec.Failure `json:"failure"`
	Location task.Location `json:"suspect"`
}

// failed converts an attempt's error to a failure, and adds the record or the key that caused it, if that is known.
func (a *attempt) failed(err error) *spec.Failure {
	failure, s, step := FailureOf(err), a.Position.Location(), a.code.Load()
	if asked := a.request.Locate; asked != nil {
		s = asked.Location
	} else if inHand := s.Exact && s.File == failure.File && s.Offset == failure.Offset; failure.File != "" && !inHand {
		return failure // the reader has named a place of its own
	}
	if failure.Cause != spec.CauseTask && failure.Cause != spec.CauseData || errors.Is(err, shuffle.ErrPanic) || step == nil {
		return failure
	}
	if keys, ok := errors.AsType[*task.KeysError](err); ok {
		failure.Key, failure.LastKey, failure.Note = displayText(keys.First), displayText(keys.Last), keys.Note
		return failure
	}
	if s.Key != nil {
		failure.Key = displayText([]byte(showKey(step, s.Key)))
		return failure
	}
	s.SetOffset(failure)
	if s.File == "" || s.Reading || a.Err() != nil {
		return failure
	}
	lines, ok := errors.AsType[*task.LinesError](err)
	if !ok {
		lines = &task.LinesError{To: math.MaxInt64}
	}
	if a.request.Locate != nil && s.Exact && (step.Combiner.Fold != nil || step.Combiner.FoldUint64 != nil && !step.Combiner.Adds) {
		failure.Note = "this record was in hand, but the step's fold may have been at work on earlier ones"
	}
	return a.locateInTime(*failure, s, lines)
}

// displayText returns a record or a key as a failure shows it: printable and shortened. Only nil gives "".
func displayText(text []byte) string {
	if text != nil && len(text) == 0 {
		return `""`
	}
	return printable.Clip(printable.Line(string(text[:min(len(text), 2*maxShown)])), maxShown)
}

// locateInTime adds to the failure the offsets, text and line numbers that can be found within the time limit.
func (a *attempt) locateInTime(failure spec.Failure, s task.Location, lines *task.LinesError) *spec.Failure {
	limit := earlyLocateLimit
	if a.request.IsLast(a.Tuning) || failure.Cause == spec.CauseData {
		limit = lastLocateLimit
	}
	ctx, cancel := context.WithTimeout(a, limit)
	defer cancel()
	// The reading has a goroutine of its own, since a file server that hangs heeds no context.
	better := make(chan spec.Failure, 2)
	go func(failure spec.Failure) {
		defer close(better)
		a.locate(ctx, failure, s, lines, better)
	}(failure)
	reports := time.NewTicker(ProgressInterval)
	defer reports.Stop()
	for {
		select {
		case located, more := <-better:
			if !more {
				return &failure
			}
			failure = located
		case now := <-reports.C:
			a.hooks.Progress(spec.Progress{Phase: spec.PhaseMap, Activity: uint64(now.UnixNano()), Status: "failed; looking up the line"})
		case <-ctx.Done():
			return &failure
		}
	}
}

// locate reads the split again. It sends the failure with its offsets and its text, and then with its line numbers too.
func (a *attempt) locate(ctx context.Context, failure spec.Failure, s task.Location, lines *task.LinesError, better chan<- spec.Failure) {
	inputs, err := a.ReadPlan(s.MapIndex, 1)
	if err != nil || len(inputs) == 0 || inputs[0].Split.Format.Kind == spec.Raw {
		return
	}
	split := inputs[0].Split
	reader := a.NewReader(ctx, split)
	defer reader.Close()
	first, last, found := findRecords(ctx, s, reader, lines)
	if !found {
		return
	}
	exact := s.Exact || lines.Exact
	failure.File, failure.Offset = split.Pieces[first.piece].Path, first.offset
	failure.Note = cmp.Or(lines.Note, failure.Note)
	if !exact {
		failure.LastFile, failure.LastOffset = split.Pieces[last.piece].Path, last.offset
	} else if kind := split.Format.Kind; kind != spec.Pairs && kind != spec.Fixed {
		failure.Text = first.text
	}
	better <- failure
	if failure.Line = reader.LineAt(split.Pieces[first.piece], first.offset); !exact {
		failure.LastLine = reader.LineAt(split.Pieces[last.piece], last.offset)
	}
	better <- failure
}

// recordRef locates a record by its piece of the split and its byte offset, and holds its text for a failure's message.
type recordRef struct {
	piece  int
	offset int64
	text   string
}

// findRecords returns the first and the last record that may have caused a failure. If the location is exact, both are
// that record. Otherwise they bound the records that the step's code was given and that lie in the range of lines.
func findRecords(ctx context.Context, s task.Location, reader *format.Reader, lines *task.LinesError) (first, last recordRef, found bool) {
	var number, given int64 // the record's number, and how many lines the step's code had been given by its end
	for ctx.Err() == nil {
		block, err := reader.Next()
		if err != nil {
			return first, last, found && errors.Is(err, io.EOF)
		}
		for ; block.Next(); number++ {
			if number < s.First {
				continue
			}
			given += 1 + int64(bytes.Count(block.Bytes(), []byte{'\n'})) // with --delimiter, a record can hold several lines
			if s.Exact && block.Path == s.File && block.Offset() == s.Offset || !s.Exact && given > lines.From {
				if last = (recordRef{piece: block.Piece, offset: block.Offset()}); !found {
					first, found = last, true
					first.text = displayText(block.Bytes())
				}
			}
			if found && s.Exact || given >= lines.To || number+1 >= s.End {
				return first, last, found && s.End > s.First
			}
		}
	}
	return first, last, false
}
