package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Outdated reports whether an unfinished job was accepted under another protocol version, and awaits an Upgraded fact.
func (s *State) Outdated() bool {
	return slices.ContainsFunc(s.Active, func(job *Job) bool { return job.Protocol != spec.Protocol })
}

// upgrade moves the unfinished jobs to a new protocol version. That version may not be able to read their plans, map output and staged
// parts, so a running job starts again from its description. A job with a binary of its own fails, since the binary speaks the old
// protocol.
func (s *State) upgrade(protocol int, now time.Time) {
	for _, job := range slices.Clone(s.Active) {
		was := cmp.Or(job.Protocol, 1)
		job.Protocol = protocol
		switch {
		case was == protocol, job.Committed, job.Stop != nil:
			// Such a job only has to publish or abort, which needs none of its code.
		case slices.ContainsFunc(job.Steps, func(step spec.StepRules) bool { return len(step.Platforms) > 0 }):
			s.applyToJob(job, Fact{Stopped: &Stop{Failure: spec.BinaryMismatch("the job's binary", was, protocol)}}, now)
		case !job.Started.IsZero():
			if job.Original != nil {
				job.Description, job.Steps, job.Original = job.Original.Description, job.Original.Steps, nil
			}
			job.Restarting, job.Current, job.Progress = true, 0, make([]Step, len(job.Steps))
			job.Warnings = []string{fmt.Sprintf("the job started again from the beginning, since the cluster was upgraded from protocol %d to %d", was, protocol)}
		}
	}
}
