package plan

import (
	"encoding/json"
	"io"
	"reflect"
	"slices"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// maxExpansions ends a plan task whose step expands to one that expands again, and so on for ever.
const maxExpansions = 16

// expand calls Step.Expand and makes the first of the new steps the attempt's own, so that the same task goes on to
// plan it. It returns that step's code.
func (a *Planner) expand(code *task.Step) (*task.Step, error) {
	at, original := a.Attempt.Task.Step, a.Job
	for expansions := 0; code.Expand != nil; expansions++ {
		files, err := a.files.list(a)
		if err != nil {
			return nil, err
		}
		steps, err := code.Expand(a.Context, a.files, files)
		if err != nil {
			return nil, err
		}
		if len(steps) == 0 {
			break
		}
		if expansions == maxExpansions {
			return nil, spec.Failf(spec.CauseRequest, "step %s was expanded %d times without giving a step that can run", a.Step.Name, maxExpansions)
		}
		if err := a.replaceStep(steps); err != nil {
			return nil, err
		}
		if code, err = a.Compile(); err != nil {
			return nil, err
		}
	}
	if a.Job == original {
		return code, nil
	}
	var err error
	a.Result.Revision, err = a.writeRevision(a.Job, at, 1+len(a.Job.Steps)-len(original.Steps))
	return code, err
}

// replaceStep puts steps in the place of the attempt's step, in the attempt's own copy of the job.
func (a *Planner) replaceStep(steps []spec.Step) error {
	at, job := a.Attempt.Task.Step, *a.Job
	job.Steps = slices.Concat(job.Steps[:at], steps, job.Steps[at+1:])
	job.Steps[at+len(steps)-1].Name = a.Step.Name
	if err := checkDescription(&job); err != nil {
		return err
	}
	shipped := a.Job.Blobs()
	if slices.ContainsFunc(job.Blobs(), func(blob spec.Hash) bool { return !slices.Contains(shipped, blob) }) {
		return spec.Failf(spec.CauseRequest, "step %s expands to a step that needs a file which the job has not shipped", a.Step.Name)
	}
	tuning, err := job.Tuning(at)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(job.Steps[at].Inputs, a.Step.Inputs) { // Otherwise the listing that Expand was given still holds.
		a.files = newStepInputs(a.Stores, &job, at, a.Blobs)
		a.Files = a.files
	}
	a.Job, a.Step, a.Tuning, a.Params = &job, &job.Steps[at], tuning, task.ParamsOf(&job, at)
	return nil
}

// RestartWithExactCuts handles format.ErrMiscut, which says that a split began in the middle of a CSV row. It makes the
// attempt's result a revision of the job, in which the step is followed by a copy of itself that finds the rows' starts by
// reading each file from its top. If the step was such a copy already, it returns the error.
func (a *Planner) RestartWithExactCuts(miscut error) error {
	if !slices.ContainsFunc(a.Step.Inputs, func(input spec.Input) bool { return !input.Format.ExactCuts }) {
		return miscut
	}
	exact := *a.Step
	exact.Inputs = slices.Clone(exact.Inputs)
	for i := range exact.Inputs {
		exact.Inputs[i].Format.ExactCuts = true
	}
	return a.restartAs(exact)
}

// restartAs makes the attempt's result a revision of the job, in which its step is replaced by another.
func (a *Planner) restartAs(step spec.Step) error {
	at, job := a.Attempt.Task.Step, *a.Job
	job.Steps = slices.Concat(job.Steps[:at+1], []spec.Step{step}, job.Steps[at+1:])
	job.Steps[at].Replaced = true
	revision, err := a.writeRevision(&job, at+1, 1)
	a.Result = spec.Result{Revision: revision}
	return err
}

// writeRevision stores a revised job as a blob. Its new steps are the count steps from first on.
func (a *Planner) writeRevision(job *spec.Job, first, count int) (*spec.Revision, error) {
	rules, err := job.Rules()
	if err != nil {
		return nil, err
	}
	description, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	if len(description) > spec.MaxDescriptionBytes {
		return nil, spec.Failf(spec.CauseData, "the job has grown to %d steps, which takes its description past the limit of %s",
			len(job.Steps), spec.Size(spec.MaxDescriptionBytes))
	}
	blob, err := a.WriteBlob(func(w io.Writer) error {
		_, err := w.Write(description)
		return err
	})
	return &spec.Revision{Description: blob, Steps: rules[first : first+count]}, err
}
