package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/children"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// profileVariable names a folder into which each worker writes a CPU profile, as worker-PID.pprof.
const profileVariable = "SHUFFLED_WORKER_PROFILES"

// IsWorker reports whether this process was started by Start, and so must call Serve.
func IsWorker() bool { return os.Getenv(workerVariable) != "" }

// server is a worker's end of the protocol.
type server struct {
	runner  *attempt.Runner
	reports sender[workerMessage]
	// marks is where each attempt's end mark is written: a duplicate of stdout, which the job's code cannot close or replace.
	marks       *os.File
	stopProfile func()
}

// Serve is a worker's main function: it runs the attempts that its node sends, and ends the process when the node
// is done with it or dies. A worker that only publishes and aborts needs no program.
func Serve(program task.Program) {
	s, err := newServer(program)
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot work:", err)
		os.Exit(2)
	}
	s.serve()
}

func (s *server) serve() {
	s.reports.send(workerMessage{Protocol: spec.Protocol})
	runs := make(chan func(), 1)
	go s.listen(os.NewFile(fromNodeFD, "orders"), runs)
	for run := range runs {
		run()
	}
}

func newServer(program task.Program) (*server, error) {
	if !IsWorker() {
		return nil, fmt.Errorf("only a node starts a worker, and it sets %s", workerVariable)
	}
	for _, descriptor := range []int{fromNodeFD, toNodeFD, positionFD} {
		syscall.CloseOnExec(descriptor)
	}
	position, err := task.MapPosition(positionFD)
	if err != nil {
		return nil, err
	}
	marks, err := syscall.Dup(syscall.Stdout)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(marks)
	// Otherwise a print after the node's death would end the worker before it has ended its commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	s := &server{reports: sender[workerMessage]{to: os.NewFile(toNodeFD, "reports")}, marks: os.NewFile(uintptr(marks), "marks")}
	s.runner = attempt.NewWorkerRunner(program, position, s.onCommand)
	if s.stopProfile, err = startProfile(os.Getenv(profileVariable)); err != nil {
		return nil, fmt.Errorf("%s: %w", profileVariable, err)
	}
	os.Unsetenv(workerVariable)
	os.Unsetenv(profileVariable)
	return s, nil
}

func startProfile(dir string) (stop func(), err error) {
	if dir == "" {
		return func() {}, nil
	}
	file, err := os.Create(filepath.Join(dir, fmt.Sprintf("worker-%d.pprof", os.Getpid())))
	if err != nil {
		return nil, err
	}
	return pprof.StopCPUProfile, pprof.StartCPUProfile(file)
}

// listen reads the node's messages. It never waits for an attempt, so it notices the node's death whatever the job's code
// is doing.
func (s *server) listen(fromNode io.Reader, runs chan<- func()) {
	var news attempt.SourceQueue
	for lines := bufio.NewReaderSize(fromNode, 32<<10); ; {
		var line nodeMessage
		if text, err := lines.ReadBytes('\n'); err != nil || json.Unmarshal(text, &line) != nil {
			s.exit()
		}
		var sources strings.Builder
		for sources.Grow(line.Sources); sources.Len() < line.Sources; {
			some, err := lines.Peek(min(lines.Size(), line.Sources-sources.Len()))
			if err != nil {
				s.exit()
			}
			sources.Write(some)
			_, _ = lines.Discard(len(some)) // These bytes are buffered.
		}
		if line.Run != nil {
			queue := make(attempt.SourceQueue, 1)
			news = queue
			runs <- func() { s.run(*line.Run, line.Mark, queue) }
		} else if news != nil {
			news.Add(shuffle.SourceList(sources.String()))
		}
	}
}

func (s *server) run(request attempt.Request, mark string, sources attempt.SourceQueue) {
	result, profile := s.runner.RunInWorker(context.Background(), request, attempt.Hooks{
		Log:      os.Stderr,
		Sources:  sources,
		Progress: func(progress spec.Progress) { s.reports.send(workerMessage{Progress: &progress}) },
		Complain: func(complaint spec.FetchFailure) { s.reports.send(workerMessage{FetchFailure: &complaint}) },
	})
	_, _ = s.marks.WriteString(mark) // fails only if the node has gone
	s.reports.send(workerMessage{Result: &result, Profile: profile, Unusable: !s.runner.Alive()})
	if !s.runner.Alive() {
		s.exit()
	}
	attempt.ReleaseHeap(request.Memory)
}

func (s *server) onCommand(group int, running bool) {
	if running {
		s.reports.send(workerMessage{Started: group})
	} else {
		s.reports.send(workerMessage{Ended: group})
	}
}

// exit ends every process that the job's code has started, and then the worker.
func (s *server) exit() {
	s.runner.KillCommands()
	s.stopProfile()
	children.KillGroup(os.Getpid())
	os.Exit(1)
}
