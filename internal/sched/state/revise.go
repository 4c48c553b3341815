package state

import (
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// expand puts a revision's steps in the place of the current step, which has no plan yet. Later steps have not begun,
// so nothing refers to their numbers.
func (j *Job) expand(revision *spec.Revision) {
	j.revise(revision.Description, slices.Concat(j.Steps[:j.Current], revision.Steps, j.Steps[j.Current+1:]))
}

// restartStep discards the current step's work, and goes on to the revision's steps. The old step keeps its place in the
// list, so that its attempts, which may still be running, carry another step number than the new ones and cannot win.
func (j *Job) restartStep(revision *spec.Revision) {
	discarded := j.Step().Warnings
	j.Warnings = slices.DeleteFunc(j.Warnings, func(warning string) bool { return slices.Contains(discarded, warning) })
	*j.Step() = Step{Replaced: true}
	j.Current++
	j.revise(revision.Description, slices.Concat(j.Steps[:j.Current], revision.Steps, j.Steps[j.Current:]))
}

func (j *Job) revise(description spec.Hash, steps []spec.StepRules) {
	if j.Original == nil {
		j.Original = &spec.Revision{Description: j.Description, Steps: j.Steps}
	}
	j.Progress = append(j.Progress, make([]Step, len(steps)-len(j.Steps))...)
	j.Description, j.Steps = description, steps
}

// PreviousTotals returns the totals of the step that was finished last, or nil before any is.
func (j *Job) PreviousTotals() *spec.Totals {
	for i := j.Current - 1; i >= 0; i-- {
		if !j.Progress[i].Replaced {
			return new(j.stepStatus(i).Totals)
		}
	}
	return nil
}
