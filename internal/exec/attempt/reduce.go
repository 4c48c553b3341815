package attempt

import (
	"cmp"
	"context"
	"time"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/shuffle"
)

func (a *attempt) reduce(step *task.Step) error {
	side, err := a.sideWindow(step)
	if err != nil {
		return err
	}
	options, err := a.reduceOptions(step, need{buffers: a.OutputMemory(), windows: side})
	if err != nil {
		return err
	}
	reducer, err := shuffle.NewReducer(a, options)
	if err != nil {
		return err
	}
	defer reducer.Close()

	a.startPhase(func() spec.Progress {
		progress := reducer.Progress()
		phase := spec.PhaseMerge
		if progress.Copied < 1 {
			// A reducer must not time out while it waits for maps: they have time-outs of their own, and so has every fetch.
			phase = spec.PhaseCopy
			a.ReportProgress()
		}
		return spec.Progress{Phase: phase, Done: progress.Copied / 2, Copied: progress.StoredBytes, Activity: progress.Activity}
	})
	stream, err := reducer.Merge()
	if err != nil {
		return err
	}

	a.startPhase(func() spec.Progress {
		progress := reducer.Progress()
		return spec.Progress{Phase: spec.PhaseReduce, Done: (1 + progress.Merged) / 2, Copied: progress.StoredBytes, Activity: progress.Activity}
	})
	start := time.Now()
	err = a.WriteParts(step, spec.ReduceOutputRecords, func(out *task.Output) error {
		err := step.Reduce(a.Context, stream, out)
		return cmp.Or(stream.Err(), err)
	})
	if err != nil {
		return err
	}
	a.accountReduce(reducer.Stats())
	a.span(spec.PhaseReduce, start)
	return nil
}

func (a *attempt) nextSources(ctx context.Context) (shuffle.SourceList, error) {
	select {
	case news := <-a.hooks.Sources:
		return news, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (a *attempt) reportFetchFailure(source shuffle.Source, reason error) {
	complaint := spec.FetchFailure{Reason: printable.Clip(reason.Error(), task.MaxWarning)}
	if complaint.Attempt.UnmarshalText([]byte(source.Attempt)) == nil {
		a.hooks.Complain(complaint)
	}
}
