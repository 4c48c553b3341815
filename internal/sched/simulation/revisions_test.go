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
	// restored is set by a plan task that has found the step's result in the cache.
	restored bool
	// restarts counts the steps that this one has replaced.
	restarts int
}

// step returns the attempt's step, in the description that the attempt was given.
func (a *attempt) step() step { return a.job.descriptions[a.Description][a.Attempt.Task.Step] }

func (a *attempt) inLastStep() bool {
	return a.Attempt.Task.Step == len(a.job.descriptions[a.Description])-1
}

// revise adds to a result the revision that the attempt's step calls for, if any. A plan task that shares a hot key, or that has a cache,
// writes its decisions into its own step. Each attempt makes a description of its own, as it does a plan and key ranges, so that a task
// which is given a losing attempt's is found out. It would send a hot key's rows to other reducers than the other maps do.
func (w *world) revise(a *attempt, result *spec.Result) {
	j, at, own := a.job, a.Attempt.Task.Step, a.step()
	var steps []step
	restart := func(miscut spec.Kind) {
		steps = []step{{replaced: true}, {miscut: miscut, restarts: own.restarts + 1}}
		*result = spec.Result{Revision: &spec.Revision{Steps: []spec.StepRules{j.rules}}}
	}
	switch last := a.Attempt.Task.Index + 1; {
	case a.is(spec.KindPlan) && (own.rounds > 0 || j.hot || j.cache != nil):
		steps = []step{{miscut: own.miscut, restarts: own.restarts, restored: result.Plan.CachedMaps > 0}}
		if own.rounds > 0 {
			steps = append(steps, step{rounds: own.rounds - 1, miscut: own.miscut})
		}
		result.Revision = &spec.Revision{Steps: slices.Repeat([]spec.StepRules{j.rules}, len(steps))}
	case own.restored && a.is(spec.KindReduce) && w.chance(j.cache.unreadable):
		restart(own.miscut)
	case own.restored:
		return
	case a.is(own.miscut) && (a.is(spec.KindMap) && last == a.Maps || a.is(spec.KindReduce) && last == a.Reducers):
		restart("")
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

// checkRevisions runs after each win. The log's steps are those of its description, and each winner ran under that description, with the
// log's plan and key ranges.
func (w *world) checkRevisions(known *state.Job) {
	w.jobs[known.ID].described = known.Description
	steps := w.jobs[known.ID].descriptions[known.Description]
	sameMark := func(s step, progress state.Step) bool { return s.replaced == progress.Replaced }
	if len(steps) != len(known.Steps) || !slices.EqualFunc(steps, known.Progress, sameMark) || known.Step().Replaced {
		w.t.Fatalf("%s is at step %d of %+v, but its description has %+v", known.ID, known.Current, known.Progress, steps)
	}
	for _, winners := range []*state.Winners{known.Step().Maps, known.Step().Reduces} {
		for winner := range winners.All {
			if a := w.byID[winner.Attempt]; a.Description != known.Description || a.Attempt.Task.Step != known.Current {
				w.t.Fatalf("%s won under description %q, but the job has %q", winner.Attempt, a.Description, known.Description)
			} else if a.Plan != known.Step().Plan.Blob || a.Ranges != known.Step().Ranges {
				w.t.Fatalf("%s won with the plan %q and the ranges %q, which are not its step's", winner.Attempt, a.Plan, a.Ranges)
			}
		}
	}
}

// kept returns the steps that were not replaced.
func kept(steps []step) []step {
	return slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.replaced })
}

// checkPrevious runs as a plan task begins. It is told the counters of the step before, unless its step is the first.
func (w *world) checkPrevious(a *attempt) {
	earlier := kept(a.job.descriptions[a.Description][:a.Attempt.Task.Step])
	first := len(earlier) == 0
	if first != (a.Previous == nil) || !first && a.Previous.Counters[spec.MapSpills] != a.job.mapsRun(earlier[len(earlier)-1]) {
		w.t.Fatalf("%s follows the steps %+v, and is given the totals %+v", a.Attempt, earlier, a.Previous)
	}
}

// checkSteps runs when a job has succeeded. It shows each round once, and nothing of the work that was discarded.
func (w *world) checkSteps(j *job, status spec.Status) {
	steps, described := j.steps*(1+j.rounds), kept(j.descriptions[j.described])
	shows := func(shown spec.StepStatus, s step) bool {
		return shown.Restarts == s.restarts && (s.miscut == "" || s.restored)
	}
	if len(status.Steps) != steps || !slices.EqualFunc(status.Steps, described, shows) {
		w.t.Fatalf("%s shows the steps %+v, not the %d of %+v", j.id, status.Steps, steps, described)
	}
	var maps int64
	for _, s := range described {
		maps += j.mapsRun(s)
	}
	if status.Maps.Total != steps*j.maps || status.Counters[spec.MapSpills] != maps ||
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
