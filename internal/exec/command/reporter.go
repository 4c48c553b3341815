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
// It keeps reading if the log cannot be written, or the command would block on a full pipe.
func (cmd Command) readReports(c *task.Context, stderr io.Reader) {
	log := bufio.NewWriter(c.Log)
	defer log.Flush()
	lines := bufio.NewReaderSize(logFlusher{cmd.normalizeLineEnds(stderr), log}, reportBytes)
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

// logFlusher flushes the log before each read of stderr, so that lines appear in the log while the command is quiet.
type logFlusher struct {
	r   io.Reader
	log *bufio.Writer
}

func (f logFlusher) Read(buffer []byte) (int, error) {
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
	if err != nil && !cmd.IgnoreBadCounters {
		c.Warn("a line that starts with " + cmd.ReporterPrefix + "counter: was not counted, and is in its task's log: " +
			"it must go on with GROUP,NAME,AMOUNT, with a whole number and no other comma")
	}
	return err == nil
}

func (cmd Command) count(c *task.Context, fields []string) error {
	if len(fields) != 3 {
		return strconv.ErrSyntax
	}
	amount, err := strconv.ParseInt(fields[2], 10, 64)
	switch {
	case cmd.IgnoreCounters:
	case err == nil:
		c.Counter(fields[0], fields[1]).Add(amount)
	case errors.Is(err, strconv.ErrRange) && !cmd.IgnoreBadCounters:
		c.Counter(fields[0], fields[1]).Overflow()
	}
	return err
}
