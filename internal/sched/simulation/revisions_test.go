package simulation

import (
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// step is one step of a simulated job's description.
type step struct {
	// rounds is how many more times the step's plan task puts a round in front of it.
	rounds int
	// miscut makes the last task of that kind ask for the step to start again.
	miscut   spec.Kind
	replaced bool
}

// step returns the attempt's step, in the description that the attempt was given.
func (a *attempt) step() step { return a.job.descriptions[a.Description][a.Attempt.Task.Step] }

func (a *attempt) inLastStep() bool {
	return a.Attempt.Task.Step == len(a.job.descriptions[a.Description])-1
}

// revise adds to a result the revision that the attempt's step calls for, if any. Each attempt makes a description of
// its own, so that a task which is given a losing attempt's description is found out.
func (a *attempt) revise(result *spec.Result) {
	at, own := a.Attempt.Task.Step, a.step()
	var steps []step
	switch tasks := map[spec.Kind]int{spec.KindMap: a.Maps, spec.KindReduce: a.Reducers}; {
	case a.is(spec.KindPlan) && own.rounds > 0:
		steps = []step{{miscut: own.miscut}, {rounds: own.rounds - 1, miscut: own.miscut}}
		result.Revision = &spec.Revision{Steps: []spec.StepRules{a.job.rules, a.job.rules}}
	case a.is(own.miscut) && a.Attempt.Task.Index == tasks[own.miscut]-1:
		steps = []step{{replaced: true}, {}}
		*result = spec.Result{Revision: &spec.Revision{Steps: []spec.StepRules{a.job.rules}}}
	case a.is(spec.KindMap) && own.miscut != "":
		result.Warnings = []string{"misread"}
		return
	default:
		return
	}
	was := a.job.descriptions[a.Description]
	result.Revision.Description = spec.Hash(a.Attempt.String())
	a.job.descriptions[result.Revision.Description] = slices.Concat(was[:at], steps, was[at+1:])
}

// checkRevisions runs after each commit. The log's steps are those of its description, and each winner ran under that description.
func (w *world) checkRevisions(known *state.Job) {
	steps := w.jobs[known.ID].descriptions[known.Description]
	sameMark := func(s step, progress state.Step) bool { return s.replaced == progress.Replaced }
	if len(steps) != len(known.Steps) || !slices.EqualFunc(steps, known.Progress, sameMark) || known.Step().Replaced {
		w.t.Fatalf("%s is at step %d of %+v, but its description has %+v", known.ID, known.Current, known.Progress, steps)
	}
	for _, winners := range []*state.Winners{known.Step().Maps, known.Step().Reduces} {
		for winner := range winners.All {
			if a := w.byID[winner.Attempt]; a.Description != known.Description || a.Attempt.Task.Step != known.Current {
				w.t.Fatalf("%s won under description %q, but the job has %q", winner.Attempt, a.Description, known.Description)
			}
		}
	}
}

// checkPrevious runs as a plan task begins. It is told the counters of the step before, unless its step is the first.
func (w *world) checkPrevious(a *attempt) {
	earlier := a.job.descriptions[a.Description][:a.Attempt.Task.Step]
	first := !slices.ContainsFunc(earlier, func(s step) bool { return !s.replaced })
	if first != (a.Previous == nil) || !first && a.Previous.Counters[spec.MapSpills] != int64(a.job.mapsRun()) {
		w.t.Fatalf("%s follows the steps %+v, and is given the totals %+v", a.Attempt, earlier, a.Previous)
	}
}

// checkSteps runs when a job has succeeded. It shows each round once, and nothing of the work that was discarded.
func (w *world) checkSteps(j *job, status spec.Status) {
	steps, restarts := j.steps*(1+j.rounds), 0
	if j.miscut != "" {
		restarts = 1
	}
	if len(status.Steps) != steps || slices.ContainsFunc(status.Steps, func(s spec.StepStatus) bool { return s.Restarts != restarts }) {
		w.t.Fatalf("%s shows the steps %+v, not %d that restarted %d times", j.id, status.Steps, steps, restarts)
	}
	if status.Maps.Total != steps*j.maps || status.Counters[spec.MapSpills] != int64(steps*j.mapsRun()) ||
		status.Counters[spec.ReduceInputGroups] != int64(steps*j.reducers) || strings.Contains(strings.Join(status.Warnings, ""), "misread") {
		w.t.Fatalf("%s counts discarded work: %+v, with the warnings %q", j.id, status.Totals, status.Warnings)
	}
}

func TestAMiscutCostsNoAttemptAndItsStepKeepsItsPlaceInTheStatus(t *testing.T) {
	for _, kind := range []spec.Kind{spec.KindMap, spec.KindReduce} {
		w := newWorld(t, 1, 3, 2)
		j := w.submit(&job{maps: 9, reducers: 2, rounds: 2, miscut: kind, tune: func(rules *spec.StepRules) { rules.MapAttempts, rules.ReduceAttempts = 1, 1 }})
		status := w.finish(j, spec.Succeeded)
		w.checkSteps(j, status)
		if failed := status.Counters[spec.NumFailedMaps] + status.Counters[spec.NumFailedReduces]; failed != 0 {
			t.Errorf("a miscut in a %s counts as %d failed attempts", kind, failed)
		}
		if last := w.launched[len(w.launched)-1].Attempt.Task.Step; status.TaskStep(2) != last {
			t.Errorf("the third step's tasks carry the number %d, but the status says %d", last, status.TaskStep(2))
		}
	}
}
