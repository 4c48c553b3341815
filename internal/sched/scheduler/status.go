package scheduler

import (
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// Status finds a job by its ID or key. To the replicated status it adds what only the leader knows: the progress of running attempts,
// and what the job is waiting for.
func (s *Scheduler) Status(name string) (spec.Status, bool) {
	status, found := s.state.Status(name)
	j := s.job(status.ID)
	if j == nil {
		if status.State == spec.Queued && !s.starting[status.ID] {
			status.Waiting = fmt.Sprintf("waiting for its turn: %d jobs are running", len(s.jobs))
		}
		return status, found
	}
	status.Waiting = s.waiting(j)

	furthest := map[*task]float64{}
	for a := range j.attempts.all {
		if rerun := j.Step().Maps.Has(a.task.index); a.wanted() && (!rerun || a.task.group != j.tasks) {
			furthest[a.task] = max(furthest[a.task], a.progress.Done)
		}
	}
	step := &status.Steps[slices.IndexFunc(status.Steps, func(step spec.StepStatus) bool { return step.State != spec.Succeeded })]
	for t, done := range furthest {
		switch each := 1 / float64(len(t.group.tasks)); t.group.kind {
		case spec.KindMap:
			step.MapProgress = min(1, step.MapProgress+done*each)
		case spec.KindReduce:
			step.CopyProgress = min(1, step.CopyProgress+min(1, 2*done)*each)
			step.ReduceProgress = min(1, step.ReduceProgress+max(0, 2*done-1)*each)
		}
	}
	return status, true
}

func (s *Scheduler) waiting(j *job) string {
	g := j.nextGroup()
	if g == nil {
		return ""
	}
	for t := range g.retries.all {
		if t.retry != nil && t.retry.outage.how != "" {
			return "waiting for storage: " + t.retry.outage.how
		}
	}
	switch {
	case j.attempts.len() > 0 || !s.graceOver():
		return ""
	case !slices.ContainsFunc(s.nodes, (*node).working):
		return "waiting for a node that takes work"
	case !slices.ContainsFunc(s.nodes, j.canRunOn):
		return "waiting for a node that sees the job's paths and can run its binary"
	case len(s.freeNodes()) == 0:
		return "waiting for a slot: other jobs hold them all"
	}
	return ""
}
