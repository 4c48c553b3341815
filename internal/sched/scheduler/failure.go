package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// A node is benched when this many tasks in a row failed on it and then succeeded elsewhere.
	benchStrikes = 3
	benchTime    = time.Minute

	// maxCrashes is how often nodes may die under one task. It is high, since a task that is merely long sees every fault.
	maxCrashes = 10

	stallPause = time.Second
	// abortWait bounds an abort's wait for storage, since the job may have failed for just that reason.
	abortWait = 15 * time.Second

	// Tasks that run none of the job's code have a fixed number of attempts, with a growing pause between them.
	choreAttempts = 6
	chorePause    = 100 * time.Millisecond
)

// failed decides what follows a failed attempt: another one, and where and when, or the job's end.
func (s *Scheduler) failed(a *attempt, reported *spec.Failure, complained bool) {
	j, trouble := a.job, a.task.troubled()
	failure := *reported
	failure.Attempt, failure.Node = a.id.String(), a.node.Name
	j.count(a.id.Task.Kind, spec.NumFailedMaps, spec.NumFailedReduces)
	if failure.Cause == spec.CauseUnavailable && complained {
		return // The reducer met a bad segment too late to wait for a new one. The map's losses bound this.
	}
	if failure.Cause != spec.CauseUnavailable {
		trouble.outage = outage{}
	}

	final := failure.Cause == spec.CauseRequest || failure.Cause == spec.CauseData
	switch {
	case failure.Cause == spec.CauseUnseen, final && s.doubts(j, a.node):
		s.blind(a, &failure)
	case failure.Cause == spec.CauseRequest:
		s.fail(j, reported)
	case final:
		s.fail(j, &failure)
	case a.speculative && len(a.task.live) > 1:
		a.task.straggling = false // The first attempt goes on, and is no worse for this.
		s.charge(a, &failure, true)
	case failure.Cause == spec.CauseUnavailable:
		s.stall(a, &failure)
	case failure.Cause == spec.CauseDisk:
		s.charge(a, &failure, s.anotherDisk(a))
	default:
		s.charge(a, &failure, false)
	}
}

// anotherDisk reports whether a task that a scratch disk has failed has yet to try this node's others, or to leave the node.
func (s *Scheduler) anotherDisk(a *attempt) bool {
	tried := 0
	for _, n := range a.task.trouble.failedOn {
		if n == a.node {
			tried++
		}
	}
	return tried < a.node.SpareDisks || tried == a.node.SpareDisks && len(s.nodes) > 1
}

// charge costs a task one of its attempts, unless the failure is excused.
func (s *Scheduler) charge(a *attempt, failure *spec.Failure, excused bool) {
	trouble, allowed := a.task.trouble, a.job.Rules().MapAttempts
	trouble.shun(a.node)
	trouble.failedOn = append(trouble.failedOn, a.node)
	if excused {
		return
	}
	trouble.failures++
	switch a.id.Task.Kind {
	case spec.KindReduce:
		allowed = a.job.Rules().ReduceAttempts
	case spec.KindPublish, spec.KindAbort:
		allowed, trouble.notBefore = choreAttempts, s.now.Add(chorePause<<(trouble.failures-1))
	}
	if trouble.failures >= allowed {
		s.fail(a.job, failure)
	}
}

// stall makes a task wait for storage that does not answer.
func (s *Scheduler) stall(a *attempt, failure *spec.Failure) {
	trouble, patience := a.task.trouble, a.job.Rules().StorageWait
	if a.job.Stop != nil {
		patience = min(patience, abortWait)
	}
	if trouble.outage.since.IsZero() || a.progress.Done > trouble.outage.reached {
		trouble.outage = outage{since: s.now, reached: a.progress.Done}
	}
	trouble.outage.how, trouble.notBefore = failure.Message, s.now.Add(stallPause)
	trouble.shun(a.node)
	if s.now.Sub(trouble.outage.since) >= patience {
		failure.Message += fmt.Sprintf(" (waited %s; -D storage.wait sets that)", patience)
		s.fail(a.job, failure)
	}
}

// blind keeps a job's tasks from a node that does not see its paths. When no node sees them, the job fails.
func (s *Scheduler) blind(a *attempt, failure *spec.Failure) {
	j := a.job
	j.blind[a.node.ID] = failure
	if !slices.ContainsFunc(s.nodes, func(n *node) bool { return j.blind[n.ID] == nil }) {
		s.failUnseen(j, failure)
		return
	}
	s.propose(j, state.Fact{Warned: fmt.Sprintf("node %s gets no task of this job: %s", a.node.Name, failure.Message)})
}

// failUnseen fails a job whose paths no node sees. They are more likely gone than hidden, so the nodes that saw them
// at first may try the abort.
func (s *Scheduler) failUnseen(j *job, failure *spec.Failure) {
	s.fail(j, failure)
	maps.DeleteFunc(j.blind, func(id string, _ *spec.Failure) bool { return !slices.Contains(j.Blind, id) })
}

// blame fails a job whose task seems to be what kills the nodes.
func (s *Scheduler) blame(j *job, id spec.AttemptID) {
	t := j.task(id.Task)
	if crashes := len(j.Step().Crashes[id.Task.String()]); t != nil && !j.done(t) && crashes >= maxCrashes {
		s.fail(j, spec.Failf(spec.CauseTask, "a node has died %d times while it ran task %s: look in the nodes' system logs for the cause, "+
			"and if memory ran out, set --task-memory", crashes, id.Task))
	}
}

// vindicate counts a task's success against the other nodes on which it failed.
func (s *Scheduler) vindicate(a *attempt) {
	a.node.strikes = 0
	if a.task.trouble == nil {
		return
	}
	for _, n := range a.task.trouble.failedOn {
		if n == a.node {
			continue
		}
		if n.strikes++; n.strikes >= benchStrikes {
			n.strikes, n.benchedUntil = 0, s.now.Add(benchTime)
			s.propose(a.job, state.Fact{Warned: fmt.Sprintf(
				"node %s is benched for %s: tasks keep failing there that succeed elsewhere", n.Name, benchTime)})
		}
	}
	a.task.trouble.failedOn, a.task.trouble.outage = nil, outage{}
}

// checkStranded fails a job that has waited too long while there are nodes, but none that can run it.
func (s *Scheduler) checkStranded(j *job) {
	if !slices.ContainsFunc(s.nodes, (*node).working) || slices.ContainsFunc(s.nodes, j.fits) {
		j.stranded = time.Time{}
		return
	}
	if j.stranded.IsZero() {
		j.stranded = s.now
	}
	if waited := s.now.Sub(j.stranded); waited >= j.Rules().StorageWait || j.Stop != nil && waited >= abortWait {
		failure := spec.Failf(spec.CauseTask, "no node is left that sees the job's paths and has a platform for its binary")
		if at := slices.IndexFunc(s.nodes, func(n *node) bool { return n.working() && j.blind[n.ID] != nil }); at >= 0 {
			failure.Message += ": " + j.blind[s.nodes[at].ID].Message
		}
		s.failUnseen(j, failure)
	}
}
