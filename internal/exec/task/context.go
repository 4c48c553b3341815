package task

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/shuffle"
)

// Context tells a step's code about its attempt, and takes its counters, status and warnings. As a context.Context it is
// done when the attempt is cancelled. Its fields are read-only, and its methods are safe for concurrent use.
type Context struct {
	context.Context
	Job  *spec.Job
	Step *spec.Step
	// Attempt holds the step's position, and the task's kind and index.
	Attempt spec.AttemptID
	// Try counts the task's earlier attempts.
	Try  int
	Node string
	// Maps and Reducers are the step's numbers of tasks. Both are 0 while it is being planned.
	Maps, Reducers int
	Tuning         spec.Tuning
	// Previous holds, in a plan task, the counters of the step before this one. It is nil for the first step.
	Previous *spec.Totals
	// Params are the job's, overridden by the step's.
	Params map[string]string
	// Dir is the attempt's working folder, which holds the side files. In a worker it is the current folder too.
	// A plan task has the side files as well.
	Dir string
	// Env is the environment for commands: the process's own without SHUFFLED_*, then the job's.
	Env []string
	// Log is the attempt's log. In a worker it is os.Stderr, so a command can inherit it.
	Log io.Writer

	attempt   *State
	position  *Position
	searches  bool
	partition func(key []byte) int
	groups    func(group int, running bool)
	activity  atomic.Uint64

	askedIndex, askedIsFirst atomic.Bool

	mu       sync.Mutex
	status   string
	counters map[counterName]*Counter
	overflow bool // the program asked for a counter past the limit
	warnings []string
}

type counterName struct{ group, name string }

// Results and progress pass through the leader, so what a program puts in them is kept short.
const (
	maxCounterName = 256
	maxStatus      = 1024
	MaxWarning     = 512
	maxWarnings    = 3
)

// IsLastStep reports whether the step writes the job's output, rather than parts for a later step.
func (c *Context) IsLastStep() bool { return c.Attempt.Task.Step == len(c.Job.Steps)-1 }

// Counter returns the counter of that group and name; keep it rather than asking for each record.
// Asking for more than spec.MaxUserCounters fails the attempt.
func (c *Context) Counter(group, name string) *Counter {
	key := counterName{printable.Clip(group, maxCounterName), printable.Clip(name, maxCounterName)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if counter := c.counters[key]; counter != nil {
		return counter
	}
	counter := new(Counter)
	if len(c.counters) == spec.MaxUserCounters {
		c.overflow = true
		return counter
	}
	if c.counters == nil {
		c.counters = map[counterName]*Counter{}
	}
	c.counters[key] = counter
	return counter
}

// SetStatus shows a line of text beside the running attempt. That counts as progress.
func (c *Context) SetStatus(text string) {
	c.ReportProgress()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = printable.Clip(text, maxStatus)
}

// ReportProgress resets the task time-out. Reading and writing records do so by themselves.
func (c *Context) ReportProgress() { c.activity.Add(1) }

// Warn adds a line to the job's summary. Only an attempt's first few distinct warnings are kept.
func (c *Context) Warn(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if text = printable.Clip(text, MaxWarning); len(c.warnings) < maxWarnings && !slices.Contains(c.warnings, text) {
		c.warnings = append(c.warnings, text)
	}
}

// PartitionOf returns the reducer of a key. Call it only in a map that has reducers, from the goroutine that collects
// records.
func (c *Context) PartitionOf(key []byte) int {
	if c.partition == nil {
		return shuffle.HashPartition(key, c.Reducers)
	}
	return c.partition(key)
}

// Adopt registers the process group of a command that was just started. The group then counts towards the task's
// memory, and is killed if the worker or its node dies. Call release once the group has been ended.
func (c *Context) Adopt(group int) (release func()) {
	c.groups(group, true)
	return sync.OnceFunc(func() { c.groups(group, false) })
}

// Counter is one of a job's own counts. It is safe for concurrent use.
type Counter struct {
	n          atomic.Int64
	overflowed atomic.Bool
}

// Add adds to the counter. That counts as progress. A sum that does not fit in 64 bits fails the attempt.
func (c *Counter) Add(n int64) {
	if _, ok := spec.AddCounts(c.n.Add(n)-n, n); !ok {
		c.Overflow()
	}
}

// Overflow fails the attempt, for an amount that is too large to give to Add.
func (c *Counter) Overflow() { c.overflowed.Store(true) }

// Read calls use with the records of any split of the step's files. Call it from the attempt's own goroutine. If counted
// is set, the records add to the attempt's input counters, as a map's do.
func (c *Context) Read(split format.Split, counted bool, use func(*Input) error) error {
	in := c.attempt.Open(-1, MapInput{Split: split})
	defer in.Close()
	err := use(in)
	if !split.Lenient {
		err = in.CheckCuts(err)
	}
	if counted {
		in.AddCounters(&c.attempt.Result)
	}
	if err == nil {
		in.position.Enter("", 0)
	}
	return err
}

// Side returns some of the side splits that the step's Divide returned: at most n, from the one numbered first.
func (c *Context) Side(first, n int) ([]MapInput, error) { return c.attempt.ReadPlan(c.Maps+first, n) }

// ReadSide is Read for the splits that Side returns.
func (c *Context) ReadSide(first, n int, counted bool, use func(*Input) error) error {
	inputs, err := c.Side(first, n)
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = c.Read(inputs[i].Split, counted, use)
	}
	return err
}

// Count adds to one of the engine's own counters, from the attempt's own goroutine.
func (c *Context) Count(id string, n int64) { c.attempt.Result.Counters[id] += n }
