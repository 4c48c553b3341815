package progress

import (
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/shuffled/shuffled/internal/spec"
)

// onTerminal plays a job on a pseudo-terminal of 80 columns, and returns the bytes that came out of it.
func onTerminal(t *testing.T, play func(*Display)) string {
	t.Setenv("TERM", "xterm")
	reader, terminal, err := pty.Open()
	if err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	defer reader.Close()
	if err := pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 80}); err != nil {
		t.Fatal(err)
	}
	read := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(reader) // Linux ends it with EIO.
		read <- all
	}()
	d := New(terminal, false)
	play(d)
	d.Close()
	terminal.Close()
	return string(<-read)
}

// screen is what a terminal shows after it has obeyed the output.
func screen(output string) string {
	var rows []string
	output = regexp.MustCompile(`\x1b\[(\?7[hl]|\d+m)|\r`).ReplaceAllString(output, "")
	erase := regexp.MustCompile(`^\x1b\[(\d+)A\x1b\[J`)
	for row := range strings.Lines(output) {
		if m := erase.FindStringSubmatch(row); m != nil {
			n, _ := strconv.Atoi(m[1])
			rows, row = rows[:len(rows)-n], row[len(m[0]):]
		}
		rows = append(rows, row)
	}
	return strings.Join(rows, "")
}

func frames(d *Display, statuses ...spec.Status) {
	for _, status := range statuses {
		d.Update(status)
		d.show(time.Now())
	}
}

func TestBarsAreRedrawnInPlaceAndLeaveOnlyWarnings(t *testing.T) {
	t.Setenv("NO_COLOR", "")
	half := running(0.5)
	half.Name, half.Warnings, half.Waiting = "sort\x1b[2J\n", []string{"slow \x1b[31mdisk"}, "node n2"
	output := onTerminal(t, func(d *Display) { frames(d, running(0), running(0.1), half) })

	lastFrame := screen(output[:strings.LastIndex(output, wrapOn)])
	want := regexp.MustCompile(`^warning: slow \\x1b\[31mdisk
sort\\x1b\[2J\\n  j1
  map    █{14}░{14}  50%      5/10  \S+B/s, \S+ left
  copy   ░{28}   0%
  reduce ░{28}   0%       0/2
  waiting: node n2$`)
	if !want.MatchString(lastFrame) {
		t.Errorf("the last frame is:\n%s", lastFrame)
	}
	if got := screen(output); got != "warning: slow \\x1b[31mdisk\n" {
		t.Errorf("at the end the screen holds %q", got)
	}
	if !strings.Contains(output, "\x1b[36m") {
		t.Error("the bars have no colour")
	}
}

func TestNoColor(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	output := onTerminal(t, func(d *Display) { frames(d, running(0.5)) })
	if !strings.Contains(output, "█") || regexp.MustCompile(`\x1b\[\d+m`).MatchString(output) {
		t.Errorf("want bars without colour, got %q", output)
	}
}
