package agent

import (
	"context"
	"io"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/internal/spec"
)

// Workers says where a job's code runs. One of Command and Program is required.
type Workers struct {
	// Command starts a worker process. The name of the step's built-in job, if any, is added as a last argument.
	// A step that ships a binary runs in that instead.
	Command []string
	// Program runs in this process, where no time-out or memory limit can stop it. It is used if Command is nil.
	Program task.Program
	// Occupy lets Program's attempts change this process's current folder and environment. It needs a single slot.
	Occupy bool
	// Planner, if set, runs the plan tasks in this process, wherever the other tasks run.
	Planner task.Program
	// Search makes even a first attempt look for the line or the key that it fails on. It slows attempts that succeed.
	Search bool
	// Log, if set, gets the attempts' logs in place of the history. It must be safe for concurrent use.
	Log io.Writer
}

// runner runs one attempt at a time, in a process of its own or in this one.
type runner interface {
	Run(context.Context, attempt.Request, attempt.Hooks) (spec.Result, spec.Profile)
	Alive() bool
	Close()
}

func (w *Workers) usePlanner(kind spec.Kind) bool { return kind == spec.KindPlan && w.Planner != nil }

func (w *Workers) start(argv []string, kind spec.Kind) (runner, error) {
	switch {
	case w.usePlanner(kind):
		return attempt.NewRunner(w.Planner, false)
	case w.Command == nil:
		return attempt.NewRunner(w.Program, w.Occupy)
	}
	return worker.Start(argv)
}
