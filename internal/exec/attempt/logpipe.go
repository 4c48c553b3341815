package attempt

import (
	"bytes"
	"io"
	"strings"
	"sync"

	"github.com/shuffled/shuffled/internal/sys/printable"
)

// LogPipe passes what a worker prints to the log of its current attempt. The worker prints a mark at the end of each
// attempt, which tells the pipe where that attempt's output ends.
type LogPipe struct {
	mu      sync.Mutex
	log     io.Writer // nil between attempts
	mark    []byte
	reached chan struct{}
	held    []byte // what may be the start of the mark, or what was printed between attempts
	tail    []byte
}

const (
	tailBytes = 64 << 10
	// A failure shows this much of the log.
	excerptLines = 20
	excerptBytes = 4 << 10
)

// Begin directs the pipe to a log. The channel is closed when the mark has come through.
func (p *LogPipe) Begin(log io.Writer, mark string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log, p.mark, p.reached, p.tail = log, []byte(mark), make(chan struct{}), p.tail[:0]
	p.pass(len(p.held))
	return p.reached
}

// End stops writing to the attempt's log, and returns the lines that best explain a failure.
func (p *LogPipe) End() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log != nil {
		p.pass(len(p.held))
		p.log = nil
	}
	return excerpt(string(p.tail))
}

func (p *LogPipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = append(p.held, data...)
	if p.log == nil {
		p.held = lastBytes(p.held, tailBytes)
		return len(data), nil
	}
	if at := bytes.Index(p.held, p.mark); at >= 0 {
		p.pass(at)
		p.held, p.log = p.held[len(p.mark):], nil
		close(p.reached)
		return len(data), nil
	}
	keep := min(len(p.held), len(p.mark)-1)
	for !bytes.HasSuffix(p.held, p.mark[:keep]) {
		keep--
	}
	p.pass(len(p.held) - keep)
	return len(data), nil
}

// pass moves the first n held bytes to the log. A log that fails must not fail the task.
func (p *LogPipe) pass(n int) {
	if n == 0 {
		return
	}
	_, _ = p.log.Write(p.held[:n])
	p.tail = append(p.tail, p.held[:n]...)
	if len(p.tail) > 2*tailBytes {
		p.tail = lastBytes(p.tail, tailBytes)
	}
	p.held = lastBytes(p.held, len(p.held)-n)
}

// lastBytes moves the last n bytes of a buffer to its front.
func lastBytes(buffer []byte, n int) []byte {
	return buffer[:copy(buffer, buffer[max(0, len(buffer)-n):])]
}

// excerpt returns the last lines of a log. The Go runtime gives its reason for a crash first, and then perhaps
// hundreds of lines of stacks, so there it returns the lines that start with the reason.
func excerpt(log string) string {
	log = "\n" + strings.TrimRight(log, "\n")
	if at := max(strings.LastIndex(log, "\npanic: "), strings.LastIndex(log, "\nfatal error: ")); at >= 0 {
		lines := strings.Split(log[at+1:], "\n")
		return printable.Clip(strings.Join(lines[:min(len(lines), excerptLines)], "\n"), excerptBytes)
	}
	lines := strings.Split(log[1:], "\n")
	text := strings.Join(lines[max(0, len(lines)-excerptLines):], "\n")
	return strings.ToValidUTF8(text[max(0, len(text)-excerptBytes):], "\uFFFD")
}
