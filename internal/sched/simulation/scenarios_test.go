package simulation

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// attempts lists those of a job and kind that have begun, and that match.
func (w *world) attempts(j *job, kind spec.Kind, match ...func(*attempt) bool) []*attempt {
	return slices.DeleteFunc(slices.Clone(w.launched), func(a *attempt) bool {
		return a.job != j || !a.is(kind) || slices.ContainsFunc(match, func(m func(*attempt) bool) bool { return !m(a) })
	})
}

func on(n *node) func(*attempt) bool { return func(a *attempt) bool { return a.node == n } }
func live(a *attempt) bool           { return !a.ended }

func (w *world) untilMapsDone(j *job, n int) {
	w.t.Helper()
	w.until("maps are done", func() bool { return w.status(j.id).Maps.Done >= n })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("%q does not mention %q", text, want)
	}
}

func slow(kind spec.Kind, index int, d time.Duration) func(*attempt) time.Duration {
	return func(a *attempt) time.Duration {
		if a.is(kind) && a.Attempt.Task.Index == index && a.Try == 0 {
			return d
		}
		return time.Second
	}
}

func noSpeculation(rules *spec.StepRules) {
	rules.MapSpeculative, rules.ReduceSpeculative = false, false
}

func TestAnElectionRedoesNothing(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 9, reducers: 3})
	w.untilMapsDone(j, 3)
	w.pass(300 * time.Millisecond)
	w.elect(w.nodes[1])
	w.untilMapsDone(j, 9)
	w.pass(500 * time.Millisecond)
	w.elect(w.nodes[2])
	w.finish(j, spec.Succeeded)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 9)
	equal(t, "reducers", len(w.attempts(j, spec.KindReduce)), 3)
}

func TestAnElectionKeepsTheRerunOfALostMap(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	takes := func(a *attempt) time.Duration {
		return map[bool]time.Duration{true: time.Minute, false: time.Second}[a.is(spec.KindMap) && (a.Try > 0 || a.Attempt.Task.Index == 0)]
	}
	j := w.submit(&job{maps: 3, reducers: 1, takes: takes, tune: noSpeculation})
	w.untilMapsDone(j, 2)
	lost := w.attempts(j, spec.KindMap, on(w.nodes[2]))[0]
	w.crash(w.nodes[2])
	again := func(a *attempt) bool { return a.Attempt.Task == lost.Attempt.Task }
	w.until("the map runs again", func() bool { return len(w.attempts(j, spec.KindMap, again, live)) == 1 })
	w.elect(w.nodes[1])
	w.finish(j, spec.Succeeded)
	equal(t, "runs of the lost map", len(w.attempts(j, spec.KindMap, again)), 2)
}

func TestAnElectionKeepsTheRerunOfAMapWhoseNodeIsAlive(t *testing.T) {
	for _, nodes := range []int{1, 3} { // On one node the rerun takes the slot of the only reducer that knows of the loss.
		for holder := range nodes {
			w := newWorld(t, 1, nodes, 1)
			j := w.submit(&job{maps: nodes, reducers: 1, tune: noSpeculation})
			j.takes = func(a *attempt) time.Duration {
				return map[bool]time.Duration{true: time.Minute, false: time.Second}[a.is(spec.KindMap) && len(w.attempts(j, spec.KindMap)) >= nodes]
			}
			w.until("an output is there", func() bool { return len(w.nodes[holder].disk) > 0 })
			clear(w.nodes[holder].disk)
			w.until("the map runs again", func() bool { return len(w.attempts(j, spec.KindMap)) > nodes })
			for range 2 {
				w.pass(5 * time.Second)
				w.elect(w.nodes[0])
			}
			w.finish(j, spec.Succeeded)
			equal(t, "maps", len(w.attempts(j, spec.KindMap)), nodes+1)
		}
	}
}

func TestANewLeaderWaitsForTheSurvivorsReportsAndNoLonger(t *testing.T) {
	for _, silent := range []bool{false, true} {
		w := newWorld(t, 1, 5, 1)
		j := w.submit(&job{maps: 5, takes: slow(spec.KindMap, 0, time.Minute)})
		w.untilMapsDone(j, 4)
		dead := w.attempts(j, spec.KindMap, live)[0].node
		w.elect(dead)
		w.pass(time.Second)
		w.crash(dead)
		w.nodes[3].paused = silent
		elected := w.now
		w.elect(w.nodes[4])
		w.until("the lost map runs again", func() bool { return len(w.attempts(j, spec.KindMap)) == 6 })
		equal(t, "the wait", w.now.Sub(elected), map[bool]time.Duration{false: 3 * tickLength, true: 700*time.Millisecond + tickLength}[silent])
	}
}

func TestOnlyTheDeadLeadersMapsAreRedoneAndAtNoCost(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 12, reducers: 2, tune: func(rules *spec.StepRules) { rules.MapAttempts = 1 }})
	w.untilMapsDone(j, 6)
	w.pass(300 * time.Millisecond)
	w.crash(w.nodes[0])
	w.elect(w.nodes[1])
	w.finish(j, spec.Succeeded)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 12+len(w.attempts(j, spec.KindMap, on(w.nodes[0]))))
}

func TestARestartOfAllNodesKeepsTheFinishedMaps(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 12, reducers: 2})
	w.untilMapsDone(j, 6)
	w.pass(300 * time.Millisecond)
	for _, n := range w.nodes {
		w.crash(n)
	}
	w.boot(w.nodes[1])
	w.boot(w.nodes[2])
	w.elect(w.nodes[1])
	w.pass(3 * time.Second)
	w.boot(w.nodes[0])
	w.finish(j, spec.Succeeded)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 12+3)
}

func TestADeadNodesMapsStayDoneOnceEveryReducerHasCopied(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 6, reducers: 1, takes: slow(spec.KindReduce, 0, time.Minute)})
	w.untilMapsDone(j, 6)
	w.pass(2 * time.Second)
	w.crash(w.nodes[slices.IndexFunc(w.nodes[1:], func(n *node) bool { return len(n.running) == 0 })+1])
	w.finish(j, spec.Succeeded)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 6)
}

func TestAMapThatMustRerunTakesAWaitingReducersSlot(t *testing.T) {
	w := newWorld(t, 1, 1, 2)
	j := w.submit(&job{maps: 2, reducers: 4})
	w.untilMapsDone(j, 2)
	clear(w.nodes[0].disk)
	status := w.finish(j, spec.Succeeded)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 4)
	equal(t, "preempted reducers", status.Counters[spec.NumKilledReduces], 2)
}

func TestFinishedReducersRunAgainOnlyIfTheRerunMapDiffers(t *testing.T) {
	for random, firstReducerRuns := range map[bool]int{false: 1, true: 2} {
		w := newWorld(t, 1, 1, 1)
		j := w.submit(&job{maps: 2, reducers: 3, random: random})
		w.until("a reducer is done", func() bool { return w.status(j.id).Reduces.Done == 1 })
		clear(w.nodes[0].disk)
		w.finish(j, spec.Succeeded)
		firstReducer := func(a *attempt) bool { return a.Attempt.Task.Index == 0 }
		equal(t, "runs of the first reducer", len(w.attempts(j, spec.KindReduce, firstReducer)), firstReducerRuns)
	}
}

func TestAFailingTaskGetsItsAttemptsOnSeveralNodesAndEndsTheJobSoon(t *testing.T) {
	for _, attempts := range []int{1, 4, 7} {
		w := newWorld(t, 1, 3, 1)
		j := w.submit(&job{maps: 500, reducers: 1, tune: func(rules *spec.StepRules) { rules.MapAttempts = attempts }})
		firstMap := func(a *attempt) bool { return a.Attempt.Task == spec.TaskID{Kind: spec.KindMap} }
		j.fails = func(a *attempt) *spec.Failure {
			return map[bool]*spec.Failure{true: spec.Failf(spec.CauseTask, "broken")}[firstMap(a)]
		}
		status := w.finish(j, spec.Failed)
		mentions(t, status.Error, "task 0-map-00000-")
		equal(t, "attempts", len(w.attempts(j, spec.KindMap, firstMap)), attempts)
		equal(t, "aborted", j.aborted, true)
		equal(t, "ended early", len(w.attempts(j, spec.KindMap)) < 10*attempts, true)
		for _, n := range w.nodes {
			equal(t, "tried on "+n.id, attempts < 3 || len(w.attempts(j, spec.KindMap, firstMap, on(n))) > 0, true)
		}
	}
}

func TestBadDataIsNotRetried(t *testing.T) {
	w := newWorld(t, 1, 1, 1)
	j := w.submit(&job{maps: 1, fails: func(a *attempt) *spec.Failure {
		return map[bool]*spec.Failure{true: spec.Failf(spec.CauseData, "bad row")}[a.is(spec.KindMap)]
	}})
	mentions(t, w.finish(j, spec.Failed).Error, "bad row")
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 1)
}

func TestASickNodeIsBlacklistedForAWhile(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	sick := w.nodes[2]
	j := w.submit(&job{maps: 200, reducers: 1, fails: func(a *attempt) *spec.Failure {
		return map[bool]*spec.Failure{true: spec.Failf(spec.CauseTask, "no python here")}[a.node == sick]
	}})
	w.pass(50 * time.Second)
	before := len(w.attempts(j, spec.KindMap, on(sick)))
	equal(t, "few attempts on the sick node", before <= 6, true)
	mentions(t, w.finish(j, spec.Succeeded).Warnings[0], "node n2 is avoided")
	equal(t, "tried again later", len(w.attempts(j, spec.KindMap, on(sick))) > before, true)
}

func TestAFullDiskMovesWorkAtNoCostUnlessAllAreFull(t *testing.T) {
	for working, want := range map[string]spec.State{"n2": spec.Succeeded, "none": spec.Failed} {
		w := newWorld(t, 1, 3, 1)
		j := w.submit(&job{maps: 5, reducers: 1, tune: func(rules *spec.StepRules) { rules.MapAttempts = 1 }})
		j.fails = func(a *attempt) *spec.Failure {
			return map[bool]*spec.Failure{true: spec.Failf(spec.CauseDisk, "full")}[a.is(spec.KindMap) && a.node.id != working]
		}
		w.finish(j, want)
	}
}

func TestAStragglerGetsASecondAttemptAndTheFirstToFinishWins(t *testing.T) {
	for _, kind := range []spec.Kind{spec.KindMap, spec.KindReduce} {
		for _, tune := range []func(*spec.StepRules){nil, noSpeculation} {
			w := newWorld(t, 1, 3, 1)
			j := w.submit(&job{maps: 4, reducers: 2, takes: slow(kind, 1, 5*time.Minute), tune: tune})
			status := w.finish(j, spec.Succeeded)
			doubled := w.attempts(j, kind, func(a *attempt) bool { return a.Speculative })
			equal(t, "doubled", len(doubled) == 1, tune == nil)
			equal(t, "quick", status.Ended.Sub(status.Started) < time.Minute, tune == nil)
		}
	}
}

func TestJobsShareTheSlotsFairly(t *testing.T) {
	w := newWorld(t, 1, 3, 2)
	early := w.submit(&job{maps: 500})
	w.pass(3 * time.Second)
	equal(t, "slots of a job alone", len(w.attempts(early, spec.KindMap, live)), 6)
	late := w.submit(&job{maps: 500})
	w.pass(5 * time.Second)
	before := w.status(early.id).Maps.Done - w.status(late.id).Maps.Done
	w.pass(time.Minute)
	lead := w.status(early.id).Maps.Done - w.status(late.id).Maps.Done - before
	equal(t, "an even share", lead >= -3 && lead <= 3, true)
}

func TestANodeThatJoinsGetsWork(t *testing.T) {
	w := newWorld(t, 1, 1, 1)
	j := w.submit(&job{maps: 10, reducers: 1})
	w.untilMapsDone(j, 2)
	newcomer := w.join(1)
	w.finish(j, spec.Succeeded)
	equal(t, "maps of the newcomer", len(w.attempts(j, spec.KindMap, on(newcomer))) >= 3, true)
}

func TestTheFirstNodesToFinishTheirMapsDoNotTakeAllReducers(t *testing.T) {
	w := newWorld(t, 1, 4, 4)
	first := w.nodes[0]
	j := w.submit(&job{maps: 16, reducers: 4, takes: func(a *attempt) time.Duration {
		if a.node == first {
			return time.Second
		}
		return 2 * time.Second
	}})
	w.finish(j, spec.Succeeded)
	for _, n := range w.nodes {
		equal(t, "reducers on "+n.id, len(w.attempts(j, spec.KindReduce, on(n))), 1)
	}
}

func TestMapsGoToTheirInput(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 6, local: map[string][]int{"n0": {4, 5}, "n1": {2, 3}, "n2": {0, 1}}})
	equal(t, "local maps", w.finish(j, spec.Succeeded).Counters[spec.DataLocalMaps], 6)
	for _, a := range w.attempts(j, spec.KindMap) {
		equal(t, a.Attempt.String()+" ran by its input", slices.Contains(j.local[a.node.id], a.Attempt.Task.Index), true)
	}
}

func TestADrainedNodesMapOutputIsNotLost(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j, leaving := w.submit(&job{maps: 12, reducers: 4}), w.nodes[2]
	w.untilMapsDone(j, 3)
	leaving.tracker.Node.Draining = true
	w.until("the node is drained", func() bool { return leaving.drained })
	w.crash(leaving)
	w.finish(j, spec.Succeeded)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 12)
	equal(t, "reducers on the draining node", len(w.attempts(j, spec.KindReduce, on(leaving))), 0)
}

func TestCancelCountsOnlyBeforeTheCommit(t *testing.T) {
	for committed, want := range map[bool]spec.State{false: spec.Cancelled, true: spec.Succeeded} {
		w := newWorld(t, 1, 3, 1)
		j := w.submit(&job{maps: 2, reducers: 1, skips: true}) // Skipped records make the commit wait for a check of the limits, in a log entry of its own.
		w.until("the last part is staged", func() bool { return w.status(j.id).Reduces.Done == 1 && w.facts(j).Committed == committed })
		w.commit(state.Fact{Job: j.id, Stopped: &state.Stop{}})
		w.finish(j, want)
		equal(t, "published", j.published, committed)
	}
}

func TestACounterThatOverflowsAcrossTasksFailsTheJob(t *testing.T) {
	for counts, want := range map[int64]spec.State{1 << 61: spec.Succeeded, 1 << 62: spec.Failed, -1 << 62: spec.Failed} {
		w := newWorld(t, 1, 1, 1)
		status := w.finish(w.submit(&job{maps: 2, reducers: 1, counts: counts}), want)
		equal(t, "the count kept its sign", status.UserCounters["g"]["n"] > 0, counts > 0)
	}
}

func TestTheLastWinSharesItsLogEntryWithTheCommitUnlessItCouldExceedALimit(t *testing.T) {
	for _, reducers := range []int{0, 2} {
		for skips, want := range map[bool]spec.State{false: spec.Succeeded, true: spec.Failed} {
			w := newWorld(t, 1, 1, 1)
			j := w.submit(&job{maps: 2, reducers: reducers, skips: skips, tune: func(rules *spec.StepRules) { rules.SkipRecords = 1 + reducers }})
			w.until("the last part is staged", func() bool { return w.facts(j).Stage() == spec.KindPublish })
			equal(t, "committed at once", w.facts(j).Committed, !skips)
			w.finish(j, want)
		}
	}
}

func TestAFailedPublishIsFollowedByAnAbort(t *testing.T) {
	for _, cause := range []spec.Cause{spec.CauseData, spec.CauseTask} {
		w := newWorld(t, 1, 3, 1)
		j := w.submit(&job{maps: 2, reducers: 1, fails: func(a *attempt) *spec.Failure {
			return map[bool]*spec.Failure{true: spec.Failf(cause, "a folder is in the way")}[a.is(spec.KindPublish)]
		}})
		mentions(t, w.finish(j, spec.Failed).Error, "a folder is in the way")
		equal(t, "aborts", len(w.attempts(j, spec.KindAbort)), 1)
	}
}

func TestTheLeaderDiesDuringTheCommit(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 2, reducers: 1, takes: slow(spec.KindPublish, 0, 5*time.Second)})
	w.until("publishing has begun", func() bool { return len(w.attempts(j, spec.KindPublish)) == 1 })
	w.crash(w.nodes[0])
	w.elect(w.nodes[1])
	w.finish(j, spec.Succeeded)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 2)
	equal(t, "reducers", len(w.attempts(j, spec.KindReduce)), 1)
}

func TestStorageThatIsDownIsAwaitedForTheStatedTime(t *testing.T) {
	for outage, want := range map[time.Duration]spec.State{30 * time.Second: spec.Succeeded, time.Hour: spec.Failed} {
		w := newWorld(t, 1, 3, 1)
		back := w.now.Add(outage)
		j := w.submit(&job{maps: 2, fails: func(a *attempt) *spec.Failure {
			return map[bool]*spec.Failure{true: spec.Failf(spec.CauseUnavailable, "node b is down")}[!a.is(spec.KindPlan) && w.now.Before(back)]
		}})
		w.until("the job says what it waits for", func() bool {
			status, _ := w.leader().scheduler.Status(j.id)
			return strings.Contains(status.Waiting, "node b is down")
		})
		if status := w.finish(j, want); want == spec.Failed {
			mentions(t, status.Error, "node b is down (waited 1m0s")
		}
	}
}

func TestANodeThatCannotSeeThePathsGetsNoMoreOfTheJob(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	blind := w.nodes[1]
	j := w.submit(&job{maps: 20, reducers: 3, fails: func(a *attempt) *spec.Failure {
		return map[bool]*spec.Failure{true: spec.Failf(spec.CauseUnseen, "no staging folder")}[a.node == blind]
	}})
	mentions(t, w.finish(j, spec.Succeeded).Warnings[0], "node n1 gets no task")
	equal(t, "attempts there", len(w.attempts(j, spec.KindMap, on(blind)))+len(w.attempts(j, spec.KindReduce, on(blind))), 1)
}

func TestAJobWhosePathsNoNodeSeesSaysWhy(t *testing.T) {
	gone := func(a *attempt) *spec.Failure {
		return map[bool]*spec.Failure{true: spec.Failf(spec.CauseUnseen, "no staging folder")}[a.is(spec.KindMap)]
	}
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 20, reducers: 3, fails: gone})
	mentions(t, w.finish(j, spec.Failed).Error, "no staging folder")
	equal(t, "aborted", j.aborted, true)

	// The job waits for a dead node, since that one may see the paths.
	w.crash(w.nodes[2])
	j = w.submit(&job{maps: 20, reducers: 3, fails: gone})
	mentions(t, w.finish(j, spec.Failed).Error, "no staging folder")
	equal(t, "aborted", j.aborted, true)
}

func TestMapOutputThatIsAlwaysLostFailsTheJob(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 1, reducers: 1})
	w.until("the job ends", func() bool {
		for _, n := range w.nodes {
			clear(n.disk)
		}
		return w.facts(j) == nil
	})
	mentions(t, w.status(j.id).Error, "could not get this map's output")
}
