// Package standalone is a job's binary when no shuffled command is there to run it: its command line, and its runs
// in tests. Read main.go first. Commands may run concurrently, each with its own streams.
package standalone

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// Main does what the process was started for, and ends it: to work for a node, to describe the job, or to run it.
func Main(job recipe.Job) {
	var err error
	switch {
	case worker.IsWorker():
		worker.Serve(recipe.Program(job))
	case recipe.DescriptionRequested():
		err = recipe.WriteDescription(job)
	default:
		err = runCommandLine(job)
	}
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", filepath.Base(os.Args[0]), printable.Text(err.Error()))
	if failure, ok := errors.AsType[*spec.Failure](err); ok && failure.Cause == spec.CauseRequest {
		os.Exit(2)
	}
	os.Exit(1)
}

func runCommandLine(job recipe.Job) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	context.AfterFunc(ctx, release)                         // so that a second signal ends the process at once
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that `| head` leaves no scratch folder
	command := Command{
		Name: filepath.Base(os.Args[0]), Job: job, Worker: []string{executable},
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	// What the job's own code prints in this process, under explain and check, is not part of the result.
	os.Stdout = os.Stderr
	return command.Run(ctx, os.Args[1:])
}
