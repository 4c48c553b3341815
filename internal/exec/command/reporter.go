package command

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/task"
)

const reportBytes = 64 << 10

// readReports acts on the reporter lines of stderr, and copies the rest to the attempt's log.
// It goes on if the log fails: the command must never wait for it.
func (cmd Command) readReports(c *task.Context, stderr io.Reader) {
	log := bufio.NewWriter(c.Log)
	defer log.Flush()
	lines := bufio.NewReaderSize(flushing{cmd.withLF(stderr), log}, reportBytes)
	for atStart := true; ; {
		line, err := lines.ReadSlice('\n')
		whole := !errors.Is(err, bufio.ErrBufferFull)
		if !atStart || !whole || !cmd.report(c, line) {
			_, _ = log.Write(line)
		}
		if atStart = whole; whole && err != nil {
			return
		}
	}
}

// flushing writes out the log before each wait for more of it.
type flushing struct {
	r   io.Reader
	log *bufio.Writer
}

func (f flushing) Read(buffer []byte) (int, error) {
	_ = f.log.Flush()
	return f.r.Read(buffer)
}

// report acts on a line if it is a well-formed report, and says whether it was.
func (cmd Command) report(c *task.Context, line []byte) bool {
	line, ok := bytes.CutPrefix(line, []byte(cmd.ReporterPrefix))
	if !ok {
		return false
	}
	kind, text, ok := strings.Cut(string(line), ":")
	text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	if ok && kind == "status" {
		c.SetStatus(text)
		return true
	}
	if kind != "counter" {
		return false
	}
	err := cmd.count(c, strings.Split(strings.TrimRight(text, ","), ","))
	if err != nil && !cmd.LaxReports {
		c.Warn("a line that starts with " + cmd.ReporterPrefix + "counter: was not counted, and is in its task's log: " +
			"it must go on with GROUP,NAME,AMOUNT, with a whole number and no other comma")
	}
	return err == nil
}

// count acts on the fields of a counter line.
func (cmd Command) count(c *task.Context, fields []string) error {
	if len(fields) != 3 {
		return strconv.ErrSyntax
	}
	amount, err := strconv.ParseInt(fields[2], 10, 64)
	switch {
	case cmd.Uncounted:
	case err == nil:
		c.Counter(fields[0], fields[1]).Add(amount)
	case errors.Is(err, strconv.ErrRange) && !cmd.LaxReports:
		c.Counter(fields[0], fields[1]).Overflow()
	}
	return err
}
