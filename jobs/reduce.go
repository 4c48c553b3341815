package jobs

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/internal/codec"
	"github.com/shuffled/shuffled/shuffle"
)

// Reduced is a whole step, whose reducers emit keys of type K and values of type V. It is a [Job], and an [Input].
type Reduced[K, V any] struct {
	handle
	step *recipe.Step
	// withWriter returns the same step with another writer.
	withWriter func(newWriter[K, V]) *recipe.Step
}

//nolint:unused // the linter misses calls through a generic interface
func (r Reduced[K, V]) source() source[Pair[K, V]] { return outputOf[K, V](r.step) }

// reducer reads a partition and emits to a task.
type reducer[K, V, K2, V2 any] func(t *Task[K2, V2], from *partition[K, V]) error

func newReduced[K, V, K2, V2 any](m Mapped[K, V], reduce reducer[K, V, K2, V2]) Reduced[K2, V2] {
	withWriter := func(own newWriter[K2, V2]) *recipe.Step { return reduceStep(m, reduce, own) }
	step := withWriter(nil)
	return Reduced[K2, V2]{recipe.Ending(step), step, withWriter}
}

// Reduce ends a step by calling fn once for each key, in order. It can range over the key's values once.
// They are streamed, so they need not fit in memory.
func Reduce[K, V, K2, V2 any](m Mapped[K, V], fn func(t *Task[K2, V2], key K, values iter.Seq[V]) error) Reduced[K2, V2] {
	if m.how.unsorted && m.how.fold == nil {
		m.how.err = errors.New("an Unsorted step does not bring a key's values together for Reduce: give it a fold, or let it sort")
	}
	return ReducePartition(m, func(t *Task[K2, V2], groups iter.Seq2[K, iter.Seq[V]]) error {
		for key, values := range groups {
			if err := fn(t, key, values); err != nil {
				return err
			}
		}
		return nil
	})
}

// ReducePartition is like [Reduce], but calls fn once for each reducer, with all its keys. What fn does before and
// after its loop is the task's set-up and clean-up. A key's values must be read before the loop moves on.
func ReducePartition[K, V, K2, V2 any](m Mapped[K, V], fn func(t *Task[K2, V2], groups iter.Seq2[K, iter.Seq[V]]) error) Reduced[K2, V2] {
	return newReduced(m, func(t *Task[K2, V2], from *partition[K, V]) error { return fn(t, from.groups()) })
}

// Shuffle ends a step by writing its pairs as they reach the reducers: partitioned and, unless [Mapped.Unsorted],
// in the order of their keys.
func (m Mapped[K, V]) Shuffle() Reduced[K, V] { return newReduced(m, passThrough[K, V]) }

// Fold ends a step by writing each key with the fold of its values. See [Mapped.Combine].
func (m Mapped[K, V]) Fold(fold func(a, b V) V) Reduced[K, V] { return m.Combine(fold).Shuffle() }

// Sum ends a step by writing each key with the sum of its values. The job fails if a sum does not fit V, or if
// a sum of some of a key's values does not fit in 64 bits.
// Floats are left to [Mapped.Fold], since their sum depends on the order of the additions.
func Sum[K any, V ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64](m Mapped[K, V]) Reduced[K, V] {
	return m.with(func(how *shuffleOptions[K, V]) { how.fold, how.commutative = sumCombiner[V](), true }).Shuffle()
}

func passThrough[K, V any](t *Task[K, V], from *partition[K, V]) error {
	switch {
	case from.keyIsText && from.text != nil:
		return from.writeText()
	case from.fold != nil:
		for from.nextKey() {
			key := from.key(from.GroupKey())
			t.Emit(key, from.folded())
		}
	default:
		for from.Next() {
			t.Emit(from.key(from.Key()), from.value())
		}
	}
	return nil
}

// partition is a reducer's merged stream, decoded.
type partition[K, V any] struct {
	*shuffle.Stream
	*recordCodec[K, V]
	attempt *attempt
	// text is the reducer's output if its format is plain text, and otherwise nil.
	text *task.Output

	keyNumber int64 // counts the keys so far
	begun     bool  // the job has ranged over the current key's values
	inKey     bool  // there is a current key
}

// nextKey moves to the next key. A failure should name its key, but recording every key is slow. So an error or a panic
// records the key as it unwinds. A process exit or a time-out cannot, so the attempt that is rerun to find such a fault
// (Searches) records every key.
func (p *partition[K, V]) nextKey() bool {
	if p.inKey = p.NextGroup(); p.attempt.context.Searches() {
		p.noteKey()
	}
	return p.inKey
}

func (p *partition[K, V]) noteKey() {
	if p.inKey {
		p.attempt.context.AtKey(p.GroupKey())
	} else {
		p.attempt.context.LeaveKey()
	}
}

// writeText does what passing each pair to a textWriter would, but decodes no key.
func (p *partition[K, V]) writeText() error {
	var value V
	columns, err := codec.Columns(&value, "value")
	escapeStructFields(columns)
	switch {
	case err != nil:
	case p.fold != nil:
		for err == nil && p.nextKey() {
			value = p.folded()
			err = writeLine(p.text, p.GroupKey(), columns)
		}
	default:
		for err == nil && p.Next() {
			if len(columns) > 0 {
				value = p.value()
			}
			err = writeLine(p.text, p.Key(), columns)
		}
	}
	return err
}

func (p *partition[K, V]) key(data []byte) K {
	key, err := p.keys.Decode(data)
	p.attempt.must(err)
	return key
}

func (p *partition[K, V]) value() V {
	value, err := p.values.decode(p.Value())
	p.attempt.must(err)
	return value
}

// folded folds the current key's values into one. The engine may have folded all, some or none of them already.
func (p *partition[K, V]) folded() V {
	p.NextValue()
	p.attempt.must(p.Err())
	if p.fold.isSum() {
		return p.summed()
	}
	total := p.value()
	for p.NextValue() {
		total = p.fold.values(total, p.value())
	}
	p.attempt.must(p.Err())
	return total
}

// summed adds the rest of a key's values in 64 bits, as the engine has, and only then narrows the sum to V.
func (p *partition[K, V]) summed() V {
	word := binary.LittleEndian.Uint64(p.Value())
	for p.NextValue() {
		word = p.fold.uint64s(word, binary.LittleEndian.Uint64(p.Value()))
	}
	p.attempt.must(p.Err())
	total := p.fold.fromUint64(word)
	if p.fold.toUint64(total) != word {
		p.attempt.must(spec.Failf(spec.CauseData, "a key's sum is %d, which does not fit %T: emit int64 values", int64(word), total))
	}
	return total
}

func (p *partition[K, V]) groups() iter.Seq2[K, iter.Seq[V]] {
	var begun bool
	return func(yield func(K, iter.Seq[V]) bool) {
		p.attempt.requireFirstLoop(&begun, "a partition's keys")
		for more := true; more && p.nextKey(); p.keyNumber++ {
			p.begun = false
			more = yield(p.key(p.GroupKey()), p.valuesAt(p.keyNumber))
		}
		p.attempt.must(p.Err())
	}
}

// valuesAt returns the values of the key with that number. If the job uses the iterator after moving to a later key, the
// task fails rather than yield that key's values.
func (p *partition[K, V]) valuesAt(keyNumber int64) iter.Seq[V] {
	return func(yield func(V) bool) {
		p.requireKey(keyNumber)
		p.attempt.requireFirstLoop(&p.begun, "a key's values")
		if p.fold != nil {
			yield(p.folded())
			return
		}
		for p.NextValue() && yield(p.value()) {
			p.requireKey(keyNumber)
		}
		p.attempt.must(p.Err())
	}
}

func (p *partition[K, V]) requireKey(keyNumber int64) {
	if p.keyNumber != keyNumber {
		p.attempt.must(spec.Failf(spec.CauseData, "a key's values are streamed, so the job must range over them "+
			"before the next key: slices.Collect keeps them if they are few"))
	}
}
