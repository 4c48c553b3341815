package command

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// A search may take searchBase plus searchRuns times as long as the failed run took, but at most searchCeiling.
const (
	searchBase        = 30 * time.Second
	searchRuns        = 6
	searchCeiling     = 10 * time.Minute
	keepAliveInterval = 100 * time.Millisecond
)

// RunOnLines is Run for a mapper. If it fails in an attempt that searches for the cause (see task.Context.Searches),
// the error names the lines. For that, feed must write each record as one line, or as the lines that the record holds.
func (cmd Command) RunOnLines(c *task.Context, feed Feeder, collect Collector) error {
	found, err := cmd.runAndSearch(c, feed, collect, nil)
	if found == nil {
		return err
	}
	return &task.LinesError{Err: err, From: found.linesBefore, To: found.linesBefore + found.lines, Exact: found.exact, Note: found.note}
}

// Keys tells how to name the keys of a reducer's or a combiner's input.
type Keys struct {
	// Of returns the key of a line that the command is fed.
	Of func(line []byte) []byte
	// In holds the records that the command is fed, and Decode turns one of its keys into the key that the command sees.
	In     *shuffle.Stream
	Decode func(key []byte) []byte
}

// RunOnKeys is Run for a reducer or a combiner. If the command fails, the error says on which keys.
func (cmd Command) RunOnKeys(c *task.Context, keys Keys, feed Feeder, collect Collector) error {
	found, err := cmd.runAndSearch(c, feed, collect, keys.Of)
	switch {
	case err == nil:
		return nil
	case found == nil && keys.In.GroupKey() == nil:
		return &task.KeysError{Err: err}
	case found == nil:
		return &task.KeysError{Err: err, Last: bytes.Clone(keys.Of(keys.Decode(keys.In.GroupKey())))}
	case found.exact:
		return &task.KeysError{Err: err, First: found.firstKey, Note: found.note}
	}
	return &task.KeysError{Err: err, First: found.firstKey, Last: found.lastKey, Note: found.note}
}

// runAndSearch runs a command. In an attempt that searches for the cause of a failure, it keeps a copy of the command's
// input, and after a failure runs the command again on parts of that copy. The error is always that of the real run,
// so a search changes nothing but the message.
func (cmd Command) runAndSearch(c *task.Context, feed Feeder, collect Collector, keyOf func([]byte) []byte) (*finding, error) {
	if !c.Searches() {
		return nil, cmd.Run(c, feed, collect)
	}
	input := newInputCopy(c.Dir)
	defer input.close()
	started, refused := time.Now(), false
	err := cmd.Run(c, input.tee(feed), func(block []byte) error {
		err := collect(block)
		refused = refused || err != nil
		return err
	})
	failure, classified := errors.AsType[*spec.Failure](err)
	if err == nil || refused || classified && failure.Cause != spec.CauseTask || c.Err() != nil || !input.usable() {
		return nil, err
	}

	limit := min(searchBase+searchRuns*time.Since(started), searchCeiling)
	ctx, cancel := context.WithTimeout(c, limit)
	var keepingAlive sync.WaitGroup
	defer keepingAlive.Wait()
	defer cancel()
	keepingAlive.Go(func() { keepAlive(ctx, c) })
	s := search{input: io.NewSectionReader(input.file, 0, input.whole), keyOf: keyOf}
	s.run = func(part io.Reader) (string, error) { return cmd.probe(ctx, c, part) }
	return s.find(), err
}

// keepAlive reports progress during a search, so that the task's time-out does not end it. A search has its own time limit.
func keepAlive(ctx context.Context, c *task.Context) {
	for ticks := time.Tick(keepAliveInterval); ctx.Err() == nil; {
		c.SetStatus("failed; searching its input for the cause")
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

var digits = regexp.MustCompile(`\d+`)

// probe runs a command on a part of its input, and discards its output, its log and its counters. It returns "" if
// the command succeeds, and otherwise the symptom: how it ended, and its last line on stderr. Digits are removed from
// that line, since a line number would differ from part to part. An error means that the search has run out of time.
func (cmd Command) probe(ctx context.Context, c *task.Context, part io.Reader) (symptom string, err error) {
	var log Tail
	feed := func(stdin *bufio.Writer) error {
		_, err := io.Copy(stdin, part)
		return err
	}
	if err := cmd.Run(c.Probe(ctx, &log), feed, func([]byte) error { return nil }); err != nil {
		symptom = fmt.Sprintf("%v: %s", err, digits.ReplaceAll(log.lastLine(), nil))
	}
	return symptom, ctx.Err()
}

// Tail keeps the last 4 KiB of what is written to it.
type Tail []byte

func (t *Tail) Write(data []byte) (int, error) {
	const kept = 4 << 10
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(data), nil
}

func (t *Tail) lastLine() []byte {
	text := bytes.TrimSpace(*t)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}
