// Package state owns the cluster's replicated state: the facts in Raft's log, and the jobs that result from applying them. Read fact.go
// first, then state.go, which applies a fact. job.go tracks a job's steps and their winning attempts, and machine.go connects the state
// to the log.
//
// Applying a fact reads no clock and does no I/O, and a stale fact changes nothing, so every node reaches the same state. The JSON names
// are stored in data directories, and must not change. A State is not safe for concurrent use; a Machine is.
package state

import (
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Batch is one entry of the log.
type Batch struct {
	Time  time.Time `json:"time"`
	Facts []Fact    `json:"facts"`
}

// Fact is one event in the life of a job or the cluster. Exactly one field besides Job is set.
type Fact struct {
	Job string `json:"job,omitempty"`

	Accepted *Spec `json:"accepted,omitempty"`
	// Started is logged before the job's first attempt, so a job without it has nothing in storage to clean up.
	Started bool    `json:"started,omitempty"`
	Won     *Win    `json:"won,omitempty"`
	Counted *Counts `json:"tallied,omitempty"`
	Warned  string  `json:"warned,omitempty"`
	// Crashed is an attempt that was running when its node died. Failed attempts are counted only in the leader's memory, but crashes
	// are logged, because the node that dies may be the leader.
	Crashed *spec.AttemptID `json:"crashed,omitempty"`
	// Committed is the point after which a job cannot be cancelled. Only a failure to publish can still stop it.
	Committed bool  `json:"committed,omitempty"`
	Stopped   *Stop `json:"stopped,omitempty"`
	// Abandoned ends a job whose abort task has failed for good.
	Abandoned *spec.Failure `json:"abandoned,omitempty"`
	// Elected names a new leader. It is recorded in every running job.
	Elected string `json:"elected,omitempty"`
	// Upgraded is the protocol version of a leader that has found jobs of another version. It applies to every unfinished job.
	Upgraded int `json:"upgraded,omitempty"`
}

// Spec is the part of a job's description that scheduling needs. The whole description is the blob named by Description.
type Spec struct {
	// Protocol is the version under which the job runs.
	Protocol    int              `json:"protocol,omitempty"`
	Key         string           `json:"key,omitempty"`
	Fingerprint string           `json:"fingerprint,omitempty"`
	Name        string           `json:"name"`
	Output      string           `json:"output"`
	Description spec.Hash        `json:"description"`
	Blobs       []spec.Hash      `json:"blobs,omitempty"`
	Steps       []spec.StepRules `json:"steps"`
	// WithPaths and WithoutPaths hold the IDs of the nodes that did and did not see the client's local paths at submission. A node that
	// joined later, or did not answer, is in neither. Both are empty for a job without local paths.
	WithPaths    []string `json:"sighted,omitempty"`
	WithoutPaths []string `json:"blind,omitempty"`
}

// Win proposes a finished attempt as its task's winner: the one attempt whose output counts.
type Win struct {
	Attempt spec.AttemptID `json:"attempt"`
	Node    string         `json:"node"` // the node's ID
	// Replaces is set for a rerun of a map. It is the earlier winner, whose output was lost.
	Replaces *spec.AttemptID `json:"replaces,omitempty"`
	// Epoch is, for a reducer, the step's epoch when it started. It cannot win in a later epoch.
	Epoch  int         `json:"epoch,omitempty"`
	Result spec.Result `json:"result"`
}

// Counts adds the scheduler's own counters, such as launched and failed attempts, to a step.
type Counts struct {
	Step     int           `json:"step"`
	Counters spec.Counters `json:"counters"`
}

// Stop makes a job abort. Without a Failure it is a cancellation.
type Stop struct {
	Failure *spec.Failure `json:"failure,omitempty"`
}
