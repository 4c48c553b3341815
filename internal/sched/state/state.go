package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// State is every job that the cluster remembers.
type State struct {
	// Active holds the queued and running jobs, in the order of their acceptance.
	Active []*Job `json:"active"`
	// Finished holds the final status of the most recent jobs, oldest first.
	Finished []spec.Status `json:"finished"`
	// Fingerprints holds, by job ID, the fingerprint of each active or finished job that has a key.
	Fingerprints map[string]string `json:"fingerprints,omitempty"`
	// Time is the time of the last batch, by its leader's clock.
	Time time.Time `json:"time"`

	byID map[string]*Job
}

// New returns the state of a cluster that has seen no job.
func New() *State { return &State{Fingerprints: map[string]string{}, byID: map[string]*Job{}} }

// Job returns an active job, or nil.
func (s *State) Job(id string) *Job { return s.byID[id] }

// Status finds an active or finished job by its ID or, failing that, its key.
func (s *State) Status(name string) (spec.Status, bool) {
	if job := s.byID[name]; job != nil {
		return job.Status(), true
	}
	if at := slices.IndexFunc(s.Finished, func(f spec.Status) bool { return f.ID == name }); at >= 0 {
		return s.Finished[at], true
	}
	return s.byKey(name)
}

// Refusal says why a new job that writes to output cannot be accepted now, or returns nil if it can.
func (s *State) Refusal(output string) *spec.Failure {
	if len(s.Active) >= spec.MaxQueuedJobs {
		return spec.Failf(spec.CauseRequest, "the queue is full: the limit is %d jobs; submit again when some have ended", spec.MaxQueuedJobs)
	}
	for _, job := range s.Active {
		if within(output, job.Output) || within(job.Output, output) {
			return spec.Failf(spec.CauseRequest, "output %s is taken: job %s is writing to %s; wait for it, cancel it or choose another folder",
				output, job.ID, job.Output)
		}
	}
	return nil
}

func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// Apply applies a batch. If the batch submits a job that is refused, it returns the reason.
func (s *State) Apply(batch Batch) (refusal *spec.Failure) {
	s.Time = batch.Time
	for _, fact := range batch.Facts {
		switch job := s.byID[fact.Job]; {
		case fact.Accepted != nil:
			refusal = s.accept(fact.Job, *fact.Accepted, batch.Time)
		case fact.Elected != "":
			s.elect(spec.Election{Time: batch.Time, Leader: fact.Elected})
		case fact.Upgraded != 0:
			s.upgrade(fact.Upgraded, batch.Time)
		case job != nil:
			s.applyToJob(job, fact, batch.Time)
		}
	}
	return refusal
}

func (s *State) accept(id string, outline Spec, now time.Time) *spec.Failure {
	if earlier, refusal := s.Repeated(id, outline.Key, outline.Fingerprint); earlier != "" || refusal != nil {
		return refusal
	}
	if refusal := s.Refusal(outline.Output); refusal != nil {
		return refusal
	}
	job := &Job{ID: id, Spec: outline, Submitted: now, Progress: make([]Step, len(outline.Steps))}
	s.Active = append(s.Active, job)
	s.byID[id] = job
	if outline.Fingerprint != "" {
		s.Fingerprints[id] = outline.Fingerprint
	}
	return nil
}

func (s *State) elect(election spec.Election) {
	const kept = 100
	for _, job := range s.Active {
		if !job.Started.IsZero() && len(job.Elections) < kept {
			job.Elections = append(job.Elections, election)
		}
	}
}

func (s *State) applyToJob(job *Job, fact Fact, now time.Time) {
	switch {
	case fact.Started && job.Started.IsZero():
		job.Started = now
	case fact.Counted != nil && !job.Progress[fact.Counted.Step].Replaced:
		job.Progress[fact.Counted.Step].Sums.add(fact.Counted.Counters, nil)
	case fact.Warned != "":
		job.warn(fact.Warned)
	case fact.Crashed != nil && fact.Crashed.Task.Step == job.Current:
		job.Step().crash(*fact.Crashed)
	case fact.Won != nil && job.CanWin(*fact.Won):
		job.win(*fact.Won)
		if fact.Won.Attempt.Task.Kind == spec.KindAbort && job.Stop != nil || job.Current == len(job.Steps) {
			s.end(job, now)
		}
	case fact.Committed && job.Stage() == spec.KindPublish && job.OnLastStep():
		job.Committed = true
	case fact.Stopped != nil && job.Stop == nil && (!job.Committed || fact.Stopped.Failure != nil):
		job.Stop = fact.Stopped
		if job.Started.IsZero() {
			s.end(job, now)
		}
	case fact.Abandoned != nil && job.Stop == nil && job.Restarting:
		job.Stop = &Stop{Failure: fact.Abandoned}
		s.end(job, now)
	case fact.Abandoned != nil && job.Stop != nil:
		job.Warnings = append(job.Warnings, fmt.Sprintf("the job's staging folder in %s could not be removed: %s", job.Output, fact.Abandoned.Message))
		s.end(job, now)
	case fact.Abandoned != nil && job.Committed: // Only in logs that earlier releases wrote.
		job.Stop = &Stop{Failure: fact.Abandoned}
		s.end(job, now)
	}
}

// end removes a job from Active, and keeps only its final status.
func (s *State) end(job *Job, now time.Time) {
	job.ended = now
	s.Active = slices.DeleteFunc(s.Active, func(other *Job) bool { return other == job })
	delete(s.byID, job.ID)
	s.Finished = append(s.Finished, job.Status())
	if len(s.Finished) > spec.MaxFinishedJobs {
		delete(s.Fingerprints, s.Finished[0].ID)
		s.Finished = slices.Delete(s.Finished, 0, 1)
	}
}
