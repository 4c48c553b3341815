package jobs

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/internal/codec"
)

// Input is records of type T for a map to read: [Files], [Values], [Numbers] or an earlier step.
// Only this package implements it.
type Input[T any] interface{ source() source[T] }

type source[T any] struct {
	origin
	// read yields the records of the attempt's split. On an error it ends the task through attempt.must.
	read func(a *attempt, yield func(T) bool)
}

// origin is the part of a source that does not depend on its type.
type origin struct {
	recipe.Source
	rows []task.Rows // one range per map, if they are generated
	err  error
}

//nolint:unused // the linter misses calls through a generic interface
func (s source[T]) source() source[T] { return s }

// Files are the records of the files that the user names with -i.
type Files[T any] struct{ from source[T] }

//nolint:unused // the linter misses calls through a generic interface
func (f Files[T]) source() source[T] { return f.from }

func files[T any](how spec.InputFormat, read func(*attempt, func(T) bool)) Files[T] {
	return Files[T]{source[T]{origin{Source: recipe.Source{Format: how}}, read}}
}

var inputName = regexp.MustCompile(`^[\pL\pN_-]+$`)

// Named returns the same kind of records from the files that the user names with -i name=PATH.
func (f Files[T]) Named(name string) Files[T] {
	f.from.Name = name
	if !inputName.MatchString(name) {
		f.from.err = fmt.Errorf("%q cannot name an input: use letters, digits, - and _", name)
	}
	return f
}

// blocks yields the split's blocks. A read error ends the task here, so that the job's code cannot mistake it for the end of
// the input.
func (a *attempt) blocks(yield func(*format.Block) bool) {
	for block := range a.input.Blocks {
		if a.file = block.Path; !yield(block) {
			return
		}
	}
	a.must(a.input.Err())
}

// Lines reads lines of text, without their endings.
func Lines() Files[string] {
	return files(spec.InputFormat{}, func(a *attempt, yield func(string) bool) {
		for block := range a.blocks {
			for block.Next() {
				if a.at(block.Offset()); !yield(block.Text()) {
					return
				}
			}
		}
	})
}

// BorrowedLines saves the copy that [Lines] makes: each line is only good until the next is read.
func BorrowedLines() Files[[]byte] { return files(spec.InputFormat{}, readBorrowed) }

// BorrowedPassages reads the lines that [BorrowedLines] does, but many at a time: each record is some whole lines of one
// file, each followed by LF. That is faster for a job that cares little about lines, such as a count of words. Its result
// must not depend on where a passage ends. Counters still count lines, and [Task.Offset] is where the passage starts.
func BorrowedPassages() Files[[]byte] {
	return files(spec.InputFormat{}, func(a *attempt, yield func([]byte) bool) {
		for block := range a.blocks {
			if a.at(block.Start()); !yield(block.Lines()) {
				return
			}
		}
	})
}

// BorrowedRecords reads records of size bytes with nothing between them. Each is only good until the next is read.
func BorrowedRecords(size int) Files[[]byte] {
	records := files(spec.InputFormat{Kind: spec.Fixed, RecordSize: size}, func(a *attempt, yield func([]byte) bool) {
		a.requireKind(spec.Fixed)
		readBorrowed(a, yield)
	})
	if size < 1 || size > spec.MaxRecordBytes {
		records.from.err = fmt.Errorf("a record's size must be from 1 to %d bytes, not %d", spec.MaxRecordBytes, size)
	}
	return records
}

func readBorrowed(a *attempt, yield func([]byte) bool) {
	for block := range a.blocks {
		for block.Next() {
			if a.at(block.Offset()); !yield(block.Bytes()) {
				return
			}
		}
	}
}

func (a *attempt) requireKind(kind string) {
	if a.input.Format.Kind != kind {
		a.must(spec.Failf(spec.CauseRequest, "this job reads a format of its own: leave out --format"))
	}
}

// Numbers is an input without files: the numbers from 0 to n-1, divided evenly among that many maps.
func Numbers(n int64, maps int) Input[int64] {
	return generated(n, maps, func(i int64) int64 { return i })
}

// Values is an input of the given records, as for a test.
func Values[T any](records ...T) Input[T] {
	// Several maps, so that a test crosses the same merges as a real job.
	return generated(int64(len(records)), min(max(len(records), 1), 3), func(i int64) T { return records[i] })
}

func generated[T any](n int64, maps int, record func(int64) T) source[T] {
	s := source[T]{origin{Source: recipe.Source{Generated: true}}, func(a *attempt, yield func(T) bool) {
		for i := a.input.Rows.Start; i < a.input.Rows.End; i++ {
			if a.at(i); !yield(record(i)) {
				return
			}
		}
	}}
	if n < 0 || maps < 1 || maps > spec.MaxMaps {
		s.err = fmt.Errorf("cannot generate %d records in %d maps: the limits are 1 and %d maps", n, maps, spec.MaxMaps)
		return s
	}
	// The cut after map i-1 is at n*i/maps rounded up, as in Hadoop's TeraGen, computed without overflow.
	cut := func(i, m int64) int64 { return n/m*i + (n%m*i+m-1)/m }
	for i := range int64(maps) {
		s.rows = append(s.rows, task.Rows{Start: cut(i, int64(maps)), End: cut(i+1, int64(maps))})
	}
	return s
}

// outputOf reads what a step wrote for a later one.
//
//nolint:unused // the linter misses calls through a generic interface
func outputOf[K, V any](step *recipe.Step) source[Pair[K, V]] {
	from := origin{Source: recipe.Source{From: step, Format: spec.InputFormat{Kind: spec.Pairs}}}
	if step == nil {
		from.err = errors.New("it reads a step that is a zero value")
	}
	return source[Pair[K, V]]{from, func(a *attempt, yield func(Pair[K, V]) bool) {
		pairs, err := newPairCodec[K, V]()
		a.must(err)
		for block := range a.blocks {
			for block.Next() {
				a.at(block.Offset())
				pair, err := pairs.decode(block.Pair())
				if a.must(err); !yield(pair) {
					return
				}
			}
		}
	}}
}

// pairCodec encodes the pairs that pass between steps. They are not sorted there, so keys use the shorter value encoding.
type pairCodec[K, V any] struct {
	keys   *codec.Codec[K]
	values *codec.Codec[V]
}

func newPairCodec[K, V any]() (c pairCodec[K, V], err error) {
	if c.keys, err = codec.Value[K](); err == nil {
		c.values, err = codec.Value[V]()
	}
	return c, err
}

func (c pairCodec[K, V]) decode(key, value []byte) (pair Pair[K, V], err error) {
	if pair.Key, err = c.keys.Decode(key); err == nil {
		pair.Value, err = c.values.Decode(value)
	}
	return pair, err
}
