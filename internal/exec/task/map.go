package task

import (
	"context"
	"fmt"
	"time"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

func (a *attempt) runMap(step *Step) error {
	inputs, err := readPlan(a.request.blob(a.request.Plan), a.Attempt.Task.Index, 1)
	if err != nil {
		return err
	}
	if len(inputs) == 0 {
		return fmt.Errorf("the step's plan has no map %d", a.Attempt.Task.Index)
	}
	if inputs[0].Idle {
		step = &Step{
			Map:     func(*Context, *Input, *shuffle.Collector) error { return nil },
			MapOnly: func(*Context, *Input, *Output) error { return nil },
			NoParts: true,
		}
	}
	a.profile.Unsplit = inputs[0].Unsplit
	in := a.open(a.Attempt.Task.Index, inputs[0])
	defer in.close()
	if a.Reducers == 0 {
		err = a.mapToPart(step, in)
	} else {
		err = a.mapToReducers(step, in)
	}
	in.addCounters(&a.result)
	return err
}

// open starts on the share that has the given number in the plan.
func (a *attempt) open(number int, input mapInput) *Input {
	in := &Input{Split: input.Split, Rows: input.Rows, ctx: a.Context, position: a.runner.position}
	in.position.enter("", input.Rows.Start)
	in.position.mapIndex, in.position.first, in.position.end = int64(number), 0, 0
	if len(in.Pieces) > 0 {
		in.position.enter(in.Pieces[0].Path, in.Pieces[0].Start)
		in.reader = a.newReader(a, in.Split)
	}
	return in
}

func (a *attempt) newReader(ctx context.Context, split format.Split) *format.Reader {
	return format.NewReader(ctx, a.files, split, format.Tolerance{Records: a.Tuning.SkipRecords, Files: a.Tuning.SkipFiles})
}

func (a *attempt) mapToPart(step *Step, in *Input) error {
	defer a.span(spec.PhaseMap, time.Now())
	a.runner.freeArena() // an earlier step's would leave no memory for the codecs
	a.reserve(format.Memory(in.Split) + a.outputMemory())
	a.startPhase(func() spec.Progress {
		return spec.Progress{Phase: spec.PhaseMap, Done: in.fractionRead(), Activity: in.activity()}
	})
	return a.writePart(step, spec.MapOutputRecords, func(out *Output) error {
		return in.checkCuts(step.MapOnly(a.Context, in, out))
	})
}

func (a *attempt) mapToReducers(step *Step, in *Input) error {
	options, err := a.mapOptions(step, format.Memory(in.Split))
	if err != nil {
		return err
	}
	if options.Partition, err = a.partitioner(step); err != nil {
		return err
	}
	a.partition = options.Partition
	collector, err := shuffle.NewCollector(a, options)
	if err != nil {
		return err
	}
	defer collector.Close()
	startPhase := func(phase spec.Phase) {
		// The last spill and the merge come after the last record, and are given a tenth.
		a.startPhase(func() spec.Progress {
			return spec.Progress{Phase: phase, Done: 0.9 * in.fractionRead(), Activity: in.activity() + collector.Progress().Activity}
		})
	}

	startPhase(spec.PhaseMap)
	start := time.Now()
	if err := in.checkCuts(step.Map(a.Context, in, collector)); err != nil {
		return err
	}
	a.span(spec.PhaseMap, start)

	startPhase(spec.PhaseSpill)
	in.position.enter("", in.position.current()) // no one record is to blame from here on
	output, err := collector.Finish()
	if err != nil {
		return err
	}
	a.result.Output = spec.MapOutput{IndexSum: output.IndexSum, Digest: output.Digest}
	a.accountMap(step, collector.Stats())
	return nil
}

// partitioner returns nil for the engine's own hash of the whole key.
func (a *attempt) partitioner(step *Step) (func([]byte) int, error) {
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
