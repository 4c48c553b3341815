package jobs

import (
	"cmp"
	"errors"

	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// handle makes a Job of what embeds it.
type handle = recipe.Handle

// generatedRecordBytes is the size that a generated record is assumed to have when the number of reducers is chosen.
const generatedRecordBytes = 100

func mapOnlyStep[K, V any](m Mapped[K, V], own newWriter[K, V]) *recipe.Step {
	return &recipe.Step{
		Sources: m.sources(),
		Check: func(write spec.OutputFormat) error {
			var unreduced error
			if m.how.customized {
				unreduced = errors.New("its shuffle is shaped, but nothing reduces it: end it with Reduce, Sum, Fold or Shuffle")
			}
			return cmp.Or(m.check(), unreduced, checkOutput(write, own))
		},
		Build: func(*task.Context) (*task.Step, error) {
			return &task.Step{Generate: m.generate(), MapOnly: m.mapOnly(own), ShowPair: pairFormatter[K, V](), Reuse: task.Reuse{Anywhere: true}}, nil
		},
	}
}

func reduceStep[K, V, K2, V2 any](m Mapped[K, V], reduce reducer[K, V, K2, V2], own newWriter[K2, V2]) *recipe.Step {
	return &recipe.Step{
		Sources: m.sources(),
		Check: func(write spec.OutputFormat) error {
			return cmp.Or(m.check(), m.how.check(), checkOutput(write, own))
		},
		Build: func(c *task.Context) (*task.Step, error) {
			step := m.shuffled(c)
			step.ShowPair, step.OwnFormat = pairFormatter[K2, V2](), own != nil
			step.Reduce = func(c *task.Context, stream *shuffle.Stream, out *task.Output) error {
				t := &Task[K2, V2]{attempt: attempt{context: c}}
				from := &partition[K, V]{Stream: stream, recordCodec: m.how.recordCodec(), attempt: &t.attempt}
				if own == nil && isText(out.Format) {
					from.text = out
				}
				return t.withWriter(out, own, func() error {
					defer from.noteKey()
					return reduce(t, from)
				})
			}
			// With -r 0 the maps' pairs become the output. That is not offered if a later step or the job's own Writer
			// expects the reducers' types.
			if write := c.Step.Write; own == nil && write.Kind != spec.Pairs && checkOutput[K, V](write, nil) == nil {
				step.MapOnly = m.mapOnly(nil)
			}
			return step, nil
		},
	}
}

func (m Mapped[K, V]) sources() []recipe.Source {
	var sources []recipe.Source
	for _, mapper := range m.mappers {
		sources = append(sources, mapper.Source)
	}
	return sources
}

func (m Mapped[K, V]) check() error {
	if len(m.mappers) == 0 {
		return errors.New("it has no map")
	}
	for _, mapper := range m.mappers {
		if mapper.err != nil {
			return mapper.err
		}
	}
	return m.how.err
}

func (how shuffleOptions[K, V]) check() error {
	switch {
	case how.order != nil && how.fold != nil:
		return errors.New("it has both OrderBy and a fold, which would run before the values are in order: use Reduce")
	case how.order != nil && how.unsorted:
		return errors.New("it is Unsorted, but OrderBy needs the sort")
	case how.commutative && how.fold == nil:
		return errors.New("it is Commutative, but has no fold")
	}
	_, err := newRecordCodec(how)
	return err
}

// recordCodec returns new codecs for a shuffle that has passed its check.
func (how shuffleOptions[K, V]) recordCodec() *recordCodec[K, V] {
	w, _ := newRecordCodec(how)
	return w
}

// shuffled returns the step's map and shuffle code. The caller adds the reducer.
func (m Mapped[K, V]) shuffled(c *task.Context) *task.Step {
	how, shown := m.how, m.how.recordCodec()
	step := &task.Step{
		Generate: m.generate(),
		Map: func(c *task.Context, in *task.Input, collector *shuffle.Collector) error {
			t := &Task[K, V]{attempt: attempt{context: c, input: in}}
			t.emit = how.recordCodec().emitter(&t.attempt, collector)
			return t.run(func() error { return m.runMapper(t) })
		},
		Reuse:     task.Reuse{Anywhere: true},
		Reducers:  how.reducers,
		Ranged:    how.ranged,
		Unsorted:  how.unsorted,
		ShowKey:   formatter(shown.keys.Decode),
		ShowValue: formatter(shown.values.decode),
	}
	if how.order != nil {
		step.Group = withoutRank
	}
	if how.partition != nil {
		step.Partition = how.recordCodec().partitioner(how.partition, c.Reducers)
	}
	if how.fold != nil {
		step.Combiner = how.fold.combiner()
		step.Combiner.Commutative = how.commutative
	}
	return step
}

func (m Mapped[K, V]) mapOnly(own newWriter[K, V]) func(*task.Context, *task.Input, *task.Output) error {
	return func(c *task.Context, in *task.Input, out *task.Output) error {
		t := &Task[K, V]{attempt: attempt{context: c, input: in}}
		return t.withWriter(out, own, func() error { return m.runMapper(t) })
	}
}

// runMapper runs the mapper of the input that the task's split is from.
func (m Mapped[K, V]) runMapper(t *Task[K, V]) error {
	for position, mapper := range m.mappers {
		if len(m.mappers) == 1 || mapper.InputName(position) == t.input.Input {
			return mapper.run(t)
		}
	}
	if len(t.input.Pieces) == 0 {
		return nil // the one split of a step whose inputs are all empty
	}
	return spec.Failf(spec.CauseRequest, "the job has no map for the input %q", t.input.Input)
}

func (m Mapped[K, V]) generate() func(*task.Context) ([]task.Rows, int64, error) {
	rows := m.mappers[0].rows
	if rows == nil {
		return nil
	}
	return func(*task.Context) ([]task.Rows, int64, error) {
		return rows, min(rows[len(rows)-1].End, 1<<50) * generatedRecordBytes, nil
	}
}
