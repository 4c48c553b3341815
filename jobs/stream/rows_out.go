package stream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// process runs one process of a command, and gives its output to a collector.
type process = func(command.Collector) error

// result takes the output of the job's last command, of which a map may run several processes in turn. If that output is
// a table, result checks each row, and keeps the header apart, so that every part gets it once.
type result struct {
	out  *task.Output
	kind string
	// header is that of the first process to write one, and parser reads the rows below it.
	header  *csv.Header
	parser  *csv.Parser
	scanner *jsonl.Scanner
	batch   row.Batch

	// hasHeader says that the running process has written its header. Pending is its output since its last whole row.
	hasHeader bool
	pending   []byte
	// unfinished is the length that pending had when it was last found to hold no whole row.
	unfinished int
}

// outputKind returns the format of the last command's output. The suffix of an output file counts only if the mapper is
// given a table. Otherwise nothing says that the command's first line is a header.
func (a *attempt) outputKind() string {
	if write := a.c.Step.Write; !write.FromSuffix || a.MapperInput != "" {
		return cmp.Or(write.Kind, spec.Text)
	}
	return spec.Text
}

func (a *attempt) newResult(out *task.Output) *result {
	return &result{out: out, kind: a.outputKind(), scanner: jsonl.NewScanner(nil)}
}

// take runs a process, and writes its output. The process's own failure is reported before a fault in its output, since
// a command that dies leaves half a row.
func (r *result) take(c *task.Context, role string, run process) error {
	if r.kind == spec.Text {
		return run(r.out.WriteLines)
	}
	r.hasHeader, r.pending, r.unfinished = false, r.pending[:0], 0
	var fault error
	err := run(func(lines []byte) error {
		if fault == nil {
			fault = r.add(lines)
		}
		_, err := r.out.Write(nil) // The output remembers an error in writing.
		return err
	})
	if err == nil && fault == nil {
		fault = r.finish(c)
	}
	if err == nil && fault != nil {
		return spec.Failf(spec.CauseData, "the %s's output is not %s, which the job is to write: %v", role, r.kind, fault)
	}
	return err
}

// maxOpenHeader is how far a header may go on past a line break within quotes.
const maxOpenHeader = 64 << 10

func (r *result) add(lines []byte) error {
	if r.kind == spec.JSONL {
		return r.addObjects(lines)
	}
	for !r.hasHeader && len(lines) > 0 {
		end := bytes.IndexByte(lines, '\n') + 1
		r.pending, lines = append(r.pending, lines[:end]...), lines[end:]
		if err := r.takeHeader(false); err != nil {
			return err
		}
	}
	// Waiting for twice as much bounds how often a long row is parsed in vain.
	if r.pending = append(r.pending, lines...); !r.hasHeader || len(r.pending) < 2*r.unfinished {
		return nil
	}
	return r.takeRows(false)
}

func (r *result) finish(c *task.Context) error {
	if !r.hasHeader {
		return r.takeHeader(true)
	}
	err := r.takeRows(true)
	c.Count(spec.BlankRows, r.parser.Blank)
	r.parser.Blank = 0
	return err
}

func (r *result) addObjects(lines []byte) error {
	r.batch.Reset(0)
	for line := range bytes.Lines(lines) {
		line = bytes.TrimRight(line, "\r\n")
		if err := r.scanner.Add(&r.batch, line, 0); err != nil {
			return fmt.Errorf("%.200q: %w", line, err)
		}
	}
	r.writeBatch()
	return nil
}

// takeHeader takes the pending lines for the process's header, if they are a whole row.
func (r *result) takeHeader(atEOF bool) error {
	header, err := csv.Detect(r.pending, atEOF, csv.Hints{Dialect: csv.Standard(format.SeparatorOf(r.kind)), SeparatorGiven: true, Header: true})
	switch {
	case errors.Is(err, csv.ErrShort) && len(r.pending) <= maxOpenHeader, err == nil && header == nil:
		return nil
	case err != nil:
		return fmt.Errorf("its first row, %.200q, is no header: is a quote left open?", r.pending)
	case r.header == nil:
		r.header, r.parser = header, csv.NewParser(header.Dialect, len(header.Names), nil)
		r.out.WriteHeader(append(header.Row, '\n'))
	case !slices.Equal(header.Names, r.header.Names):
		return fmt.Errorf("each of its processes must begin with the same header, but one began with %.200q and another with %.200q", r.header.Row, header.Row)
	}
	r.hasHeader, r.pending = true, r.pending[:0]
	return nil
}

func (r *result) takeRows(atEOF bool) error {
	r.batch.Reset(0)
	n, bad := r.parser.Parse(&r.batch, r.pending, len(r.pending), 0, atEOF)
	r.writeBatch()
	r.pending = append(r.pending[:0], r.pending[n:]...)
	switch r.unfinished = len(r.pending); {
	case bad != nil:
		return fmt.Errorf("under the header %.200q, the row %.200q: %w", r.header.Row, bytes.TrimRight(r.pending[:bad.Length], "\r\n"), bad.Reason)
	case r.unfinished > spec.MaxRecordBytes:
		return fmt.Errorf("the row that starts with %.200q is longer than the limit of %s, or leaves a quote open", r.pending, spec.Size(spec.MaxRecordBytes))
	}
	return nil
}

func (r *result) writeBatch() {
	for _, line := range r.batch.Rows {
		_ = r.out.WriteLine(line) // The output remembers an error.
	}
}
