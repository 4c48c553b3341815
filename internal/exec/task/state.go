package task

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// State is the side of an attempt that a step's code does not see. Packages attempt and plan use it to open the input,
// write the output and build the result. Its fields belong to the goroutine that runs the attempt.
type State struct {
	*Context
	Position *Position
	Stores   *store.Client
	// Files opens the step's input files.
	Files format.Store
	// Windows, if set, limits the memory of the decoders of all files that the attempt reads.
	Windows *codec.Budget
	// ReadPlan returns up to limit entries of the step's plan file, from the one numbered first.
	ReadPlan func(first, limit int) ([]MapInput, error)
	Result   spec.Result
	// Recorder and Secret are set if the job has a cache. See commit.Output.Recorder and Context.RandomKey.
	Recorder commit.Recorder
	Secret   func() [16]byte

	// keepAliveSince is when the current KeepAlive began, or nil.
	keepAliveSince atomic.Pointer[time.Time]
}

// keepAliveLimit is how long the framework's own work, such as listing or publishing, may go without progress,
// however short the time-out that a job sets for its code.
const keepAliveLimit = 10 * time.Minute

// NewState attaches c to a new attempt. The value of searches is what Context.Searches returns, and onCommand is told
// when the process group of a command starts and ends.
func NewState(c *Context, position *Position, searches bool, onCommand func(group int, running bool)) *State {
	a := &State{Context: c, Position: position, Result: spec.Result{Counters: spec.Counters{}}}
	c.attempt, c.position, c.searches, c.groups = a, position, searches, onCommand
	return a
}

// SetPartitioner sets the function behind Context.PartitionOf.
func (a *State) SetPartitioner(partition func(key []byte) int) { a.partition = partition }

// KeepAlive holds off the task time-out until done is called, for at most keepAliveLimit. It is for the framework's own
// work that reports no progress, such as listing or publishing.
func (a *State) KeepAlive() (done func()) {
	now := time.Now()
	before := a.keepAliveSince.Swap(&now)
	return func() { a.keepAliveSince.Store(before) }
}

// Open returns the Input for the plan's entry of that number, and moves the attempt's position to its start.
func (a *State) Open(number int, input MapInput) *Input {
	in := &Input{Split: input.Split, Rows: input.Rows, ctx: a.Context, position: a.Position}
	in.position.Enter("", input.Rows.Start)
	in.position.mapIndex, in.position.first, in.position.end = int64(number), 0, 0
	if len(in.Pieces) > 0 {
		in.position.Enter(in.Pieces[0].Path, in.Pieces[0].Start)
		in.reader = a.NewReader(a, in.Split)
	}
	return in
}

// NewReader returns a reader of a split, which skips as many bad records and files as the step allows.
func (a *State) NewReader(ctx context.Context, split format.Split) *format.Reader {
	reader := format.NewReader(ctx, a.Files, split, format.Tolerance{Records: a.Tuning.SkipRecords, Files: a.Tuning.SkipFiles})
	reader.LimitWindows(a.Windows)
	return reader
}

// AddUserCounters adds the job's own counters and warnings so far to the attempt's result.
func (a *State) AddUserCounters() {
	result := &a.Result
	a.mu.Lock()
	defer a.mu.Unlock()
	result.Warnings = append(result.Warnings, a.warnings...)
	if len(a.counters) > 0 {
		result.UserCounters = spec.UserCounters{}
	}
	for key, counter := range a.counters {
		if result.UserCounters[key.group] == nil {
			result.UserCounters[key.group] = spec.Counters{}
		}
		result.UserCounters[key.group][key.name] = counter.n.Load()
	}
}

// CheckCounters fails once the program has asked for too many counters, or one of them has overflowed.
func (a *State) CheckCounters() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.overflow {
		return spec.Failf(spec.CauseData, "the job passed the limit of %d user counters: "+
			"emit what you want counted as records instead", spec.MaxUserCounters)
	}
	for key, counter := range a.counters {
		if counter.overflowed.Load() {
			return spec.CounterOverflow(key.group, key.name)
		}
	}
	return nil
}

// StatusAndActivity returns the status, and a number that changes whenever the program reports anything.
func (a *State) StatusAndActivity() (status string, activity uint64) {
	if since := a.keepAliveSince.Load(); since != nil && time.Since(*since) < keepAliveLimit {
		a.ReportProgress()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	activity = a.activity.Load()
	for _, counter := range a.counters {
		activity += uint64(counter.n.Load())
	}
	return a.status, activity
}

// ParamsOf returns the job's parameters, overridden by the step's.
func ParamsOf(job *spec.Job, step int) map[string]string {
	params := map[string]string{}
	maps.Copy(params, job.Params)
	maps.Copy(params, job.Steps[step].Params)
	return params
}
