package inline

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/api"
)

func (r *run) runStep(ctx context.Context, step int) error {
	status := &r.status.Steps[step]
	status.State = api.Running
	order := api.Assignment{Job: r.job.ID, Description: r.description, Attempt: api.AttemptID{Task: api.TaskID{Step: step}}}

	planned, err := r.runAll(ctx, order, api.KindPlan, 1, nil)
	if err != nil {
		return err
	}
	plan := planned[0].Plan
	order.Plan, order.Maps, order.Reducers = plan.Blob, plan.Maps, plan.Reducers
	status.InputBytes, status.Maps.Total, status.Reduces.Total = plan.InputBytes, plan.Maps, plan.Reducers
	r.status.Maps.Total += plan.Maps
	r.status.Reduces.Total += plan.Reducers
	if plan.Sampled {
		sampled, err := r.runAll(ctx, order, api.KindSample, 1, nil)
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
	if _, err := r.runAll(context.WithoutCancel(ctx), order, api.KindPublish, 1, nil); err != nil {
		return err
	}
	status.State, status.MapProgress, status.CopyProgress, status.ReduceProgress = api.Succeeded, 1, 1, 1
	return nil
}

// mapAndReduce returns the outcomes of the tasks that wrote the step's parts.
func (r *run) mapAndReduce(ctx context.Context, order api.Assignment) ([]outcome, error) {
	maps, err := r.runAll(ctx, order, api.KindMap, order.Maps, nil)
	if err != nil || order.Reducers == 0 {
		return maps, err
	}
	sources := make([]api.Source, len(maps))
	for i, done := range maps {
		sources[i] = api.Source{Attempt: done.id, IndexSum: done.Output.IndexSum, Node: nodeName, Dir: r.attemptDir(done.id)}
	}
	defer func() {
		for _, source := range sources {
			os.RemoveAll(source.Dir)
		}
	}()
	return r.runAll(ctx, order, api.KindReduce, order.Reducers, sources)
}

// outcome is an attempt that succeeded.
type outcome struct {
	id api.AttemptID
	api.Result
}

// runAll runs a step's tasks of one kind.
func (r *run) runAll(ctx context.Context, order api.Assignment, kind api.Kind, tasks int, sources []api.Source) ([]outcome, error) {
	outcomes := make([]outcome, tasks)
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for i := range min(tasks, len(r.slots)) {
		group.Go(func() error {
			for index := int(taken.Add(1)) - 1; index < tasks; index = int(taken.Add(1)) - 1 {
				order := order
				order.Attempt = r.launch(api.TaskID{Step: order.Attempt.Task.Step, Kind: kind, Index: index})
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

func (r *run) launch(task api.TaskID) api.AttemptID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serial++
	return api.AttemptID{Task: task, Term: 1, Serial: r.serial}
}

const maxWarnings = 10

// record adds a result to the status, and holds the sums to the limits that each task has only checked for itself.
func (r *run) record(task api.TaskID, result api.Result) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	step := &r.status.Steps[task.Step]
	var overflow *api.Failure
	for _, totals := range []*api.Totals{&step.Totals, &r.status.Totals} {
		totals.Counters.Add(result.Counters)
		overflow = cmp.Or(overflow, totals.UserCounters.Add(result.UserCounters))
		switch task.Kind {
		case api.KindMap:
			totals.Maps.Done++
			totals.Counters[api.TotalLaunchedMaps]++
		case api.KindReduce:
			totals.Reduces.Done++
			totals.Counters[api.TotalLaunchedReduces]++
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
	case r.status.UserCounters.Len() > api.MaxUserCounters:
		return api.Failf(api.CauseData, "the job passed the limit of %d user counters", api.MaxUserCounters)
	case step.Counters[api.SkippedRecords] > int64(tuning.SkipRecords):
		return api.Failf(api.CauseData, "there are more bad records than the %d that --skip-bad-records allows", tuning.SkipRecords)
	case step.Counters[api.SkippedFiles] > int64(tuning.SkipFiles):
		return api.Failf(api.CauseData, "there are more bad files than the %d that --skip-bad-files allows", tuning.SkipFiles)
	}
	return nil
}
