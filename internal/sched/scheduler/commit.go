package scheduler

import (
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// commitOrFail fails a job that has exceeded a limit, and otherwise proposes its commit once all tasks of its last step have won.
func (s *Scheduler) commitOrFail(j *job) {
	if j.outcomePending || j.Committed || j.Stop != nil {
		return
	}
	if failure := j.exceededLimit(); failure != nil {
		s.fail(j, failure)
	} else if j.stage == spec.KindPublish && j.OnLastStep() {
		s.propose(j, state.Fact{Committed: true})
		j.outcomePending = true
	}
}

// commitsWith reports whether the job can be committed in the same log entry that records this attempt's win, which saves a round trip.
// The attempt must be the job's last task. If it skipped records or has user counters, the answer is no, because the job's limits must
// first be checked with those included.
func (j *job) commitsWith(a *attempt, result spec.Result) bool {
	if j.outcomePending || !j.OnLastStep() || j.stage != spec.KindMap || j.attempts.len() > 1 || result.Revision != nil {
		return false
	}
	step := j.Step()
	last := step.Maps.Len()+step.Reduces.Len()+1 == step.Plan.Maps+step.Plan.Reducers && (a.task.group == j.reducers || step.Plan.Reducers == 0)
	limited := len(result.UserCounters) > 0 || result.Counters[spec.SkippedRecords]+result.Counters[spec.SkippedFiles] > 0
	return last && !limited && j.exceededLimit() == nil
}

// exceededLimit checks the limits on totals over all tasks, which no single task can check: skipped records and files, and user
// counters.
func (j *job) exceededLimit() *spec.Failure {
	sums, rules := j.Step().Sums, j.Rules()
	if n := sums.Value(spec.SkippedRecords); n > int64(rules.SkipRecords) {
		return spec.Failf(spec.CauseData, "%d bad records are more than the %d that --skip-bad-records allows", n, rules.SkipRecords)
	}
	if n := sums.Value(spec.SkippedFiles); n > int64(rules.SkipFiles) {
		return spec.Failf(spec.CauseData, "%d unreadable files are more than the %d that --skip-bad-files allows", n, rules.SkipFiles)
	}
	counters := 0
	for _, step := range j.Progress {
		counters += len(step.Sums)
	}
	if counters > spec.MaxUserCounters && j.UserCounters() > spec.MaxUserCounters {
		return spec.Failf(spec.CauseData, "the job has too many counters: the limit is %d", spec.MaxUserCounters)
	}
	return j.CounterOverflow()
}

// fail proposes that a job has failed. An abort task then cleans up its output; if it is the abort task that failed, the job ends at
// once. After a failure to publish, the abort task releases the claim on the output, or completes the publishing if the store already
// has the commit marker.
func (s *Scheduler) fail(j *job, failure *spec.Failure) {
	switch {
	case j.outcomePending:
	case j.stage == spec.KindAbort:
		s.propose(j, state.Fact{Abandoned: failure})
	default:
		s.propose(j, state.Fact{Stopped: &state.Stop{Failure: failure}})
	}
	j.outcomePending = true
}
