package spec

import (
	"fmt"
	"strings"
	"time"
)

// State is where a job or a step stands.
type State string

// The states. The last three are final.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Lost is the final state of an attempt whose node died while it ran. No job or step has this state.
const Lost State = "lost"

// Ended reports whether the state is final.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled || s == Lost }

// Status is a job at one moment. Its totals are the sums of its steps'.
type Status struct {
	ID    string `json:"id"`
	Key   string `json:"key,omitempty"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Error is Failure as text.
	Error   string   `json:"error"`
	Failure *Failure `json:"failure,omitempty"`
	// Waiting says why the job makes no progress, if it is blocked.
	Waiting   string    `json:"waiting,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
	Output    string    `json:"output"`
	Submitted time.Time `json:"submitted"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	// Elections are the changes of leader that happened during the job.
	Elections []Election   `json:"elections,omitempty"`
	Steps     []StepStatus `json:"steps"`
	Totals
}

type StepStatus struct {
	Name       string `json:"name"`
	State      State  `json:"state"`
	InputBytes int64  `json:"input_bytes"`
	// Builtin names the built-in job that the step runs, such as sort or stream. A user's Go job has none.
	Builtin string `json:"builtin,omitempty"`
	// Restarts is how often the step's work was discarded and begun again. The rest describes its last run.
	Restarts int `json:"restarts,omitempty"`
	// Cached says that the step's whole result comes from the cache. CacheNote says how the step differs from its last run there.
	Cached    bool   `json:"cached,omitempty"`
	CacheNote string `json:"cache_note,omitempty"`
	// MapProgress, CopyProgress and ReduceProgress run from 0 to 1, and include running attempts.
	MapProgress    float64 `json:"map_progress"`
	CopyProgress   float64 `json:"copy_progress"`
	ReduceProgress float64 `json:"reduce_progress"`
	Totals
}

// Written is the number of records in the step's output.
func (s StepStatus) Written() int64 {
	if s.Reduces.Total == 0 {
		return s.Counters[MapOutputRecords]
	}
	return s.Counters[ReduceOutputRecords]
}

// Totals count tasks, and add up the counters of their winning attempts.
type Totals struct {
	Maps         Tasks        `json:"maps"`
	Reduces      Tasks        `json:"reduces"`
	Counters     Counters     `json:"counters"`
	UserCounters UserCounters `json:"user_counters"`
}

type Tasks struct {
	Total int `json:"total"`
	Done  int `json:"done"`
}

// Election is the moment at which a node began to lead.
type Election struct {
	Time   time.Time `json:"time"`
	Leader string    `json:"leader"`
}

// Cluster is the nodes, as the leader sees them.
type Cluster struct {
	ID    string `json:"id"`
	Nodes []Node `json:"nodes"`
	// Tolerates is the number of further voters that the cluster can lose and still work.
	Tolerates int `json:"tolerates"`
}

// Trouble says why the cluster does no work, or is "" if it has a leader.
// Only a leader knows the nodes' resources, so without one they are all zero.
func (c Cluster) Trouble() string {
	var voters int
	var dead []string
	for _, node := range c.Nodes {
		if node.Leader {
			return ""
		}
		if node.Voter {
			if voters++; node.State == Dead {
				dead = append(dead, node.Name)
			}
		}
	}
	if alive := voters - len(dead); len(dead) > 0 && alive <= voters/2 {
		return fmt.Sprintf("The cluster has no majority: the node that answered reaches %d of %d voters. Start %s again, and accepted jobs go on.",
			alive, voters, strings.Join(dead, " or "))
	}
	return "The cluster has no leader, and starts no task until it has elected one."
}

// NodeState is whether a node takes work.
type NodeState string

const (
	Alive    NodeState = "alive"
	Draining NodeState = "draining"
	Dead     NodeState = "dead"
)

// Node is one member of a Cluster.
type Node struct {
	Name   string    `json:"name"`
	Addr   string    `json:"addr"`
	State  NodeState `json:"state"`
	Leader bool      `json:"leader"`
	Voter  bool      `json:"voter"`
	// Running is the number of slots in use.
	Running int `json:"slots_busy"`
	Resources
}

// Resources is what a node offers.
type Resources struct {
	Platform    string   `json:"platform"` // such as linux/amd64
	Slots       int      `json:"slots"`
	Memory      int64    `json:"memory_bytes"`
	ScratchFree int64    `json:"scratch_free_bytes"`
	Shares      []string `json:"shares,omitempty"`
	// CollectDir is a share that every node has, where the result of a Python job's collect() waits for its client.
	CollectDir string `json:"collect_dir,omitempty"`
	// Pythons are the versions of Python, as MAJOR.MINOR, that were on the node's PATH when it started.
	Pythons []string `json:"pythons,omitempty"`
}
