package attempt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/children"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/shuffle"
)

// Runner runs attempts in this process, one at a time, and keeps their buffers from one to the next.
// It is the inside of a worker. Used directly, it enforces neither the task time-out nor the task memory.
type Runner struct {
	program     task.Program
	position    *task.Position
	arena       *shuffle.Arena
	Scratch     shuffle.FS // for the shuffle's files; nil for the operating system's
	connections connections

	// home, if set, lets attempts change the process's current folder and environment, and is the folder to go back to.
	home string
	// inWorker says that the process is a worker.
	inWorker  bool
	commands  children.Groups
	onCommand func(group int, running bool)
	// ranCommands is set once a command has started. Close searches the system's processes only then.
	ranCommands atomic.Bool
	// unusable says that code of an earlier attempt may still be running, so its memory can be neither reused nor freed.
	unusable atomic.Bool
}

// NewRunner returns a runner of a program's attempts. If ownsProcess is set, each attempt changes the process's current
// folder and sets the job's environment variables, as in a worker.
func NewRunner(program task.Program, ownsProcess bool) (r *Runner, err error) {
	r = &Runner{program: program, onCommand: func(int, bool) { r.ranCommands.Store(true) }}
	r.commands.Tree = children.NewTree()
	if ownsProcess {
		if r.home, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	if r.position, err = task.MapPosition(-1); err != nil {
		return nil, err
	}
	return r, nil
}

// NewWorkerRunner returns the runner inside a worker process, which also enforces the task memory. The position is shared
// with the node, and onCommand tells the node when the process group of a command starts and ends.
func NewWorkerRunner(program task.Program, position *task.Position, onCommand func(group int, running bool)) *Runner {
	tuneGC(0)
	r := &Runner{program: program, position: position, home: "/", inWorker: true, onCommand: onCommand}
	r.commands.Tree = children.OwnTree()
	return r
}

// KillCommands ends every process that the job's code has started. It may be called while an attempt runs.
func (r *Runner) KillCommands() { r.commands.Kill() }

// Alive reports whether the runner may take another attempt of the same job.
func (r *Runner) Alive() bool { return !r.unusable.Load() }

// Close frees the runner's memory, and ends the children that its commands have left. No attempt may be running.
func (r *Runner) Close() {
	if r.ranCommands.Load() {
		r.commands.Kill()
	}
	r.connections.close()
	if r.unusable.Swap(true) {
		return
	}
	r.position.Unmap()
	r.freeArena()
}

// Run runs one attempt in this process. If the step's code has not returned a second after ctx is done, it is left
// running, and the runner is no longer Alive.
func (r *Runner) Run(ctx context.Context, request Request, hooks Hooks) (spec.Result, spec.Profile) {
	hooks = hooks.WithDefaults()
	var log LogPipe
	const mark = "\x00end of the attempt"
	log.Begin(hooks.Log, mark)
	hooks.Log = &log
	result, profile := r.RunInWorker(ctx, request, hooks)
	request.LabelFailure(result.Failure, log.End())
	return result, profile
}

// RunInWorker is Run for a worker process, whose node collects the log and labels the failure. All hooks but Sources must be set.
func (r *Runner) RunInWorker(ctx context.Context, request Request, hooks Hooks) (spec.Result, spec.Profile) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.position.Enter("", 0)
	if r.inWorker && request.Attempt.Task.Kind != spec.KindPlan {
		tuneGC(garbageAllowance(request.Memory))
	}
	a, err := newAttempt(ctx, r, request, hooks)
	if err != nil {
		return spec.Result{Failure: FailureOf(err)}, spec.Profile{}
	}

	done := make(chan error, 1)
	go func() {
		err := errors.New("the job's code ended its goroutine without returning")
		defer func() { done <- err }()
		defer a.recoverPanic(&err)
		err = a.execute()
	}()
	finished, err := a.monitor(done)
	if !finished {
		r.unusable.Store(true)
		r.commands.Kill()
	}
	a.leaveWorkDir()
	if short := a.shortage(err); short != nil {
		return spec.Result{Failure: spec.Failf(spec.CauseRequest, "%v", short), Need: short.Need}, spec.Profile{}
	} else if err != nil {
		return spec.Result{Failure: a.failed(err)}, spec.Profile{}
	}
	return a.succeeded(), a.profile
}

// arenaOf returns an arena of that size: the last attempt's if it fits, since its pages are already there.
func (r *Runner) arenaOf(size int64) (*shuffle.Arena, error) {
	if r.arena != nil && r.arena.Size() == size {
		return r.arena, nil
	}
	r.freeArena()
	var err error
	r.arena, err = shuffle.NewArena(size)
	return r.arena, err
}

func (r *Runner) freeArena() {
	if r.arena != nil {
		_ = r.arena.Close() // fails only for a wrong address
		r.arena = nil
	}
}

// connections are a runner's connections to stores and to other nodes, which it keeps from one attempt to the next.
type connections struct {
	stores    *store.Client
	transport http.RoundTripper // nil where there is no cluster
	options   store.Options
}

func (p *connections) update(request *Request, tuning spec.Tuning) error {
	if p.transport == nil && request.Credential != nil {
		var err error
		if p.transport, err = transport.JobRoundTripper(request.Credential); err != nil {
			return fmt.Errorf("reading the job's credential: %w", err)
		}
	}
	if p.stores != nil && maps.Equal(p.options.Peers, request.Peers) && p.options.S3InstanceRole == tuning.S3InstanceRole &&
		p.options.Files == tuning.Files {
		return nil
	}
	p.close()
	p.options = store.Options{
		Peers: request.Peers, Transport: p.transport, Self: request.Node, Shares: request.Shares, S3InstanceRole: tuning.S3InstanceRole,
		Files: tuning.Files,
	}
	p.stores = store.New(p.options)
	return nil
}

func (p *connections) close() {
	if p.stores != nil {
		_ = p.stores.Close() // any error in writing has been reported by the part that was written
	}
}
