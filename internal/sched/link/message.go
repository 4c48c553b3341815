// Package link owns the messages between a node and the leader: the node sends reports, and the leader sends orders. Read message.go
// first, then tracker.go, which applies orders on the node. feed.go tells reducers of finished maps.
//
// Each message states all that its sender knows or wants, not a change, so any of them may be lost, late or duplicated. A Tracker is not
// safe for concurrent use.
package link

import (
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Heartbeat is how often each end sends a message, even if nothing has changed.
const Heartbeat = 500 * time.Millisecond

// Report lists every attempt that a node is running, and every result that the leader has not yet confirmed.
type Report struct {
	Node Node `json:"node"`
	// Serial rises with each report of one Node.Boot, so that the leader can ignore a late one.
	Serial uint64 `json:"serial"`
	// Acked identifies the last orders that the node has applied.
	Acked    Stamp     `json:"acked"`
	Attempts []Attempt `json:"attempts,omitempty"`
	// Crashed lists the attempts that were running when the node's previous process died. It is sent until a leader answers.
	Crashed []Crash `json:"crashed,omitempty"`
	// Cursors says, by job ID, how much the node has of the feed of the leader in Acked.
	Cursors map[string]Cursor `json:"cursors,omitempty"`
}

// Crash is an attempt that was running when its node died.
type Crash struct {
	Job string         `json:"job"`
	ID  spec.AttemptID `json:"id"`
}

// Node describes the sender of a report.
type Node struct {
	ID string `json:"id"`
	// Boot is an ID that is new each time the node's process starts.
	Boot     string `json:"boot"`
	Name     string `json:"name"`
	Addr     string `json:"addr"`
	Draining bool   `json:"draining,omitempty"`
	// SpareDisks is the number of scratch folders beyond the first.
	SpareDisks int `json:"spare_disks,omitempty"`
	spec.Resources
}

// Stamp gives orders a total order: by the leader's term, then by a serial number. Attempts are numbered from the same sequence.
type Stamp struct {
	Term   uint64 `json:"term"`
	Serial uint64 `json:"serial"`
}

// Covers reports whether the orders with this stamp were written after the attempt was launched, and so take it into account.
func (s Stamp) Covers(attempt spec.AttemptID) bool {
	return !s.before(Stamp{attempt.Term, attempt.Serial})
}

func (s Stamp) before(other Stamp) bool {
	return s.Term < other.Term || s.Term == other.Term && s.Serial < other.Serial
}

// Attempt is an attempt on a node: one that is running, or one that has finished and whose result the leader may still need.
type Attempt struct {
	Job   string         `json:"job"`
	ID    spec.AttemptID `json:"id"`
	Epoch int            `json:"epoch,omitempty"`
	// Unfetchable repeats Start.Unfetchable.
	Unfetchable *spec.AttemptID `json:"unfetchable,omitempty"`
	// Need is the assignment's, which decides how many slots the attempt takes.
	Need int64 `json:"need,omitempty"`
	// Stopping is set once the attempt has been told to stop. It occupies its slot until it has ended.
	Stopping bool          `json:"stopping,omitempty"`
	Progress spec.Progress `json:"progress"`
	// FetchFailures lists the map outputs that this reducer failed to fetch, and that no rerun has replaced yet. FetchFailed says that there
	// has ever been one.
	FetchFailures []spec.FetchFailure `json:"fetch_failures,omitempty"`
	FetchFailed   bool                `json:"fetch_failed,omitempty"`
	Result        *spec.Result        `json:"result,omitempty"`
}

// Orders lists every attempt that a node should have. The node stops or drops all others.
type Orders struct {
	Stamp Stamp `json:"stamp"`
	// Boot must equal Node.Boot, so that a restarted node ignores orders meant for its previous process.
	Boot string `json:"boot"`
	// Start holds the attempts that the node has not yet acknowledged. Keep holds all that it should run, including those.
	Start []Start          `json:"start,omitempty"`
	Keep  []spec.AttemptID `json:"keep,omitempty"`
	// Received holds the finished attempts whose results the leader has, but the log does not yet. The node stops reporting them, but
	// keeps them in case the leader changes.
	Received []spec.AttemptID `json:"received,omitempty"`
	// Steps gives, by the ID of each running job, the first step whose scratch files are needed. The node may remove all other scratch
	// files.
	Steps map[string]int `json:"steps,omitempty"`
	// Feeds holds the part of a job's feed that the node lacks, for each job that has a reducer copying map output on the node.
	Feeds map[string]Tail `json:"feeds,omitempty"`
	// ScratchFree is the free scratch space of all nodes together. It is set only for a node that runs a plan task.
	ScratchFree int64 `json:"scratch_free,omitempty"`
	// Drained tells a draining node that it may shut down.
	Drained bool `json:"drained,omitempty"`
}

// Start is an attempt to start. Epoch is its step's epoch at the launch: see state.Step.
type Start struct {
	spec.Assignment
	Epoch int `json:"epoch,omitempty"`
	// Unfetchable is set for the rerun of a map whose winner's output a reducer could not fetch, and is that winner. The log does not
	// record such a loss, so this is how a new leader knows that the rerun is needed.
	Unfetchable *spec.AttemptID `json:"unfetchable,omitempty"`
}
