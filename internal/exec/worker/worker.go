// Package worker runs attempts in a child process, so that a job's code cannot crash or block its node. It owns both ends
// of the protocol (Worker in the node, Serve in the child), the task time-out and the out-of-memory guard. Read
// protocol.go first.
package worker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/children"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// Worker is a node's end of a worker process. It runs one attempt at a time.
// Alive and Close may be called at any time, from any goroutine.
type Worker struct {
	process  *exec.Cmd
	toWorker *os.File
	send     sender[nodeMessage]
	log      attempt.LogPipe
	// position is unmapped when the Worker is collected, since Close may come during Run.
	position *task.Position
	// reports is closed when the process has been waited for, and exit is set.
	reports chan workerMessage
	exit    error
	quit    chan struct{}
	exited  chan struct{}

	commands children.Groups
	unusable atomic.Bool
	close    sync.Once

	guard *oomGuard
	// stopped is the guard's reason, once it has killed the worker.
	stopped atomic.Pointer[spec.Failure]
}

// exitGrace is how long a dead worker's pipes may be held open by a process that left its group.
const exitGrace = time.Second

// Start starts argv as a worker, in a process group of its own.
func Start(argv []string) (*Worker, error) {
	w, err := startWorker(argv)
	if err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	return w, nil
}

func startWorker(argv []string) (*Worker, error) {
	shared, theirPosition, err := sharePosition()
	if err != nil {
		return nil, err
	}
	defer theirPosition.Close()
	w := &Worker{
		position: shared, reports: make(chan workerMessage), quit: make(chan struct{}), exited: make(chan struct{}),
		commands: children.Groups{Tree: children.NewTree()}, guard: processGuard(),
	}
	runtime.AddCleanup(w, (*task.Position).Unmap, shared)
	fromNode, toWorker, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer fromNode.Close()
	reports, toNode, err := os.Pipe()
	if err != nil {
		toWorker.Close()
		return nil, err
	}
	defer toNode.Close()

	w.toWorker, w.send.to = toWorker, toWorker
	w.process = exec.Command(argv[0], argv[1:]...)
	w.process.Env = append(children.PublicEnviron(), workerVariable+"=1", profileVariable+"="+os.Getenv(profileVariable),
		w.commands.Tree.Variable())
	w.process.ExtraFiles = []*os.File{fromNode, toNode, theirPosition}
	w.process.Stdout, w.process.Stderr = &w.log, &w.log
	w.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	w.process.WaitDelay = exitGrace
	if err := startProcess(w.process); err != nil {
		toWorker.Close()
		reports.Close()
		return nil, err
	}
	w.commands.Tree.MarkLimit(w.process.Process.Pid)
	go w.listen(reports)
	return w, nil
}

// startProcess retries while the binary is "text file busy". That happens when the node forked another process while it
// was writing the binary: that process holds the file open until it calls exec.
func startProcess(process *exec.Cmd) error {
	pristine := *process
	for delay := time.Millisecond; ; delay *= 2 {
		err := process.Start()
		if !errors.Is(err, syscall.ETXTBSY) || delay > time.Second {
			return err
		}
		time.Sleep(delay)
		*process = pristine
	}
}

// listen passes on the worker's reports until it has gone, and then ends whatever it left behind.
func (w *Worker) listen(from *os.File) {
	broken := w.decode(from)
	from.Close()
	w.kill()
	w.exit = w.process.Wait()
	if broken != nil {
		w.exit = broken
	}
	close(w.reports)
	close(w.exited)
}

func (w *Worker) decode(from io.Reader) error {
	for lines := json.NewDecoder(from); ; {
		var line workerMessage
		switch err := lines.Decode(&line); {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return nil
		case err != nil:
			return spec.Failf(spec.CauseTask, "the job's code wrote to descriptor %d, which belongs to the worker: %v", toNodeFD, err)
		case line.Protocol == spec.Protocol:
		case line.Protocol != 0:
			return spec.BinaryMismatch("the job's binary", line.Protocol, spec.Protocol)
		case line.Started != 0:
			w.commands.Set(line.Started, true)
		case line.Ended != 0:
			w.commands.Set(line.Ended, false)
		default:
			select {
			case w.reports <- line:
			case <-w.quit:
			}
		}
	}
}

// kill ends the worker and its commands. It does nothing once the worker has been waited for, since its process ID may
// have been reused.
func (w *Worker) kill() {
	w.unusable.Store(true)
	select {
	case <-w.exited:
	default:
		children.KillGroup(w.process.Process.Pid)
		w.commands.Kill()
	}
}

// Alive reports whether the worker may take another attempt of the same job and program.
func (w *Worker) Alive() bool { return !w.unusable.Load() }

// Close ends the worker and its commands, and waits for it.
func (w *Worker) Close() {
	w.close.Do(func() {
		w.unusable.Store(true)
		close(w.quit)
		w.toWorker.Close()
		select {
		case <-w.exited:
		case <-time.After(exitGrace):
			w.kill()
			w.awaitExit()
		}
	})
}

// awaitExit waits for a killed worker, but not for ever: one that is stuck in a dead file server cannot be killed.
func (w *Worker) awaitExit() {
	for limit := time.After(2 * exitGrace); ; {
		select {
		case _, open := <-w.reports:
			if !open {
				return
			}
		case <-limit:
			return
		}
	}
}

// Run runs one attempt. Cancelling ctx kills the worker and its commands. So does passing the step's task time-out
// or task memory. All that the worker printed during the attempt has reached the log when Run returns.
func (w *Worker) Run(ctx context.Context, request attempt.Request, hooks attempt.Hooks) (spec.Result, spec.Profile) {
	hooks = hooks.WithDefaults()
	_, tuning, err := request.Load()
	if err != nil {
		failure := attempt.FailureOf(err)
		request.LabelFailure(failure, "")
		return spec.Result{Failure: failure}, spec.Profile{}
	}
	mark := "\x00" + rand.Text()
	w.position.Enter("", 0)
	logged := w.log.Begin(hooks.Log, mark)

	// Messages are sent from a goroutine of their own, since a worker that hangs may never read them.
	feeding, stopFeeding := context.WithCancel(ctx)
	var feeder sync.WaitGroup
	feeder.Go(func() { w.sendMessages(feeding, nodeMessage{Run: &request, Mark: mark}, hooks.Sources) })
	defer runtime.KeepAlive(w)
	defer feeder.Wait()
	defer stopFeeding()
	defer w.guard.watch(w)()

	last, failure := w.relayReports(ctx, hooks, newWatchdog(request.Attempt.Task.Kind, tuning))
	if failure != nil {
		w.kill()
		w.toWorker.Close()
		w.awaitExit()
		_ = os.RemoveAll(request.WorkDir()) // at worst it goes with the job's folder
		last.Result = &spec.Result{Failure: w.locateInNewWorker(ctx, request, tuning, hooks, failure)}
	} else {
		w.awaitLog(last, logged)
	}
	request.LabelFailure(last.Result.Failure, w.log.End())
	return *last.Result, last.Profile
}

func (w *Worker) sendMessages(ctx context.Context, run nodeMessage, sources attempt.SourceQueue) {
	w.send.send(run)
	for {
		select {
		case news := <-sources:
			w.send.send(nodeMessage{Sources: len(news)})
			_, _ = w.toWorker.WriteString(string(news)) // As in send, the reading side notices an error too.
		case <-ctx.Done():
			return
		}
	}
}

// relayReports relays an attempt's reports, and returns the last of them or the reason to kill the worker.
func (w *Worker) relayReports(ctx context.Context, hooks attempt.Hooks, watch watchdog) (workerMessage, *spec.Failure) {
	ticks := time.NewTicker(watchInterval)
	defer ticks.Stop()
	for {
		select {
		case line, open := <-w.reports:
			switch {
			case !open:
				return workerMessage{}, w.exitFailure()
			case line.Result != nil:
				return line, nil
			case line.FetchFailure != nil:
				hooks.Complain(*line.FetchFailure)
			case line.Progress != nil:
				watch.note(*line.Progress)
				hooks.Progress(*line.Progress)
			}
		case <-ticks.C:
			if failure := watch.tick(); failure != nil {
				return workerMessage{}, failure
			}
		case <-ctx.Done():
			return workerMessage{}, spec.Failf(spec.CauseTask, "the attempt was stopped: %v", context.Cause(ctx))
		}
	}
}

// awaitLog waits until all that a finished attempt printed has reached its log.
func (w *Worker) awaitLog(last workerMessage, logged <-chan struct{}) {
	if last.Unusable {
		w.unusable.Store(true)
	}
	select {
	case <-logged:
	case <-w.exited:
	}
}

// exitFailure returns the failure for a worker that ended in the middle of an attempt.
func (w *Worker) exitFailure() *spec.Failure {
	if failure := w.stopped.Load(); failure != nil {
		return failure
	}
	if failure, ok := errors.AsType[*spec.Failure](w.exit); ok {
		return failure
	}
	state := w.process.ProcessState
	if state == nil {
		return spec.Failf(spec.CauseTask, "the worker was lost: %v", w.exit)
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGKILL {
		return spec.Failf(spec.CauseTask, "the job's process was killed (%v), perhaps by the system for lack of memory", state)
	}
	return spec.Failf(spec.CauseTask, "the job's process ended in the middle of its task (%v)", state)
}
