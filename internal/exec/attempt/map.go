package attempt

import (
	"fmt"
	"time"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

func (a *attempt) runMap(step *task.Step) error {
	inputs, err := a.ReadPlan(a.Attempt.Task.Index, 1)
	if err != nil {
		return err
	}
	if len(inputs) == 0 {
		return fmt.Errorf("the step's plan has no map %d", a.Attempt.Task.Index)
	}
	return a.cache.Map(step, inputs[0], func() error { return a.mapInput(step, inputs[0]) })
}

func (a *attempt) mapInput(step *task.Step, input task.MapInput) error {
	if input.Idle {
		step = &task.Step{
			Map:     func(*task.Context, *task.Input, *shuffle.Collector) error { return nil },
			MapOnly: func(*task.Context, *task.Input, *task.Output) error { return nil },
			NoParts: true, PartName: step.PartName,
		}
	}
	a.profile.Unsplit = input.Unsplit
	side, err := a.sideWindow(step)
	if err != nil {
		return err
	}
	reading := need{buffers: format.Memory(input.Split), windows: max(input.Split.Window, side)}
	in := a.Open(a.Attempt.Task.Index, input)
	defer in.Close()
	if a.Reducers == 0 {
		err = a.mapToPart(step, in, reading)
	} else {
		err = a.mapToReducers(step, in, reading)
	}
	in.AddCounters(&a.Result)
	return err
}

func (a *attempt) mapToPart(step *task.Step, in *task.Input, need need) error {
	defer a.span(spec.PhaseMap, time.Now())
	a.runner.freeArena() // an arena kept from an earlier step would leave no memory for the codecs
	need.buffers += a.OutputMemory()
	if _, err := a.reserve(need, 0); err != nil {
		return err
	}
	a.startPhase(func() spec.Progress {
		return spec.Progress{Phase: spec.PhaseMap, Done: in.FractionRead(), Activity: in.Activity()}
	})
	return a.WriteParts(step, spec.MapOutputRecords, func(out *task.Output) error {
		return in.CheckCuts(step.MapOnly(a.Context, in, out))
	})
}

func (a *attempt) mapToReducers(step *task.Step, in *task.Input, need need) error {
	if a.Job.Cache != nil {
		need.buffers = max(need.buffers, store.WriterMemory(a.Job.Cache.Dir))
	}
	options, err := a.mapOptions(step, need)
	if err != nil {
		return err
	}
	if options.Partition, err = a.partitioner(step); err != nil {
		return err
	}
	a.SetPartitioner(options.Partition)
	collector, err := shuffle.NewCollector(a, options)
	if err != nil {
		return err
	}
	defer collector.Close()
	startPhase := func(phase spec.Phase) {
		// The last spill and the merge come after the last record, and count as the last tenth of the map's progress.
		a.startPhase(func() spec.Progress {
			return spec.Progress{Phase: phase, Done: 0.9 * in.FractionRead(), Activity: in.Activity() + collector.Progress().Activity}
		})
	}

	startPhase(spec.PhaseMap)
	start := time.Now()
	if err := in.CheckCuts(step.Map(a.Context, in, collector)); err != nil {
		return err
	}
	a.span(spec.PhaseMap, start)
	in.Close() // The merge of the spills may need its memory.

	startPhase(spec.PhaseSpill)
	a.Position.Enter("", a.Position.Current()) // no one record is to blame from here on
	output, err := collector.Finish()
	if err != nil {
		return err
	}
	a.Result.Output = spec.MapOutput{IndexSum: output.IndexSum, Digest: output.Digest}
	a.accountMap(step, collector.Stats())
	return nil
}

// partitioner returns nil for the engine's own hash of the whole key.
func (a *attempt) partitioner(step *task.Step) (func([]byte) int, error) {
	group, reducers := step.Group, a.Reducers
	switch {
	case reducers == 1:
		return func([]byte) int { return 0 }, nil
	case step.Partition != nil:
		return step.Partition, nil
	case step.Ranged:
		ranges, err := readRanges(a.request.blob(a.request.Ranges))
		if err != nil {
			return nil, err
		}
		if group == nil {
			return ranges.partition, nil
		}
		return func(key []byte) int { return ranges.partition(group(key)) }, nil
	case group != nil:
		return func(key []byte) int { return shuffle.HashPartition(group(key), reducers) }, nil
	}
	return nil, nil
}
