package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Machine is the state machine that Raft drives: a State with a lock. Its log entries and snapshots are JSON.
type Machine struct {
	mu       sync.Mutex
	state    *State
	observer func(Batch)
}

// NewMachine returns a machine that has seen no entry.
func NewMachine() *Machine { return &Machine{state: New()} }

// Encode makes a log entry of a batch.
func Encode(batch Batch) ([]byte, error) { return json.Marshal(batch) }

// Apply applies a log entry. It returns nil, or the reason why a submitted job was refused.
func (m *Machine) Apply(entry []byte) []byte {
	var batch Batch
	if err := json.Unmarshal(entry, &batch); err != nil {
		return fmt.Appendf(nil, "reading an entry of the cluster's log: %v", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	refusal := m.state.Apply(batch)
	if m.observer != nil {
		m.observer(batch)
	}
	if refusal != nil {
		return []byte(refusal.Message)
	}
	return nil
}

// Snapshot returns the whole state.
func (m *Machine) Snapshot() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return json.Marshal(m.state)
}

// Restore replaces the state with a snapshot's. The old State, and its observer, get no further updates.
func (m *Machine) Restore(snapshot []byte) error {
	state := New()
	if err := json.Unmarshal(snapshot, state); err != nil {
		return fmt.Errorf("reading a snapshot of the cluster's jobs: %w", err)
	}
	for _, job := range state.Active {
		state.byID[job.ID] = job
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state, m.observer = state, nil
	return nil
}

// With calls f while no entry is being applied. It holds the lock, so f must be quick.
func (m *Machine) With(f func(*State)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f(m.state)
}

// RequiredBlobs yields the ID of each active job, with the blobs that the job needs in order to continue.
func (m *Machine) RequiredBlobs(yield func(string, []spec.Hash) bool) {
	var active []*Job
	m.With(func(s *State) { active = slices.Clone(s.Active) })
	for _, job := range active {
		var blobs []spec.Hash
		m.With(func(*State) { blobs = job.requiredBlobs() })
		if blobs != nil && !yield(job.ID, blobs) {
			return
		}
	}
}

// Observe calls start with the state. The function that it returns, if not nil, then sees every later batch
// just after it is applied, under the lock that With takes, until the next Observe.
func (m *Machine) Observe(start func(*State) func(Batch)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.observer = start(m.state)
}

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
