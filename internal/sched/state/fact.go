// Package state is what the cluster agrees on: the facts in Raft's log, and the jobs that they add up to.
//
// Applying a fact reads no clock and does no I/O, and a fact that is stale changes nothing,
// so every node reaches the same state. A State is not safe for concurrent use; a Machine is.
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

// Fact is one thing that happened. Exactly one field beside Job is set.
type Fact struct {
	Job string `json:"job,omitempty"`

	Accepted *Spec `json:"accepted,omitempty"`
	// Started comes before the job's first attempt: a job without it has nothing in storage to undo.
	Started bool    `json:"started,omitempty"`
	Won     *Win    `json:"won,omitempty"`
	Counted *Counts `json:"tallied,omitempty"`
	Warned  string  `json:"warned,omitempty"`
	// Crashed is an attempt under which its node died. Unlike a failure it is in the log, since that node may be the leader.
	Crashed *spec.AttemptID `json:"crashed,omitempty"`
	// Committed is the point of no return, after which a job cannot be cancelled. Only a failure to publish stops it.
	Committed bool  `json:"committed,omitempty"`
	Stopped   *Stop `json:"stopped,omitempty"`
	// Abandoned ends a job whose abort task cannot be done.
	Abandoned *spec.Failure `json:"abandoned,omitempty"`
	// Elected names a new leader. It concerns every running job.
	Elected string `json:"elected,omitempty"`
	// Upgraded is the protocol version of a leader that has found jobs of another. It concerns every unfinished job.
	Upgraded int `json:"upgraded,omitempty"`
}

// Spec is as much of a job's description as scheduling needs. The whole is a blob.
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
	// Sighted and Blind hold the IDs of the nodes that do and do not see the client's paths. A node that
	// joined later, or did not answer, is in neither. A job without such paths has both empty.
	WithPaths    []string `json:"sighted,omitempty"`
	WithoutPaths []string `json:"blind,omitempty"`
}

// Win proposes an attempt as its task's winner.
type Win struct {
	Attempt spec.AttemptID `json:"attempt"`
	Node    string         `json:"node"` // its ID
	// Replaces is the map's earlier winner, whose output was lost.
	Replaces *spec.AttemptID `json:"replaces,omitempty"`
	// Epoch is the step's epoch when a reducer started.
	Epoch  int         `json:"epoch,omitempty"`
	Result spec.Result `json:"result"`
}

// Tally adds the scheduler's own counts, such as launched and failed attempts, to a step.
type Counts struct {
	Step     int           `json:"step"`
	Counters spec.Counters `json:"counters"`
}

// Stop turns a job towards aborting. Without a failure it is a cancellation.
type Stop struct {
	Failure *spec.Failure `json:"failure,omitempty"`
}
