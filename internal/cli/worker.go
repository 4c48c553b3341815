package cli

import (
	"os"

	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/cli/hadoop"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/internal/spec"
)

// workerCommand is the argument with which a node starts this binary as a worker. It bypasses cobra, to keep the start of every job fast.
const workerCommand = "worker"

func workerArgv() ([]string, error) {
	executable, err := os.Executable()
	return []string{executable, workerCommand}, err
}

func runWorker() error {
	if !worker.IsWorker() {
		return refuse("nodes start their own workers: to add a machine to a cluster, use `shuffled start-node --join ADDR`")
	}
	worker.Serve(builtinProgram)
	return nil
}

// builtinProgram runs a step of any job that is built into this binary.
func builtinProgram(c *task.Context) (*task.Step, error) {
	name := c.Step.Program.Builtin
	switch name {
	case streamJob:
		return streamProgram(c)
	case hadoop.Builtin:
		return hadoop.Program()(c)
	}
	if program, ok := gojob.Program(name); ok {
		return program(c)
	}
	return nil, spec.Failf(spec.CauseRequest, "this node's shuffled has no built-in job %q: upgrade it", name)
}
