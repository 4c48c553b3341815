package jobs

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/spec"
)

// Mapped is the pairs that a step's maps emit. Its methods return a copy with other shuffle options. As a [Job] or an
// [Input] it is a map-only step, whose pairs stay in the order in which they were emitted.
type Mapped[K, V any] struct {
	handle
	step    *recipe.Step
	mappers []mapper[K, V]
	how     shuffleOptions[K, V]
}

type mapper[K, V any] struct {
	origin
	run func(*Task[K, V]) error
}

// shuffleOptions say how a step's pairs are partitioned, sorted and combined.
type shuffleOptions[K, V any] struct {
	customized  bool // some option below was set
	reducers    int
	partition   func(key K, reducers int) int
	ranged      bool
	unsorted    bool
	fold        *foldCombiner[V]
	commutative bool
	order       func() (appender[V], error)
	err         error
}

// Map begins a step that calls fn for each record of an input.
func Map[T, K, V any](input Input[T], fn func(t *Task[K, V], record T) error) Mapped[K, V] {
	from := input.source()
	return newMapped(mapper[K, V]{from.origin, func(t *Task[K, V]) (err error) {
		from.read(&t.attempt, func(record T) bool {
			if err = fn(t, record); err != nil && isBadRecord(err) {
				t.reject(err)
				err = nil
			}
			return err == nil
		})
		return err
	}})
}

// MapSplit is like [Map], but calls fn once for each map task, with all its records. What fn does before and
// after its loop is the task's set-up and clean-up. It can range over the records once.
func MapSplit[T, K, V any](input Input[T], fn func(t *Task[K, V], records iter.Seq[T]) error) Mapped[K, V] {
	from := input.source()
	return newMapped(mapper[K, V]{from.origin, func(t *Task[K, V]) error {
		var begun bool
		return fn(t, func(yield func(T) bool) {
			t.requireFirstLoop(&begun, "a split's records")
			from.read(&t.attempt, yield)
		})
	}})
}

// requireFirstLoop fails the task if the job ranges over a stream twice. The second loop would silently miss records.
func (a *attempt) requireFirstLoop(begun *bool, what string) {
	if *begun {
		a.must(spec.Failf(spec.CauseData, "%s are streamed, so the job can range over them only once: "+
			"slices.Collect keeps them if they are few", what))
	}
	*begun = true
}

// Union puts the pairs of several maps, each with its own input, into one step, as for a join. Set shuffle options, such as
// [Mapped.Reducers], on its result and not on its arguments.
func Union[K, V any](maps ...Mapped[K, V]) Mapped[K, V] {
	var mappers []mapper[K, V]
	var err error
	for _, m := range maps {
		if m.how.customized {
			err = errors.New("a map in a Union has a shuffle of its own: choose that for the Union instead")
		}
		for _, next := range m.mappers {
			// A task picks its mapper by the name of its split's input. A mapper whose input is generated, or has the same
			// name as another's, therefore runs as an earlier step of its own.
			if next.Generated || next.From == nil && slices.ContainsFunc(mappers, func(other mapper[K, V]) bool {
				return other.From == nil && other.Name == next.Name
			}) {
				next = Map(newMapped(next), emitPair[K, V]).mappers[0]
			}
			mappers = append(mappers, next)
		}
	}
	union := newMapped(mappers...)
	if err != nil {
		return union.with(func(how *shuffleOptions[K, V]) { how.err = err })
	}
	return union
}

func emitPair[K, V any](t *Task[K, V], pair Pair[K, V]) error {
	t.Emit(pair.Key, pair.Value)
	return nil
}

func newMapped[K, V any](mappers ...mapper[K, V]) Mapped[K, V] {
	return Mapped[K, V]{mappers: mappers}.withStep()
}

// withStep rebuilds the map-only step that m runs as when it is used as a Job or an Input.
func (m Mapped[K, V]) withStep() Mapped[K, V] {
	m.step = mapOnlyStep(m, nil)
	m.handle = recipe.Ending(m.step)
	return m
}

//nolint:unused // the linter misses calls through a generic interface
func (m Mapped[K, V]) source() source[Pair[K, V]] { return outputOf[K, V](m.step) }

func (m Mapped[K, V]) with(change func(*shuffleOptions[K, V])) Mapped[K, V] {
	m.how.customized = true
	change(&m.how)
	return m.withStep()
}

// Reducers fixes the number of reducers, and so of parts, whatever -r says.
func (m Mapped[K, V]) Reducers(n int) Mapped[K, V] {
	return m.with(func(how *shuffleOptions[K, V]) {
		if how.reducers = n; n < 1 || n > spec.MaxReducers {
			how.err = fmt.Errorf("a step can have from 1 to %d reducers, not %d", spec.MaxReducers, n)
		}
	})
}

// Ranges partitions by ranges of keys instead of by hash, so that the parts, one after another, are in order. The ranges are
// chosen by first running the map on samples of the input.
func (m Mapped[K, V]) Ranges() Mapped[K, V] {
	return m.with(func(how *shuffleOptions[K, V]) { how.ranged, how.partition = true, nil })
}

// PartitionBy lets fn choose each key's reducer, from 0 to reducers-1.
func (m Mapped[K, V]) PartitionBy(fn func(key K, reducers int) int) Mapped[K, V] {
	return m.with(func(how *shuffleOptions[K, V]) { how.ranged, how.partition = false, fn })
}

// Unsorted saves the sort in a step that needs its pairs only partitioned, or folded by key. With a fold each key
// still comes once, in no set order. Without one, pairs come as they were emitted, so [Reduce] is refused,
// and [ReducePartition] may see a key many times.
func (m Mapped[K, V]) Unsorted() Mapped[K, V] {
	return m.with(func(how *shuffleOptions[K, V]) { how.unsorted = true })
}

// Combine folds each key's values into one, starting in the maps, so that less is shuffled. The reducer gets
// that one value. The fold must be associative; a always stands for values that are earlier in the input than b's.
func (m Mapped[K, V]) Combine(fold func(a, b V) V) Mapped[K, V] {
	return m.with(func(how *shuffleOptions[K, V]) { how.fold = newFoldCombiner(fold) })
}

// Commutative declares that the order of the fold's arguments does not matter,
// which lets reducers apply it while they are still copying and merging.
func (m Mapped[K, V]) Commutative() Mapped[K, V] {
	return m.with(func(how *shuffleOptions[K, V]) { how.commutative = true })
}

// OrderBy is a secondary sort: each key's values arrive ordered by what fn returns for them, which can be of any
// type that a key can, and otherwise in input order. The shuffle does the sorting, so they need not fit in memory.
func OrderBy[K, V, Rank any](m Mapped[K, V], fn func(value V) Rank) Mapped[K, V] {
	return m.with(func(how *shuffleOptions[K, V]) {
		how.order = func() (appender[V], error) { return newRanking(fn) }
	})
}
