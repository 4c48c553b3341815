// Package command runs a user's program within a task, for the stream job and for Hadoop Streaming. It owns the process
// and its pipes, the conversion between records and lines, the counters that a program reports on stderr, and the search
// for the input that made it fail. Read command.go first, then records.go.
//
// Stdin, stdout and stderr are served concurrently, so no order of reading and writing can deadlock a program, and its
// process group is killed when it ends. A Command may be run by several goroutines at once.
package command

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/shuffled/shuffled/internal/exec/shell"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// quietWait is how long a command's children may keep its stdout open before the log says that they are waited for.
const quietWait = time.Second

// Command is a program, and the rules by which it is run.
type Command struct {
	// Name is how messages call the command, such as "mapper `cat`".
	Name string
	// Argv starts with the program's path.
	Argv []string
	// Script is set if Argv runs a shell script whose pipelines report the exit status of each stage.
	Script *shell.Script
	// Env is added to the task's environment.
	Env []string
	// Header is written to the command's standard input before anything else, also in each run of a search.
	Header []byte
	// ReporterPrefix starts the lines on stderr that report a counter or the status.
	ReporterPrefix string
	// IgnoreCounters drops the counters that the command reports.
	IgnoreCounters bool
	// IgnoreBadCounters treats a malformed counter line as an ordinary line of the log. Without it, the job gets a
	// warning, and an amount that does not fit in 64 bits fails the attempt.
	IgnoreBadCounters bool
	// CREndsLines makes CRLF and a lone CR end a line of stdout or stderr, as LF does.
	CREndsLines bool
	// IgnoreExitStatus counts the command as successful however it exits.
	IgnoreExitStatus bool
}

// ExitError says that a command, or a stage of one of its pipelines, exited with a status other than 0.
type ExitError struct {
	name   string
	stage  string
	Status int
}

func (e *ExitError) Error() string {
	if e.stage != "" {
		return fmt.Sprintf("`%s` failed with exit status %d in the %s", e.stage, e.Status, e.name)
	}
	return fmt.Sprintf("the %s failed with exit status %d", e.name, e.Status)
}

// With returns the command with more variables, each as NAME=VALUE.
func (cmd Command) With(variables ...string) Command {
	cmd.Env = slices.Concat(cmd.Env, variables)
	return cmd
}

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, batchBytes) }}

// Feeder writes a command's input.
type Feeder = func(stdin *bufio.Writer) error

// Collector takes a block of a command's output: whole lines that all end in LF, valid only during the call.
type Collector = func(block []byte) error

// Run starts the command and waits for its end. It calls feed, and meanwhile calls collect on another goroutine.
func (cmd Command) Run(c *task.Context, feed Feeder, collect Collector) error {
	pipes, err := openPipes(cmd.Script != nil && cmd.Script.Descriptor != 0)
	if err != nil {
		return fmt.Errorf("cannot start the %s: %w", cmd.Name, err)
	}
	defer pipes.close()
	process, err := cmd.start(c, pipes)
	if err != nil {
		return fmt.Errorf("cannot start the %s: %w", cmd.Name, err)
	}
	defer KillWithParent(process.Process.Pid)()
	defer c.Adopt(process.Process.Pid)()

	// The first failure in any goroutine cancels ctx. That kills the process group, which ends the other goroutines.
	ctx, fail := context.WithCancelCause(c)
	defer fail(nil)
	exited, collected := make(chan struct{}), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		defer close(exited)
		if err := cmd.exitError(process.Wait()); err != nil {
			fail(err)
		}
	})
	running.Go(func() {
		defer close(collected)
		if err := cmd.readOutput(&outputPipe{pipe: pipes.ours[syscall.Stdout], progress: c.ReportProgress}, collect); err != nil {
			fail(err)
		}
	})
	running.Go(func() { cmd.readReports(c, &outputPipe{pipe: pipes.ours[syscall.Stderr], progress: c.ReportProgress}) })
	var stageFailure error
	if len(pipes.ours) > statuses {
		running.Go(func() {
			if failed := cmd.Script.FirstFailure(&outputPipe{pipe: pipes.ours[statuses], progress: func() {}}); failed != nil {
				stageFailure = &ExitError{cmd.Name, failed.Stage, failed.Status}
				fail(stageFailure)
			}
		})
	}
	running.Go(func() {
		cmd.awaitEnd(ctx, c.Log, exited, collected)
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // the group may be gone
		pipes.expire()
	})
	feedAll := func(stdin *bufio.Writer) error {
		_, _ = stdin.Write(cmd.Header) // The next write returns the same error.
		return feed(stdin)
	}
	if err := writeInput(&inputPipe{ctx: ctx, pipe: pipes.ours[syscall.Stdin], exited: exited}, feedAll); err != nil {
		fail(err)
	} else {
		pipes.ours[syscall.Stdin].Close()
	}
	running.Wait()
	if _, ok := errors.AsType[*ExitError](context.Cause(ctx)); ok && stageFailure != nil {
		return stageFailure // The shell's own exit may be seen first, but does not name the stage.
	}
	return context.Cause(ctx)
}

func (cmd Command) start(c *task.Context, pipes *pipes) (*exec.Cmd, error) {
	defer pipes.closeTheirs()
	process := &exec.Cmd{
		Path: cmd.Argv[0], Args: cmd.Argv, Dir: c.Dir, Env: slices.Concat(c.Env, cmd.Env, []string{"PWD=" + c.Dir}),
		Stdin: pipes.theirs[syscall.Stdin], Stdout: pipes.theirs[syscall.Stdout], Stderr: pipes.theirs[syscall.Stderr],
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if len(pipes.theirs) > statuses {
		const firstExtra = 3
		process.ExtraFiles = append(make([]*os.File, cmd.Script.Descriptor-firstExtra), pipes.theirs[statuses])
	}
	return process, process.Start()
}

// awaitEnd returns once the process group may be killed: the command has exited and its stdout is closed, or ctx has ended.
// If a child of the command never closes stdout, the task's time-out ends the wait.
func (cmd Command) awaitEnd(ctx context.Context, log io.Writer, exited, collected <-chan struct{}) {
	select {
	case <-exited:
	case <-ctx.Done():
	}
	for overdue := time.After(quietWait); ; {
		select {
		case <-overdue:
			fmt.Fprintf(log, "shuffled: the %s has exited, and the task waits for the end of its output: "+
				"start a child that is not to be waited for with >/dev/null\n", cmd.Name)
		case <-collected:
			return
		case <-ctx.Done():
			return
		}
	}
}

// exitError turns the result of waiting for the process into the command's error, or nil if it counts as a success.
func (cmd Command) exitError(exit error) error {
	failed, ok := errors.AsType[*exec.ExitError](exit)
	switch {
	case !ok:
		return exit
	case cmd.IgnoreExitStatus, cmd.Script != nil && cmd.Script.LoneGrep && failed.ExitCode() == 1:
		return nil
	case failed.Exited():
		return &ExitError{name: cmd.Name, Status: failed.ExitCode()}
	}
	return fmt.Errorf("the %s was ended by a %w", cmd.Name, exit)
}

func writeInput(stdin io.Writer, feed Feeder) error {
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	w.Reset(stdin)
	if err := feed(w); err != nil {
		return err
	}
	return w.Flush()
}

// normalizeLineEnds turns CRLF and CR in the command's stdout or stderr into LF, if CREndsLines is set.
func (cmd Command) normalizeLineEnds(output io.Reader) io.Reader {
	if cmd.CREndsLines {
		return &crReader{r: output}
	}
	return output
}

func (cmd Command) readOutput(stdout io.Reader, collect Collector) error {
	err := readLines(cmd.normalizeLineEnds(stdout), collect)
	if errors.Is(err, errLongLine) {
		return spec.Failf(spec.CauseData, "the %s wrote a line that passes the limit of %s for one record",
			cmd.Name, spec.Size(spec.MaxRecordBytes))
	}
	return err
}

// VariableName replaces each character that may not be in the name of a shell variable with an underscore.
func VariableName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

// Variable returns a variable's value in an environment. If it is set several times, the last counts.
func Variable(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// SearchPath returns the folders in which a command with that environment looks for programs.
func SearchPath(env []string) []string {
	return filepath.SplitList(cmp.Or(Variable(env, "PATH"), "/usr/local/bin:/usr/bin:/bin"))
}
