package task

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// Input is a map's split:
//
//	for block := range in.Blocks {
//		for block.Next() {
//			in.At(block.Offset())
//			…
//		}
//	}
//
// The task counts the records and checks for errors in reading, so a map that sees the blocks end may return nil.
type Input struct {
	// Split has the input's name and format, and the pieces of files.
	format.Split
	// Rows is what to generate, in a step without input.
	Rows Rows
	// OnlyKeys says that the split is a sample for the partitions' ranges, so the values that the map emits are not used.
	OnlyKeys bool

	ctx        context.Context
	reader     *format.Reader
	position   *Position
	file       *format.Piece // that Files has yielded; the reader may be past it
	records    int64
	blockStart int64 // the number of records before the latest block
	err        error
}

// Select says which values to take from each row of CSV, TSV or JSON Lines. It must be called before the first block is read.
func (in *Input) Select(selection format.Selection) {
	if in.reader != nil {
		in.reader.Select(selection)
	}
}

// CheckCuts returns the outcome of reading the split, or format.ErrMiscut if the split was not cut between two rows.
func (in *Input) CheckCuts(outcome error) error {
	if outcome = cmp.Or(in.Err(), outcome); in.reader == nil {
		return outcome
	}
	return in.reader.CheckCuts(outcome)
}

// Blocks yields the split's blocks in order. If a loop ends early, the next one goes on with the following block.
func (in *Input) Blocks(yield func(*format.Block) bool) {
	for block := in.Next(); block != nil && yield(block); block = in.Next() {
	}
}

// Next returns the next block, or nil at the split's end or on an error.
func (in *Input) Next() *format.Block {
	in.position.record = noRecord
	if in.err == nil {
		in.err = context.Cause(in.ctx)
	}
	if in.reader == nil || in.err != nil {
		return nil
	}
	in.position.record = reading
	block, err := in.reader.Next()
	if in.err = err; err != nil {
		if errors.Is(err, io.EOF) {
			in.position.record = noRecord
		}
		return nil
	}
	in.position.Enter(in.reader.Position())
	in.blockStart = in.records
	in.records += int64(block.Count())
	in.position.end = in.records
	return block
}

// Err is the error that ended the blocks early, if any. A map that has costly work left may ask for it.
func (in *Input) Err() error {
	if errors.Is(in.err, io.EOF) {
		return nil
	}
	return in.err
}

// At notes the offset of the record in hand, or the number of the row that is being generated. It is one store to
// memory, and gives an error, a panic, an exit or a time-out its exact position. It counts as progress.
func (in *Input) At(offset int64) { in.position.record = offset }

// Reject reports the record at that offset of the current file as bad. It returns nil if the record is to be skipped.
func (in *Input) Reject(offset int64, why error) error {
	if in.file != nil {
		return in.reader.RejectIn(*in.file, offset, why)
	}
	return in.reader.Reject(offset, why)
}

// WholeFile returns a reader of the whole file that one of the split's pieces is from. It must be closed.
func (in *Input) WholeFile(piece format.Piece) *format.Reader { return in.reader.WholeFile(piece) }

// Count adds to the count of input records. It is for a program that reads raw bytes and finds the records in them itself.
func (in *Input) Count(n int) { in.records += int64(n) }

// AddCounters adds to a result the counts of what was read and skipped, and the reader's warnings.
func (in *Input) AddCounters(result *spec.Result) {
	result.Counters[spec.MapInputRecords] += in.records + in.Rows.End - in.Rows.Start
	if in.reader == nil {
		return
	}
	skipped := in.reader.Skipped()
	result.Counters.Add(spec.Counters{
		spec.BytesRead: in.reader.BytesRead(), spec.SkippedRecords: skipped.Records, spec.SkippedFiles: skipped.Files,
		spec.BlankRows: skipped.Blank, spec.FilteredRows: skipped.Filtered,
	})
	for _, note := range skipped.Notes[:min(len(skipped.Notes), maxWarnings)] {
		result.Warnings = append(result.Warnings, printable.Clip(note, MaxWarning))
	}
	if skipped.Dialect != "" {
		result.Warnings = append(result.Warnings, printable.Clip(skipped.Dialect, MaxWarning))
	}
}

// FractionRead is how much of the split has been read. Any goroutine may ask.
func (in *Input) FractionRead() float64 {
	done, total := in.position.Current()-in.Rows.Start, in.Rows.End-in.Rows.Start
	if in.reader != nil {
		done, total = in.reader.BytesRead(), in.Bytes()
	}
	return min(1, max(0, float64(done)/float64(max(1, total))))
}

// Activity returns a number that grows as bytes are read, even before a block is complete. Any goroutine may call it.
func (in *Input) Activity() uint64 {
	if in.reader == nil {
		return 0
	}
	return uint64(in.reader.BytesRead())
}

// Close closes the split's open files.
func (in *Input) Close() {
	if in.reader != nil {
		in.reader.Close()
	}
}

// Files yields each of the split's files that has a record, as its first piece and its blocks. Finding the end of a file's
// blocks means reading into the next file, but until the loop's body ends, a failure is still attributed to the current
// one.
func (in *Input) Files(yield func(format.Piece, iter.Seq[*format.Block]) bool) {
	for block := in.Next(); block != nil; {
		index, first := block.Piece, in.Pieces[block.Piece]
		// A sample has many pieces of one file. A file that is named twice counts as two.
		within := func() bool {
			piece := in.Pieces[block.Piece]
			return block.Piece == index || piece.Path == first.Path && piece.Start > first.Start
		}
		in.file = &first
		in.position.Enter(in.reader.Position())
		in.position.first, in.position.end = in.blockStart, in.records
		blocks := func(yield func(*format.Block) bool) {
			for more := true; more && block != nil && within(); {
				path, offset := in.reader.Position()
				more = yield(block)
				if block = in.Next(); block != nil && !within() {
					in.position.Enter(path, offset)
					in.position.end = in.blockStart
				}
			}
		}
		if !yield(first, blocks) {
			return
		}
	}
}

// Searches reports whether the step's code should spend extra time on finding the record or the key that makes it fail.
// That is true in a task's last attempt, after others have failed, so that a job that succeeds at once never pays for it.
func (c *Context) Searches() bool { return c.searches }

// Probe returns a context for running the step's code again on a part of its input, in search of the record that makes it
// fail. It writes to the given log, drops counters, warnings and status, and is done when ctx is.
func (c *Context) Probe(ctx context.Context, log io.Writer) *Context {
	return &Context{
		Context: ctx, Job: c.Job, Step: c.Step, Attempt: c.Attempt, Try: c.Try, Node: c.Node, Maps: c.Maps, Reducers: c.Reducers,
		Tuning: c.Tuning, Params: c.Params, Dir: c.Dir, Env: c.Env, Log: log, groups: c.groups,
	}
}

// AtKey notes the key that a reducer has in hand, which a failure then names. It copies the key.
func (c *Context) AtKey(key []byte) { c.position.keyLength = int64(copy(c.position.key[:], key)) }

// LeaveKey notes that a reducer has no key in hand.
func (c *Context) LeaveKey() { c.position.keyLength = -1 }

// LinesError is a mapper's error that has been traced to some of the lines that it was given.
type LinesError struct {
	Err error
	// The lines from From up to To are to blame. They are counted from 0 among those that the mapper was given:
	// the lines of the current file of Input.Files, or else of the whole split.
	From, To int64
	// Exact says that the range is one line, which makes the mapper fail.
	Exact bool
	Note  string
}

func (e *LinesError) Error() string { return e.Err.Error() }
func (e *LinesError) Unwrap() error { return e.Err }

// KeysError is a reducer's or a combiner's error that has been traced to a key, or to a range of keys.
type KeysError struct {
	Err error
	// First and Last are keys as the user knows them. A nil Last means that First alone is to blame, and
	// a nil First that the range starts at the first key.
	First, Last []byte
	Note        string
}

func (e *KeysError) Error() string { return e.Err.Error() }
func (e *KeysError) Unwrap() error { return e.Err }
