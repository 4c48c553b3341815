package explain

import (
	"bytes"
	"context"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

const (
	engineMemory = 64 << 20
	// maxKept limits the bytes that one task may produce from its sample, since they are all kept in memory.
	maxKept = 128 << 20
	// recordOverhead is what keeping a record costs beside its bytes.
	recordOverhead = 64
)

func sampleTooLarge() error {
	return spec.Failf(spec.CauseData, "a task makes more than the limit of %v of its sample: try a smaller input", spec.Size(maxKept))
}

type record struct {
	key, value []byte
	partition  int
}

// engine takes records through single stages of the real shuffle.
type engine struct {
	arena *shuffle.Arena
	dir   string
}

func (e engine) options(options shuffle.Options) shuffle.Options {
	options.Arena, options.Dir = e.arena, e.dir
	return options
}

// collectAndSort takes the records that fill collects through the shuffle as one partition, and returns them as a reducer would
// see them.
func (e engine) collectAndSort(ctx context.Context, options shuffle.Options, fill func(*shuffle.Collector) error) (records []record, err error) {
	err = attempt.Sort(ctx, e.options(options), nil, fill, func(stream *shuffle.Stream, _ int64) (err error) {
		records, err = drain(stream)
		return err
	})
	return records, err
}

// combineEach sorts and combines each spill by itself, and joins the results.
func (e engine) combineEach(ctx context.Context, code *task.Step, spills [][]record) ([]record, error) {
	options := shuffle.Options{Unsorted: code.Unsorted, Combiner: code.Combiner}
	options.Combiner.Commutative = false // so that it runs once, on the map's side
	var all []record
	for _, spill := range spills {
		combined, err := e.collectAndSort(ctx, options, replay(spill))
		if err != nil {
			return nil, err
		}
		all = append(all, combined...)
	}
	return all, nil
}

func combines(code *task.Step) bool {
	c := code.Combiner
	return c.Fold != nil || c.FoldUint64 != nil || c.Stream != nil && !code.Unsorted
}

func replay(records []record) func(*shuffle.Collector) error {
	return func(collector *shuffle.Collector) error {
		for _, r := range records {
			if err := collector.Collect(r.key, r.value); err != nil {
				return err
			}
		}
		return nil
	}
}

func drain(stream *shuffle.Stream) ([]record, error) {
	var records []record
	for size := 0; stream.Next(); {
		if size += len(stream.Key()) + len(stream.Value()) + recordOverhead; size > maxKept {
			return nil, sampleTooLarge()
		}
		records = append(records, record{key: bytes.Clone(stream.Key()), value: bytes.Clone(stream.Value())})
	}
	return records, stream.Err()
}
