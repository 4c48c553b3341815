package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Kind is what a task does.
type Kind string

// A step's tasks run in this order. Abort takes the place of the rest when a job fails or is cancelled.
const (
	KindPlan    Kind = "plan"
	KindSample  Kind = "sample"
	KindMap     Kind = "map"
	KindReduce  Kind = "reduce"
	KindPublish Kind = "publish"
	KindAbort   Kind = "abort"
)

// TaskID names a task within its job. Its text, such as 0-map-00012, is safe as a file name.
type TaskID struct {
	Step  int
	Kind  Kind
	Index int
}

func (t TaskID) String() string { return string(t.append(nil)) }

// append avoids package fmt for speed: each reducer formats the ID of every map several times.
func (t TaskID) append(text []byte) []byte {
	text = append(append(append(strconv.AppendInt(text, int64(t.Step), 10), '-'), t.Kind...), '-')
	for least := 10_000; least > max(1, t.Index); least /= 10 {
		text = append(text, '0')
	}
	return strconv.AppendInt(text, int64(t.Index), 10)
}

// AttemptID names one run of a task. The leader's term and a serial number within that term make it unique, so starting an attempt needs no
// entry in the Raft log. Its text, such as 0-map-00012-3.41, is safe as a file name.
type AttemptID struct {
	Task         TaskID
	Term, Serial uint64
}

func (a AttemptID) String() string { return string(a.append(make([]byte, 0, 48))) }

func (a AttemptID) append(text []byte) []byte {
	text = strconv.AppendUint(append(a.Task.append(text), '-'), a.Term, 10)
	return strconv.AppendUint(append(text, '.'), a.Serial, 10)
}

// MarshalText implements encoding.TextMarshaler.
func (a AttemptID) MarshalText() ([]byte, error) { return a.append(make([]byte, 0, 32)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *AttemptID) UnmarshalText(text []byte) error {
	rest, valid := string(text), true
	field := func(end string) (field string) {
		field, rest, _ = strings.Cut(rest, end)
		return field
	}
	number := func(digits string) uint64 {
		n, err := strconv.ParseUint(digits, 10, 63)
		valid = valid && err == nil
		return n
	}
	id := AttemptID{Task: TaskID{int(number(field("-"))), Kind(field("-")), int(number(field("-")))}, Term: number(field("."))}
	if id.Serial = number(rest); !valid || strings.ContainsFunc(string(id.Task.Kind), func(r rune) bool { return r < 'a' || r > 'z' }) {
		return fmt.Errorf("%q is not an attempt's ID", text)
	}
	*a = id
	return nil
}

// Assignment is the leader's order to run an attempt.
type Assignment struct {
	Job         string    `json:"job"`
	Description Hash      `json:"description"`
	Attempt     AttemptID `json:"attempt"`
	// Try counts the task's earlier attempts, as far as this leader knows them.
	Try         int  `json:"try,omitempty"`
	Speculative bool `json:"speculative,omitempty"`
	// Need is the most that an earlier attempt of this step and kind has given as its Result.Need. See Resources.Grant.
	Need int64 `json:"need,omitempty"`

	// The results of the step's plan and sample tasks.
	Plan     Hash `json:"plan,omitempty"`
	Ranges   Hash `json:"ranges,omitempty"`
	Maps     int  `json:"maps,omitempty"`
	Reducers int  `json:"reducers,omitempty"`
	// Previous holds, for a plan task, the totals of the step before its own.
	Previous *Totals `json:"previous,omitempty"`
	// Slots tells a plan task how many slots the working nodes have together.
	Slots int `json:"slots,omitempty"`
	// Receipts are the winners' staged parts, in task order, for publishing. A task without a part has one too.
	Receipts []string `json:"receipts,omitempty"`
	// Totals holds the step's counters and warnings, for a publish task that keeps the step in a cache.
	Totals *Result `json:"totals,omitempty"`
}

// Result is how an attempt ended. It holds the counters, and either a failure or the field that belongs to the task's kind.
type Result struct {
	Failure      *Failure     `json:"failure,omitempty"`
	Counters     Counters     `json:"counters,omitempty"`
	UserCounters UserCounters `json:"user_counters,omitempty"`
	// Warnings are a few short lines for the user, such as the first bad records that were skipped.
	Warnings []string `json:"warnings,omitempty"`

	Plan    Plan      `json:"plan,omitzero"`
	Ranges  Hash      `json:"ranges,omitempty"`
	Output  MapOutput `json:"output,omitzero"`
	Receipt string    `json:"receipt,omitempty"`
	// Need is set beside Failure if the attempt had too little memory for its buffers. It is how much it asks for.
	Need int64 `json:"need,omitempty"`
	// Cached says that a map or a reducer took its output from the cache, and ran none of the job's code.
	Cached bool `json:"cached,omitempty"`
	// Revision changes the job's steps.
	Revision *Revision `json:"revision,omitempty"`
}

// Blobs lists the blobs that the attempt has added to its job.
func (r *Result) Blobs() []Hash {
	blobs := []Hash{r.Plan.Blob, r.Ranges}
	if r.Revision != nil {
		blobs = append(blobs, r.Revision.Description)
	}
	return slices.DeleteFunc(blobs, func(blob Hash) bool { return blob == "" })
}

// Plan is what the scheduler needs of a step's plan. The splits are in the blob, which only workers read.
type Plan struct {
	Blob     Hash `json:"blob"`
	Maps     int  `json:"maps"`
	Reducers int  `json:"reducers"`
	// Sampled says that a sample task must find the partitions' ranges before the maps start.
	Sampled    bool  `json:"sampled,omitempty"`
	InputBytes int64 `json:"input_bytes"` // as stored
	// Local lists, by node name or host, the maps whose input lies there.
	Local map[string][]int `json:"local,omitempty"`
	// CacheNote says, if the job has a cache, how the step differs from its last run.
	CacheNote string `json:"cache_note,omitempty"`
	// CachedMaps is set if the cache has the step's whole result. It then takes the place of Maps, which is 0, and the reducers only
	// restore their parts.
	CachedMaps int `json:"cached_maps,omitempty"`
}

// MapOutput identifies what a map attempt left on its node.
type MapOutput struct {
	// IndexSum is the checksum of the output's index, which in turn holds each segment's checksum.
	IndexSum uint32 `json:"index_sum"`
	// Digest is a checksum of the uncompressed records. Two attempts with the same digest are interchangeable.
	Digest uint64 `json:"digest"`
}

// Source tells reducers where a map's output is. A later one for the same map replaces it.
type Source struct {
	Attempt  AttemptID
	IndexSum uint32
	// Node is the name of the node that has the output, and Addr its address.
	Node, Addr string
}

// FetchFailure reports that a reducer cannot fetch the output of a map attempt.
type FetchFailure struct {
	Attempt AttemptID `json:"attempt"`
	Reason  string    `json:"reason"`
}

// Progress is what a running attempt reports about itself.
type Progress struct {
	Phase Phase `json:"phase,omitempty"`
	// Done is the finished fraction of the attempt, from 0 to 1. For a reducer, the copy phase is the first half.
	Done float64 `json:"done"`
	// Copied is the bytes of map output that a reducer has so far.
	Copied int64 `json:"copied_bytes,omitempty"`
	// Activity changes whenever the attempt does any work, and while a reducer waits for maps. If it stops, the task times out.
	Activity uint64 `json:"pulse"`
	// File and Offset are the position in the input.
	File   string `json:"file,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// Status is the last thing that the job's own code reported.
	Status string `json:"status,omitempty"`
}

// TaskFilter picks attempts by a name as users write it: [STEP-]KIND[-INDEX[-TERM.SERIAL]], such as map or reduce-3.
type TaskFilter struct {
	step, index  int // -1 matches any
	kind, serial string
}

// taskSyntax is compiled on first use, so that it does not slow the start of every worker process.
var taskSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(\d{1,9})-)?(plan|sample|map|reduce|publish|abort)(?:-(\d{1,9})(?:-(\d+\.\d+))?)?$`)
})

// ParseTaskFilter returns false for a text that names no task.
func ParseTaskFilter(text string) (TaskFilter, bool) {
	number := func(digits string) int {
		if n, err := strconv.Atoi(digits); err == nil {
			return n
		}
		return -1
	}
	m := taskSyntax().FindStringSubmatch(text)
	if m == nil {
		return TaskFilter{}, false
	}
	return TaskFilter{step: number(m[1]), kind: m[2], index: number(m[3]), serial: m[4]}, true
}

func (f TaskFilter) Matches(id AttemptID) bool {
	return f.kind == string(id.Task.Kind) && (f.step < 0 || f.step == id.Task.Step) && (f.index < 0 || f.index == id.Task.Index) &&
		(f.serial == "" || f.serial == fmt.Sprintf("%d.%d", id.Term, id.Serial))
}
