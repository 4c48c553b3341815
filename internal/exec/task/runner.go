package task

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// Runner runs attempts in this process, one at a time, and keeps their buffers from one to the next.
// It is the inside of a worker. Used directly, it enforces neither the task time-out nor the task memory.
type Runner struct {
	program     Program
	position    *position
	arena       *shuffle.Arena
	scratch     shuffle.FS // nil for the operating system's
	connections connections

	// home, if set, lets attempts change the process's current folder and environment, and is the folder to go back to.
	home string
	// inWorker says that the process is a worker.
	inWorker  bool
	commands  groupSet
	onCommand func(group int, running bool)
	// ranCommands saves a job without commands from searching the system's processes at its end.
	ranCommands atomic.Bool
	// unusable says that code of an earlier attempt may still be running, so its memory can be neither reused nor freed.
	unusable atomic.Bool
}

// NewRunner returns a runner of a program's attempts. If it may occupy the process, each attempt's working folder
// becomes the current one, and the job's variables are set, as in a worker.
func NewRunner(program Program, ownsProcess bool) (r *Runner, err error) {
	r = &Runner{program: program, onCommand: func(int, bool) { r.ranCommands.Store(true) }}
	r.commands.processTree = newProcessTree()
	if ownsProcess {
		if r.home, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	if r.position, err = mapPosition(-1); err != nil {
		return nil, err
	}
	return r, nil
}

// Alive reports whether the runner may take another attempt of the same job.
func (r *Runner) Alive() bool { return !r.unusable.Load() }

// Close frees the runner's memory, and ends the children that its commands have left. No attempt may be running.
func (r *Runner) Close() {
	if r.ranCommands.Load() {
		r.commands.kill()
	}
	r.connections.close()
	if r.unusable.Swap(true) {
		return
	}
	r.position.unmap()
	r.freeArena()
}

// Run is Worker.Run, in this process. A program that does not heed the end of ctx is soon left to itself.
func (r *Runner) Run(ctx context.Context, request Request, hooks Hooks) (spec.Result, spec.Profile) {
	hooks = hooks.withDefaults()
	var log logPipe
	const mark = "\x00end of the attempt"
	log.begin(hooks.Log, mark)
	hooks.Log = &log
	result, profile := r.run(ctx, request, hooks, func(ctx context.Context) ([]spec.Source, error) {
		select {
		case news, open := <-hooks.Sources:
			if open {
				return news, nil
			}
			<-ctx.Done()
		case <-ctx.Done():
		}
		return nil, context.Cause(ctx)
	})
	request.labelFailure(result.Failure, log.end())
	return result, profile
}

// sourceFunc waits for news of map outputs.
type sourceFunc func(context.Context) ([]spec.Source, error)

func (r *Runner) run(ctx context.Context, request Request, hooks Hooks, sources sourceFunc) (spec.Result, spec.Profile) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.position.enter("", 0)
	a, err := newAttempt(ctx, r, request, hooks)
	if err != nil {
		return spec.Result{Failure: failureOf(err)}, spec.Profile{}
	}
	a.sources = sources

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
		r.commands.kill()
	}
	a.leaveWorkDir()
	if err != nil {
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
