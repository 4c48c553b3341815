// Package attempt runs one attempt of a task in this process: it compiles the step, connects its Input to the shuffle and
// the shuffle to its Output, reports progress, and turns an error into a failure that names the record. Read attempt.go
// first, and then map.go and reduce.go. A Runner runs one attempt at a time.
package attempt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/children"
	"github.com/shuffled/shuffled/internal/exec/plan"
	"github.com/shuffled/shuffled/internal/exec/reuse"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/wake"
	"github.com/shuffled/shuffled/shuffle"
)

// attempt is one run of a task. One goroutine executes it and owns the result; another monitors it.
type attempt struct {
	*task.State
	runner  *Runner
	request Request
	hooks   Hooks
	started time.Time
	// memoryLimit is the monitor's copy of Tuning.TaskMemory, since expanding a step replaces Tuning.
	memoryLimit spec.Size

	profile spec.Profile
	cache   *reuse.Task // nil if the job has no cache

	// code holds the step's functions, once compile has built them.
	code atomic.Pointer[task.Step]
	// phaseProgress returns the progress of the current phase.
	phaseProgress atomic.Pointer[func() spec.Progress]
	// newPhase asks the monitor to report at once.
	newPhase wake.Signal
	// reserved is the memory that readers and codecs may take from the Go heap.
	reserved atomic.Int64
	// accounted is the memory that the attempt was expected to need: the smallest arena, its buffers and its codecs' windows. If a
	// file's window proves too large, the next attempt asks for this plus the excess.
	accounted int64
}

func newAttempt(ctx context.Context, runner *Runner, request Request, hooks Hooks) (*attempt, error) {
	job, tuning, err := request.Load()
	if err != nil {
		return nil, err
	}
	if request.Attempt.Task.Kind == spec.KindPlan {
		ctx = store.WithListRoom(ctx, request.Memory)
	}
	step := request.Attempt.Task.Step
	state := task.NewState(&task.Context{
		Context: ctx, Job: job, Step: &job.Steps[step], Attempt: request.Attempt, Try: request.Try, Node: request.Node,
		Maps: request.Maps, Reducers: request.Reducers, Tuning: tuning, Params: task.ParamsOf(job, step), Previous: request.Previous,
		Dir: request.WorkDir(), Log: hooks.Log,
	}, runner.position, request.searches(tuning), func(group int, running bool) {
		runner.commands.Set(group, running)
		runner.onCommand(group, running)
	})
	state.Windows = &codec.Budget{}
	state.ReadPlan = func(first, limit int) ([]task.MapInput, error) {
		return plan.Read(request.blob(request.Plan), first, limit)
	}
	return &attempt{
		State: state, runner: runner, request: request, hooks: hooks, started: time.Now(), newPhase: wake.NewSignal(),
		memoryLimit: tuning.TaskMemory,
	}, nil
}

func (a *attempt) execute() error {
	a.setEnv()
	if err := a.runner.connections.update(&a.request, a.Tuning); err != nil {
		return err
	}
	a.Stores = a.runner.connections.stores
	a.cache = reuse.NewTask(a.State, a.request.Assignment, a.request.Dir)
	planner := plan.New(a.State, plan.Options{
		Blobs: a.request.Blobs, WriteBlob: a.request.writeBlob, Compile: a.compile, ScratchFree: a.request.ScratchFree, Slots: a.request.Slots,
		SpillSize: shuffle.SpillSize(a.request.Memory - minReserve - garbageAllowance(a.request.Memory)),
	})
	var work func(*task.Step) error
	switch kind := a.Attempt.Task.Kind; kind {
	case spec.KindPublish:
		defer a.KeepAlive()()
		a.cache.Publish()
		output := commit.New(a.Stores, a.Job)
		output.OnProgress = a.ReportProgress
		return output.Publish(a, a.Attempt.Task.Step, a.request.Receipts)
	case spec.KindAbort:
		defer a.KeepAlive()()
		return commit.New(a.Stores, a.Job).Abort(a)
	case spec.KindPlan:
		if a.request.Need > 0 {
			a.runner.freeArena()
		}
		if _, err := a.reserve(need{windows: planWindows}, 0); err != nil {
			return err
		}
		work = planner.Plan
	case spec.KindSample:
		work = a.sample
	case spec.KindMap:
		work = a.runMap
	case spec.KindReduce:
		work = func(step *task.Step) error { return a.cache.Reduce(step, func() error { return a.reduce(step) }) }
	default:
		return spec.Failf(spec.CauseRequest, "the job's binary is too old to know %s tasks: build it again", kind)
	}
	if err := a.enterWorkDir(); err != nil {
		return err
	}
	step, err := a.compile()
	if err != nil {
		return err
	}
	if a.request.Locate != nil {
		return a.request.Locate.Failure
	}
	err = work(step)
	if kind := a.Attempt.Task.Kind; errors.Is(err, format.ErrMiscut) && (kind == spec.KindMap || kind == spec.KindReduce) {
		return planner.RestartWithExactCuts(err)
	} else if errors.Is(err, reuse.ErrUnreadable) && a.Err() == nil {
		return planner.RestartWithoutResult()
	} else if err != nil {
		return err
	}
	return a.CheckCounters()
}

// compile asks the program for the step's code.
func (a *attempt) compile() (*task.Step, error) {
	if a.runner.program == nil {
		return nil, fmt.Errorf("this worker has no program for a %s task", a.Attempt.Task.Kind)
	}
	step, err := a.runner.program(a.Context)
	if err == nil {
		a.code.Store(step)
	}
	return step, err
}

// setEnv gives the job's variables to every kind of task. Some of them may say how to reach a store,
// and all of a job's tasks must agree on that.
func (a *attempt) setEnv() {
	a.Env = slices.Concat(children.PublicEnviron(), []string{"PWD=" + a.Dir}, a.Job.Env, a.runner.commands.Tree.Environment())
	if a.runner.home == "" {
		return
	}
	for _, entry := range a.Job.Env {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // the plan task refuses an entry that cannot be set
	}
}

func (a *attempt) enterWorkDir() error {
	defer a.KeepAlive()()
	if err := a.request.makeWorkDir(a.Job.Files, a.cache.Lacks()); err != nil || a.runner.home == "" {
		return err
	}
	return scratchFailure(os.Chdir(a.Dir))
}

// leaveWorkDir ignores errors: at worst the folder goes with the job's.
func (a *attempt) leaveWorkDir() {
	if a.runner.home != "" {
		_ = os.Chdir(a.runner.home)
	}
	_ = os.RemoveAll(a.Dir)
}

func (a *attempt) succeeded() spec.Result {
	// A sample reads records that the maps will read again, so what it counts must not be added to theirs.
	if a.Attempt.Task.Kind != spec.KindSample {
		a.AddUserCounters()
	}
	maps.DeleteFunc(a.Result.Counters, func(_ string, n int64) bool { return n == 0 })
	return a.Result
}

// span adds a phase that ends now to the attempt's profile.
func (a *attempt) span(phase spec.Phase, start time.Time) {
	a.profile.Spans = append(a.profile.Spans, spec.Span{Phase: phase, Start: start.Sub(a.started), End: time.Since(a.started)})
}
