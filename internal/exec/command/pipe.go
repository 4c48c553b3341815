package command

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

const (
	pipeBytes  = 1 << 20
	batchBytes = 256 << 10
	// drainBytes is the most that is read from a pipe after the command has ended. It is more than a pipe holds, so it
	// is reached only if a child that left the process group keeps writing.
	drainBytes = 16 * pipeBytes
)

// inputPipe is our end of a command's standard input. If the command stops reading and then succeeds, as head does,
// further writes are discarded. So the task's input is always read, checked and counted to its end.
type inputPipe struct {
	ctx     context.Context
	pipe    *os.File
	exited  <-chan struct{}
	ignored bool
}

func (in *inputPipe) Write(data []byte) (int, error) {
	if !in.ignored {
		_, err := in.pipe.Write(data)
		if in.ignored = errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrDeadlineExceeded); in.ignored {
			<-in.exited
		} else if err != nil {
			return 0, err
		}
	}
	if err := context.Cause(in.ctx); err != nil {
		return 0, err
	}
	return len(data), nil
}

// outputPipe is our end of a command's stdout or stderr. Each read counts as progress. After the pipe's deadline it
// returns what the pipe still holds and then EOF, even if some process has the other end open.
type outputPipe struct {
	pipe     *os.File
	progress func()
	drained  int
}

func (out *outputPipe) Read(buffer []byte) (int, error) {
	n, err := out.pipe.Read(buffer)
	out.progress()
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := out.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	// The descriptor never blocks, so this read fails only on an empty pipe.
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) }); err != nil {
		return 0, err
	}
	if n <= 0 || out.drained > drainBytes {
		return 0, io.EOF
	}
	out.drained += n
	return n, nil
}

// pipes are a command's standard input, output and error, and perhaps a fourth for the exit statuses of its pipelines.
type pipes struct{ ours, theirs []*os.File }

// statuses is the index of that fourth pipe.
const statuses = 3

func openPipes(withStatuses bool) (*pipes, error) {
	count := statuses
	if withStatuses {
		count++
	}
	p := &pipes{ours: make([]*os.File, count), theirs: make([]*os.File, count)}
	for i := range p.ours {
		r, w, err := os.Pipe()
		if err != nil {
			p.close()
			return nil, err
		}
		if p.ours[i], p.theirs[i] = r, w; i == syscall.Stdin {
			p.ours[i], p.theirs[i] = w, r
		}
		if i < syscall.Stderr {
			enlarge(r)
		}
	}
	return p, nil
}

// expire sets a deadline that has passed on our ends of the pipes, so that no read or write blocks any more.
func (p *pipes) expire() {
	for _, pipe := range p.ours {
		_ = pipe.SetDeadline(time.Now()) // it fails only on a closed pipe
	}
}

func (p *pipes) closeTheirs() {
	for _, pipe := range p.theirs {
		pipe.Close()
	}
}

func (p *pipes) close() {
	p.closeTheirs()
	for _, pipe := range p.ours {
		pipe.Close()
	}
}
