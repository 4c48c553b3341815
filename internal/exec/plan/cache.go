package plan

import (
	"slices"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// recall shows the cache the step that is about to be planned, if the job has one.
func (a *Planner) recall(step *task.Step) error {
	if a.cache == nil {
		return nil
	}
	files, err := a.files.list(a)
	if err != nil {
		return err
	}
	return a.cache.Recall(step, slices.Clone(files), a.files.listedAt)
}

// describeCache adds what has been decided about the cache to the step's description.
func (a *Planner) describeCache() (err error) {
	at, job, count := a.Attempt.Task.Step, *a.Job, 1
	if a.Result.Revision != nil {
		count = len(a.Result.Revision.Steps)
	}
	job.Steps = slices.Clone(job.Steps)
	job.Steps[at].Cache = &a.cache.Decided
	a.Result.Revision, err = a.writeRevision(&job, at, count)
	return err
}

// RestartWithoutResult handles reuse.ErrUnreadable. It makes the attempt's result a revision of the job, in which the step is followed
// by a copy of itself that takes only its maps from the cache.
func (a *Planner) RestartWithoutResult() error {
	again := *a.Step
	again.Cache = &spec.StepCache{Unreadable: true}
	return a.restartAs(again)
}
