package task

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

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
)

// attempt is one run of a task. One goroutine performs it and owns the result; another monitors it.
type attempt struct {
	*Context
	runner  *Runner
	request Request
	hooks   Hooks
	sources sourceFunc
	files   *stepInputs
	started time.Time
	// memoryLimit is the monitor's copy of Tuning.TaskMemory, since expanding a step replaces Tuning.
	memoryLimit spec.Size

	result  spec.Result
	profile spec.Profile

	// code is the step's, once it has been compiled.
	code atomic.Pointer[Step]
	// phaseProgress tells the progress of the current phase.
	phaseProgress atomic.Pointer[func() spec.Progress]
	// newPhase asks the monitor to report at once.
	newPhase chan struct{}
	// keepAliveSince is when work of our own began that gives no pulse, or nil.
	keepAliveSince atomic.Pointer[time.Time]
	// reserved is the memory that readers and codecs may take from the Go heap.
	reserved atomic.Int64
}

func newAttempt(ctx context.Context, runner *Runner, request Request, hooks Hooks) (*attempt, error) {
	job, tuning, err := request.load()
	if err != nil {
		return nil, err
	}
	step := request.Attempt.Task.Step
	a := &attempt{
		Context: &Context{
			Context: ctx, Job: job, Step: &job.Steps[step], Attempt: request.Attempt, Try: request.Try, Node: request.Node,
			Maps: request.Maps, Reducers: request.Reducers, Tuning: tuning, Params: paramsOf(job, step), Previous: request.Previous,
			Dir: request.workDir(), Log: hooks.Log, position: runner.position,
			searches: request.searches(tuning),
			groups: func(group int, running bool) {
				runner.commands.set(group, running)
				runner.onCommand(group, running)
			},
		},
		runner: runner, request: request, hooks: hooks, started: time.Now(), newPhase: make(chan struct{}, 1),
		result: spec.Result{Counters: spec.Counters{}}, memoryLimit: tuning.TaskMemory,
	}
	a.attempt = a
	return a, nil
}

func paramsOf(job *spec.Job, step int) map[string]string {
	params := map[string]string{}
	maps.Copy(params, job.Params)
	maps.Copy(params, job.Steps[step].Params)
	return params
}

func (a *attempt) execute() error {
	a.setEnv()
	if err := a.runner.connections.update(&a.request, a.Tuning); err != nil {
		return err
	}
	stores := a.runner.connections.stores
	a.files = newStepInputs(stores, a.Job, a.Attempt.Task.Step, a.request.Blobs)
	var work func(*Step) error
	switch kind := a.Attempt.Task.Kind; kind {
	case spec.KindPublish:
		defer a.keepAlive()()
		return commit.New(stores, a.Job).Publish(a, a.Attempt.Task.Step, a.request.Receipts)
	case spec.KindAbort:
		defer a.keepAlive()()
		return commit.New(stores, a.Job).Abort(a)
	case spec.KindPlan:
		work = a.plan
	case spec.KindSample:
		work = a.sample
	case spec.KindMap:
		work = a.runMap
	case spec.KindReduce:
		work = a.reduce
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
	a.code.Store(step)
	if a.request.Locate != nil {
		return a.request.Locate.Failure
	}
	err = work(step)
	if kind := a.Attempt.Task.Kind; errors.Is(err, format.ErrMiscut) && (kind == spec.KindMap || kind == spec.KindReduce) {
		return a.restartWithExactCuts(err)
	} else if err != nil {
		return err
	}
	return a.checkCounters()
}

// compile asks the program for the step's code.
func (a *attempt) compile() (*Step, error) {
	if a.runner.program == nil {
		return nil, fmt.Errorf("this worker has no program for a %s task", a.Attempt.Task.Kind)
	}
	return a.runner.program(a.Context)
}

// setEnv gives the job's variables to every kind of task. Some of them may say how to reach a store,
// and all of a job's tasks must agree on that.
func (a *attempt) setEnv() {
	a.Env = slices.Concat(publicEnviron(), []string{"PWD=" + a.Dir}, a.Job.Env, a.runner.commands.processTree.environment())
	if a.runner.home == "" {
		return
	}
	for _, entry := range a.Job.Env {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // the plan task refuses an entry that cannot be set
	}
}

func (a *attempt) enterWorkDir() error {
	defer a.keepAlive()()
	if err := a.request.makeWorkDir(a.Job.Files); err != nil || a.runner.home == "" {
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
		a.addUserCounters(&a.result)
	}
	maps.DeleteFunc(a.result.Counters, func(_ string, n int64) bool { return n == 0 })
	return a.result
}

// span records a phase from then until now.
func (a *attempt) span(phase spec.Phase, start time.Time) {
	a.profile.Spans = append(a.profile.Spans, spec.Span{Phase: phase, Start: start.Sub(a.started), End: time.Since(a.started)})
}
