package state

import (
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// Status returns the job's status as far as the log knows it. The result shares no memory with the job.
func (j *Job) Status() spec.Status {
	status := j.summary()
	status.Warnings, status.Elections = slices.Clone(j.Warnings), slices.Clone(j.Elections)
	status.Counters, status.UserCounters = spec.NewCounters(), spec.UserCounters{}
	restarts := 0
	for i, step := range j.Progress {
		if step.Replaced {
			restarts++
			continue
		}
		shown := j.stepStatus(i)
		shown.Restarts, restarts = restarts, 0
		status.Steps = append(status.Steps, shown)
		step.addCountersTo(&status.Totals)
	}
	return status
}

// List yields all jobs, oldest first, without their steps and counters. Each status is made only as it is yielded, since those of a full
// queue would take megabytes for each caller.
func (m *Machine) List(yield func(spec.Status) bool) {
	var active []*Job
	var finished []spec.Status
	m.With(func(s *State) { active, finished = slices.Clone(s.Active), slices.Clone(s.Finished) })
	slices.SortStableFunc(finished, func(a, b spec.Status) int { return a.Submitted.Compare(b.Submitted) })
	for len(active)+len(finished) > 0 {
		var status spec.Status
		if len(active) == 0 || len(finished) > 0 && finished[0].Submitted.Before(active[0].Submitted) {
			status, finished = finished[0], finished[1:]
			status.Steps, status.Counters, status.UserCounters = nil, nil, nil
		} else {
			m.With(func(*State) { status, active = active[0].summary(), active[1:] })
		}
		if !yield(status) {
			return
		}
	}
}

func (j *Job) summary() spec.Status {
	status := spec.Status{
		ID: j.ID, Key: j.Key, Name: j.Name, State: j.state(), Output: j.Output,
		Submitted: j.Submitted, Started: j.Started, Ended: j.ended,
	}
	if status.State == spec.Failed {
		status.Failure, status.Error = j.Stop.Failure, j.Stop.Failure.Error()
	}
	for i := range j.Progress {
		maps, reduces := j.tasks(i)
		status.Maps = spec.Tasks{Total: status.Maps.Total + maps.Total, Done: status.Maps.Done + maps.Done}
		status.Reduces = spec.Tasks{Total: status.Reduces.Total + reduces.Total, Done: status.Reduces.Done + reduces.Done}
	}
	return status
}

func (j *Job) state() spec.State {
	switch {
	case j.ended.IsZero() && j.Started.IsZero():
		return spec.Queued
	case j.ended.IsZero():
		return spec.Running
	case j.Stop == nil:
		return spec.Succeeded
	case j.Stop.Failure == nil:
		return spec.Cancelled
	default:
		return spec.Failed
	}
}

func (j *Job) tasks(i int) (maps, reduces spec.Tasks) {
	step := &j.Progress[i]
	if step.Plan == nil {
		return maps, reduces
	}
	maps, reduces = spec.Tasks{Total: step.Plan.Maps, Done: step.Maps.Len()}, spec.Tasks{Total: step.Plan.Reducers, Done: step.Reduces.Len()}
	if cached := step.Plan.CachedMaps; cached > 0 {
		maps = spec.Tasks{Total: cached, Done: cached}
	}
	if i < j.Current {
		maps.Done, reduces.Done = maps.Total, reduces.Total
	}
	return maps, reduces
}

func (j *Job) stepStatus(i int) spec.StepStatus {
	status := spec.StepStatus{Name: j.Steps[i].Name, Builtin: j.Steps[i].Builtin, State: j.state()}
	switch {
	case i < j.Current:
		status.State = spec.Succeeded
	case i > j.Current && j.ended.IsZero():
		status.State = spec.Queued
	case i > j.Current:
		status.State = spec.Cancelled
	}
	if plan := j.Progress[i].Plan; plan != nil {
		status.InputBytes, status.Cached, status.CacheNote = plan.InputBytes, plan.CachedMaps > 0, plan.CacheNote
	}
	status.Maps, status.Reduces = j.tasks(i)
	status.MapProgress, status.ReduceProgress = fractionDone(status.Maps), fractionDone(status.Reduces)
	status.CopyProgress = status.ReduceProgress
	status.Counters, status.UserCounters = spec.NewCounters(), spec.UserCounters{}
	j.Progress[i].addCountersTo(&status.Totals)
	return status
}

// addCountersTo adds the step's counters as users see them. The count of launches reaches the log a little later than a win may, so
// the difference is kept from falling below 0.
func (s *Step) addCountersTo(totals *spec.Totals) {
	s.Sums.addTo(totals)
	totals.Counters[spec.TotalLaunchedMaps] -= min(int64(s.RestoredMaps), s.Sums.Value(spec.TotalLaunchedMaps))
	totals.Counters[spec.TotalLaunchedReduces] -= min(int64(s.RestoredReduces), s.Sums.Value(spec.TotalLaunchedReduces))
}

func fractionDone(tasks spec.Tasks) float64 {
	return float64(tasks.Done) / float64(max(1, tasks.Total))
}
