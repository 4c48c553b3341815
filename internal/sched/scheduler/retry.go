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
	// A node is blacklisted for blacklistTime when this many tasks in a row have failed on it and then succeeded elsewhere.
	blacklistFaults = 3
	blacklistTime   = time.Minute

	// maxCrashes is how many times a node may die while running one task before the job fails. It is high because a task that is merely
	// long will see many unrelated crashes.
	maxCrashes = 10

	storageRetryDelay = time.Second
	// abortWait limits how long an abort task waits for storage, since an outage may be the very reason that the job failed.
	abortWait = 15 * time.Second

	// Publish and abort tasks get a fixed number of attempts, with a pause that doubles after each.
	publishAttempts = 6
	publishBackoff  = 100 * time.Millisecond
)

// failed decides what follows a failed attempt: another one, and where and when, or the job's end.
func (s *Scheduler) failed(a *attempt, reported *spec.Failure, fetchFailed bool) {
	j, retry := a.job, a.task.ensureRetry()
	failure := *reported
	failure.Attempt, failure.Node = a.id.String(), a.node.Name
	j.count(a.id.Task.Kind, spec.NumFailedMaps, spec.NumFailedReduces)
	if failure.Cause == spec.CauseUnavailable && fetchFailed {
		return // The reducer failed on a map's bad output, which is not its fault. maxFetchFailures limits these retries.
	}
	if failure.Cause != spec.CauseUnavailable {
		retry.outage = outage{}
	}

	final := failure.Cause == spec.CauseRequest || failure.Cause == spec.CauseData
	switch {
	case failure.Cause == spec.CauseUnseen, final && s.mayLackPaths(j, a.node):
		s.excludeNode(a, &failure)
	case failure.Cause == spec.CauseRequest:
		s.fail(j, reported)
	case final:
		s.fail(j, &failure)
	case a.speculative && len(a.task.live) > 1:
		a.task.straggling = false // A failed speculative attempt does not count against the task, whose first attempt goes on.
		s.countFailure(a, &failure, true)
	case failure.Cause == spec.CauseUnavailable:
		s.waitForStorage(a, &failure)
	case failure.Cause == spec.CauseDisk:
		s.countFailure(a, &failure, s.canTryAnotherDisk(a))
	default:
		s.countFailure(a, &failure, false)
	}
}

// canTryAnotherDisk reports whether a task that failed on a scratch disk has yet to try the node's other disks, or another node.
func (s *Scheduler) canTryAnotherDisk(a *attempt) bool {
	tried := 0
	for _, n := range a.task.retry.failedOn {
		if n == a.node {
			tried++
		}
	}
	return tried < a.node.SpareDisks || tried == a.node.SpareDisks && len(s.nodes) > 1
}

// countFailure makes the task avoid the node. Unless the failure is exempt, it uses up one of the task's attempts, and the last one
// fails the job.
func (s *Scheduler) countFailure(a *attempt, failure *spec.Failure, exempt bool) {
	retry, allowed := a.task.retry, a.job.Rules().MapAttempts
	retry.avoidNode(a.node)
	retry.failedOn = append(retry.failedOn, a.node)
	if exempt {
		return
	}
	retry.failures++
	switch a.id.Task.Kind {
	case spec.KindReduce:
		allowed = a.job.Rules().ReduceAttempts
	case spec.KindPublish, spec.KindAbort:
		allowed, retry.notBefore = publishAttempts, s.now.Add(publishBackoff<<(retry.failures-1))
	}
	if retry.failures >= allowed {
		s.fail(a.job, failure)
	}
}

// waitForStorage retries a task whose storage does not answer, without using up its attempts, until storage.wait has passed.
func (s *Scheduler) waitForStorage(a *attempt, failure *spec.Failure) {
	retry, limit := a.task.retry, a.job.Rules().StorageWait
	if a.job.Stop != nil {
		limit = min(limit, abortWait)
	}
	if retry.outage.since.IsZero() || a.progress.Done > retry.outage.reached {
		retry.outage = outage{since: s.now, reached: a.progress.Done}
	}
	retry.outage.how, retry.notBefore = failure.Message, s.now.Add(storageRetryDelay)
	retry.avoidNode(a.node)
	if s.now.Sub(retry.outage.since) >= limit {
		failure.Message += fmt.Sprintf(" (waited %s; -D storage.wait sets that)", limit)
		s.fail(a.job, failure)
	}
}

// excludeNode gives no more of a job's tasks to a node that does not see its paths. If no other node is left, the job fails.
func (s *Scheduler) excludeNode(a *attempt, failure *spec.Failure) {
	j := a.job
	j.withoutPaths[a.node.ID] = failure
	if !slices.ContainsFunc(s.nodes, func(n *node) bool { return j.withoutPaths[n.ID] == nil }) {
		s.failMissingPaths(j, failure)
		return
	}
	s.propose(j, state.Fact{Warned: fmt.Sprintf("node %s gets no task of this job: %s", a.node.Name, failure.Message)})
}

// failMissingPaths fails a job whose paths no node sees. The paths have most likely been removed, so the nodes that were excluded while
// the job ran may be used again, for its abort task.
func (s *Scheduler) failMissingPaths(j *job, failure *spec.Failure) {
	s.fail(j, failure)
	maps.DeleteFunc(j.withoutPaths, func(id string, _ *spec.Failure) bool { return !slices.Contains(j.WithoutPaths, id) })
}

// checkCrashLimit fails a job if nodes have died so often while running one task that the task is the likely cause.
func (s *Scheduler) checkCrashLimit(j *job, id spec.AttemptID) {
	t := j.task(id.Task)
	if crashes := len(j.Step().Crashes[id.Task.String()]); t != nil && !j.done(t) && crashes >= maxCrashes {
		s.fail(j, spec.Failf(spec.CauseTask, "a node has died %d times while it ran task %s: look in the nodes' system logs for the cause, "+
			"and if memory ran out, set --task-memory", crashes, id.Task))
	}
}

// blameOtherNodes is called when a task succeeds. It counts a fault against each other node on which the task failed, and blacklists a
// node that has too many.
func (s *Scheduler) blameOtherNodes(a *attempt) {
	a.node.faults = 0
	if a.task.retry == nil {
		return
	}
	for _, n := range a.task.retry.failedOn {
		if n == a.node {
			continue
		}
		if n.faults++; n.faults >= blacklistFaults {
			n.faults, n.blacklistedUntil = 0, s.now.Add(blacklistTime)
			s.propose(a.job, state.Fact{Warned: fmt.Sprintf(
				"node %s is avoided for %s: tasks keep failing there that succeed elsewhere", n.Name, blacklistTime)})
		}
	}
	a.task.retry.failedOn, a.task.retry.outage = nil, outage{}
}

// failIfUnschedulable fails a job that has waited too long while the cluster has working nodes, but none that can run it.
func (s *Scheduler) failIfUnschedulable(j *job) {
	if !slices.ContainsFunc(s.nodes, (*node).working) || slices.ContainsFunc(s.nodes, j.canRunOn) {
		j.unschedulableSince = time.Time{}
		return
	}
	if j.unschedulableSince.IsZero() {
		j.unschedulableSince = s.now
	}
	if waited := s.now.Sub(j.unschedulableSince); waited >= j.Rules().StorageWait || j.Stop != nil && waited >= abortWait {
		failure := spec.Failf(spec.CauseTask, "no node is left that sees the job's paths and has a platform for its binary")
		if at := slices.IndexFunc(s.nodes, func(n *node) bool { return n.working() && j.withoutPaths[n.ID] != nil }); at >= 0 {
			failure.Message += ": " + j.withoutPaths[s.nodes[at].ID].Message
		}
		s.failMissingPaths(j, failure)
	}
}
