package inline

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/spec"
)

func (r *run) runStep(ctx context.Context, step int) error {
	status := &r.status.Steps[step]
	status.State = spec.Running
	order := spec.Assignment{Job: r.job.ID, Description: r.description, Attempt: spec.AttemptID{Task: spec.TaskID{Step: step}}}

	planned, err := r.runAll(ctx, order, spec.KindPlan, 1, nil)
	if err != nil {
		return err
	}
	plan := planned[0].Plan
	order.Plan, order.Maps, order.Reducers = plan.Blob, plan.Maps, plan.Reducers
	status.InputBytes, status.Maps.Total, status.Reduces.Total = plan.InputBytes, plan.Maps, plan.Reducers
	r.status.Maps.Total += plan.Maps
	r.status.Reduces.Total += plan.Reducers
	if plan.Sampled {
		sampled, err := r.runAll(ctx, order, spec.KindSample, 1, nil)
		if err != nil {
			return err
		}
		order.Ranges = sampled[0].Ranges
	}

	writers, err := r.mapAndReduce(ctx, order)
	if err != nil {
		return err
	}
	for _, writer := range writers {
		order.Receipts = append(order.Receipts, writer.Receipt)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Publishing only rolls forward, so it is not cancelled.
	if _, err := r.runAll(context.WithoutCancel(ctx), order, spec.KindPublish, 1, nil); err != nil {
		return err
	}
	status.State, status.MapProgress, status.CopyProgress, status.ReduceProgress = spec.Succeeded, 1, 1, 1
	return nil
}

// mapAndReduce returns the outcomes of the tasks that wrote the step's parts.
func (r *run) mapAndReduce(ctx context.Context, order spec.Assignment) ([]outcome, error) {
	maps, err := r.runAll(ctx, order, spec.KindMap, order.Maps, nil)
	if err != nil || order.Reducers == 0 {
		return maps, err
	}
	sources := make([]spec.Source, len(maps))
	for i, done := range maps {
		sources[i] = spec.Source{Attempt: done.id, IndexSum: done.Output.IndexSum, Node: nodeName, Dir: r.attemptDir(done.id)}
	}
	defer func() {
		for _, source := range sources {
			os.RemoveAll(source.Dir)
		}
	}()
	return r.runAll(ctx, order, spec.KindReduce, order.Reducers, sources)
}

// outcome is an attempt that succeeded.
type outcome struct {
	id spec.AttemptID
	spec.Result
}

// runAll runs a step's tasks of one kind.
func (r *run) runAll(ctx context.Context, order spec.Assignment, kind spec.Kind, tasks int, sources []spec.Source) ([]outcome, error) {
	outcomes := make([]outcome, tasks)
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for i := range min(tasks, len(r.slots)) {
		group.Go(func() error {
			for index := int(taken.Add(1)) - 1; index < tasks; index = int(taken.Add(1)) - 1 {
				order := order
				order.Attempt = r.launch(spec.TaskID{Step: order.Attempt.Task.Step, Kind: kind, Index: index})
				result, err := r.attempt(ctx, &r.slots[i], order, sources)
				if err == nil {
					err = r.record(order.Attempt.Task, result)
				}
				if err != nil {
					return err
				}
				outcomes[index] = outcome{order.Attempt, result}
			}
			return nil
		})
	}
	return outcomes, group.Wait()
}

func (r *run) launch(task spec.TaskID) spec.AttemptID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serial++
	return spec.AttemptID{Task: task, Term: 1, Serial: r.serial}
}

const maxWarnings = 10

// record adds a result to the status, and holds the sums to the limits that each task has only checked for itself.
func (r *run) record(task spec.TaskID, result spec.Result) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	step := &r.status.Steps[task.Step]
	var overflow *spec.Failure
	for _, totals := range []*spec.Totals{&step.Totals, &r.status.Totals} {
		totals.Counters.Add(result.Counters)
		overflow = cmp.Or(overflow, totals.UserCounters.Add(result.UserCounters))
		switch task.Kind {
		case spec.KindMap:
			totals.Maps.Done++
			totals.Counters[spec.TotalLaunchedMaps]++
		case spec.KindReduce:
			totals.Reduces.Done++
			totals.Counters[spec.TotalLaunchedReduces]++
		}
	}
	for _, warning := range result.Warnings {
		if len(r.status.Warnings) < maxWarnings && !slices.Contains(r.status.Warnings, warning) {
			r.status.Warnings = append(r.status.Warnings, warning)
		}
	}

	tuning, err := r.job.Tuning(task.Step)
	switch {
	case err != nil:
		return err
	case overflow != nil:
		return overflow
	case r.status.UserCounters.Len() > spec.MaxUserCounters:
		return spec.Failf(spec.CauseData, "the job passed the limit of %d user counters", spec.MaxUserCounters)
	case step.Counters[spec.SkippedRecords] > int64(tuning.SkipRecords):
		return spec.Failf(spec.CauseData, "there are more bad records than the %d that --skip-bad-records allows", tuning.SkipRecords)
	case step.Counters[spec.SkippedFiles] > int64(tuning.SkipFiles):
		return spec.Failf(spec.CauseData, "there are more bad files than the %d that --skip-bad-files allows", tuning.SkipFiles)
	}
	return nil
}
