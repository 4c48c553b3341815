// Package link is the conversation between a node and the leader: reports one way, orders the other.
//
// Each message states all that its sender knows or wants, not a change, so any of them may be lost, late or doubled.
// A Ledger is the node's half of the rules. It is not safe for concurrent use.
package link

import (
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Heartbeat is how often each end speaks, with or without news.
const Heartbeat = 500 * time.Millisecond

// Report is everything that a node is doing, and the results that the leader has not taken.
type Report struct {
	Node Node `json:"node"`
	// Serial orders the reports of one boot.
	Serial uint64 `json:"serial"`
	// Obeyed is the last orders that the node has acted on.
	Acked    Stamp     `json:"acked"`
	Attempts []Attempt `json:"attempts,omitempty"`
	// Crashed holds what ran when the node's last boot ended without a word, until a leader has answered.
	Crashed []Crash `json:"crashed,omitempty"`
	// Cursors says, by job, how much of the obeyed leader's feed the node has.
	Cursors map[string]Cursor `json:"cursors,omitempty"`
}

// Crash is an attempt under which its node died.
type Crash struct {
	Job string         `json:"job"`
	ID  spec.AttemptID `json:"id"`
}

// Node is who reports.
type Node struct {
	ID string `json:"id"`
	// Boot is new each time that the node's process starts.
	Boot     string `json:"boot"`
	Name     string `json:"name"`
	Addr     string `json:"addr"`
	Draining bool   `json:"draining,omitempty"`
	// SpareDisks is the number of scratch folders beyond the first.
	SpareDisks int `json:"spare_disks,omitempty"`
	spec.Resources
}

// Stamp orders all orders: by the leader's term, then by a number from the sequence that also numbers its attempts.
type Stamp struct {
	Term   uint64 `json:"term"`
	Serial uint64 `json:"serial"`
}

// Covers reports whether orders with this stamp were written after the attempt was made.
func (s Stamp) Covers(attempt spec.AttemptID) bool {
	return !s.before(Stamp{attempt.Term, attempt.Serial})
}

func (s Stamp) before(other Stamp) bool {
	return s.Term < other.Term || s.Term == other.Term && s.Serial < other.Serial
}

// Attempt is an attempt that a node holds: running, or finished and not yet let go by the leader.
type Attempt struct {
	Job   string         `json:"job"`
	ID    spec.AttemptID `json:"id"`
	Epoch int            `json:"epoch,omitempty"`
	// Stopping is set once the attempt is no longer wanted. It holds its slot until it is gone.
	Stopping bool          `json:"stopping,omitempty"`
	Progress spec.Progress `json:"progress"`
	// Complaints are of the map outputs that have not been replaced yet. Complained stays set.
	Complaints []spec.Complaint `json:"complaints,omitempty"`
	Complained bool             `json:"complained,omitempty"`
	Result     *spec.Result     `json:"result,omitempty"`
}

// Orders is everything that the leader wants of a node.
type Orders struct {
	Stamp Stamp `json:"stamp"`
	// Boot is the life of the node for which the orders are meant.
	Boot string `json:"boot"`
	// Start holds the attempts that the node has not yet acknowledged. Keep holds all that it should run.
	Start []Start          `json:"start,omitempty"`
	Keep  []spec.AttemptID `json:"keep,omitempty"`
	// Taken holds the finished attempts whose results are on their way to the log. The node keeps them for the next leader.
	Received []spec.AttemptID `json:"received,omitempty"`
	// Steps gives, for each running job, the first step whose scratch files are needed. The node may remove all others.
	Steps map[string]int `json:"steps,omitempty"`
	// Feeds holds, for each job with a reducer that copies on the node, its feed from the node's cursor on.
	Feeds map[string]Tail `json:"feeds,omitempty"`
	// ScratchFree is the free scratch space of all nodes.
	ScratchFree int64 `json:"scratch_free,omitempty"`
	// Drained tells a draining node that nothing needs it any more.
	Drained bool `json:"drained,omitempty"`
}

// Start is an attempt to start.
type Start struct {
	spec.Assignment
	Epoch int `json:"epoch,omitempty"`
}
