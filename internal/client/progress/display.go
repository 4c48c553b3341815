// Package progress shows a job in the terminal: while it runs, and in a summary when it has ended. Start with display.go. A Display is safe
// for concurrent use.
package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

const (
	// frameEvery is also the delay of the first frame, so a tiny job shows none.
	frameEvery = 200 * time.Millisecond
	lineEvery  = 10 * time.Second
	// minReportedWait is how long a job must be blocked before a plain line says so. Every job has shorter waits.
	minReportedWait = time.Second
)

// Terminal controls. Wrapping is off during a frame, so that each of its lines takes one row.
const (
	wrapOff    = "\x1b[?7l"
	wrapOn     = "\x1b[?7h"
	eraseBelow = "\x1b[J"
	cursorUp   = "\x1b[%dA"
)

// Display shows a running job: as live bars on a terminal, and as a plain line now and then anywhere else.
type Display struct {
	out          io.Writer
	live, colour bool
	stop         chan struct{}
	ticking      sync.WaitGroup

	mu           sync.Mutex
	status       spec.Status
	warned       []string
	meters       rateMeters
	rows         int // of the frame on the screen
	lastLine     time.Time
	waitingSince time.Time
	saidWaiting  string
}

// New starts a display, which must be closed. A quiet one shows only warnings and notes.
func New(out io.Writer, quiet bool) *Display {
	d := &Display{out: out, stop: make(chan struct{}), lastLine: time.Now()}
	_, isTerminal := columns(out)
	d.live = isTerminal && os.Getenv("TERM") != "dumb"
	d.colour = d.live && os.Getenv("NO_COLOR") == ""
	if !quiet {
		d.ticking.Go(d.tick)
	}
	return d
}

func IsTerminal(w io.Writer) bool {
	_, ok := columns(w)
	return ok
}

func columns(w io.Writer) (n int, isTerminal bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return 0, false
	}
	return int(size.Col), true
}

// Update takes the job's newest status.
func (d *Display) Update(status spec.Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if status.Waiting != d.status.Waiting {
		d.waitingSince = time.Now()
	}
	d.status = status
	d.meters.observe(status, time.Now())
	for _, warning := range status.Warnings {
		if !slices.Contains(d.warned, warning) {
			d.warned = append(d.warned, warning)
			d.printLine("warning: " + warning)
		}
	}
}

// Note prints a line above the bars, which later frames do not erase.
func (d *Display) Note(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.printLine(text)
}

// Close takes the bars off the screen.
func (d *Display) Close() {
	close(d.stop)
	d.ticking.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.rows > 0 {
		fmt.Fprint(d.out, d.erase())
	}
}

func (d *Display) printLine(text string) { fmt.Fprintln(d.out, d.erase()+printable.Line(text)) }

func (d *Display) erase() string {
	rows := d.rows
	if d.rows = 0; rows == 0 {
		return ""
	}
	return "\r" + fmt.Sprintf(cursorUp, rows) + eraseBelow
}

func (d *Display) tick() {
	ticker := time.NewTicker(frameEvery)
	defer ticker.Stop()
	for {
		select {
		case <-d.stop:
			return
		case now := <-ticker.C:
			d.show(now)
		}
	}
}

func (d *Display) show(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.status.ID == "" || d.status.State.Ended():
	case d.live:
		width, _ := columns(d.out)
		rows := frame(d.status, &d.meters, now, width, d.colour)
		fmt.Fprint(d.out, d.erase()+wrapOff+strings.Join(rows, "\n")+wrapOn+"\n")
		d.rows = len(rows)
	case now.Sub(d.lastLine) >= lineEvery,
		d.status.Waiting != "" && d.status.Waiting != d.saidWaiting && now.Sub(d.waitingSince) >= minReportedWait:
		d.printLine(plainLine(d.status, &d.meters, now))
		d.lastLine, d.saidWaiting = now, d.status.Waiting
	}
}
