package stream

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

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/command"
	"github.com/shuffled/shuffled/internal/task"
	"github.com/shuffled/shuffled/shuffle"
)

// A search gets a fixed time for starting commands, and some times the failed run's for feeding them.
const (
	searchBase    = 30 * time.Second
	searchRuns    = 6
	searchCeiling = 10 * time.Minute
	pulseInterval = 100 * time.Millisecond
)

type (
	feeder    = func(stdin *bufio.Writer) error
	collector = func(block []byte) error
)

// runOnLines runs a mapper. If it fails in an attempt that searches, the error says on which lines.
func (a *attempt) runOnLines(mapper command.Command, feed feeder, collect collector) error {
	found, err := a.runAndSearch(mapper, feed, collect, nil)
	if found == nil {
		return err
	}
	return &task.LinesError{Err: err, From: found.from, To: found.to, Exact: found.exact, Note: found.note}
}

// runOnKeys runs a reducer or a combiner. If it fails, the error says on which keys. For each, see writeLines.
func (a *attempt) runOnKeys(cmd command.Command, in *shuffle.Stream, each func(key []byte), collect collector) error {
	feed := func(stdin *bufio.Writer) error { return a.writeLines(stdin, in, each) }
	keyOf := func(line []byte) []byte { return a.partition.of(line[:command.KeyEnd(line, tab, a.keyFields)]) }
	found, err := a.runAndSearch(cmd, feed, collect, keyOf)
	switch {
	case err == nil:
		return nil
	case found == nil && in.GroupKey() == nil:
		return &task.KeysError{Err: err}
	case found == nil:
		return &task.KeysError{Err: err, Last: append([]byte{}, keyOf(a.plainKey(in.GroupKey()))...)}
	case found.exact:
		return &task.KeysError{Err: err, First: found.firstKey, Note: found.note}
	}
	return &task.KeysError{Err: err, First: found.firstKey, Last: found.lastKey, Note: found.note}
}

// runAndSearch runs a command. In an attempt that searches it keeps a copy of the command's input, and if the command
// then fails, it runs it again on parts of that copy. The error is always that of the real run, so a search changes
// nothing but the message.
func (a *attempt) runAndSearch(cmd command.Command, feed feeder, collect collector, keyOf func([]byte) []byte) (*finding, error) {
	if !a.c.Searches() {
		return nil, cmd.Run(a.c, feed, collect)
	}
	given := newSpool(a.c.Dir)
	defer given.close()
	started, refused := time.Now(), false
	err := cmd.Run(a.c, given.tee(feed), func(block []byte) error {
		err := collect(block)
		refused = refused || err != nil
		return err
	})
	failure, classified := errors.AsType[*api.Failure](err)
	if err == nil || refused || classified && failure.Cause != api.CauseTask || a.c.Err() != nil || !given.usable() {
		return nil, err
	}

	limit := min(searchBase+searchRuns*time.Since(started), searchCeiling)
	ctx, cancel := context.WithTimeout(a.c, limit)
	var pulsing sync.WaitGroup
	defer pulsing.Wait()
	defer cancel()
	pulsing.Go(func() { a.showSearch(ctx) })
	s := search{input: io.NewSectionReader(given.file, 0, given.whole), keyOf: keyOf}
	s.run = func(part io.Reader) (string, error) { return a.probe(ctx, cmd, part) }
	return s.find(), err
}

// showSearch keeps the task time-out from ending a search, which has a limit of its own.
func (a *attempt) showSearch(ctx context.Context) {
	for ticks := time.Tick(pulseInterval); ctx.Err() == nil; {
		a.c.SetStatus("failed; searching its input for the cause")
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

var digits = regexp.MustCompile(`\d+`)

// probe runs a command on a part of its input, and drops its output, its log and its counters. It returns "" if
// the command succeeds, and otherwise the symptom: how it ended, and its last line on stderr. That line's numbers
// are left out, since they may count the lines of the part. The error says that the time is up.
func (a *attempt) probe(ctx context.Context, cmd command.Command, part io.Reader) (symptom string, err error) {
	var log logTail
	feed := func(stdin *bufio.Writer) error {
		_, err := io.Copy(stdin, part)
		return err
	}
	if err := cmd.Run(a.c.Probe(ctx, &log), feed, func([]byte) error { return nil }); err != nil {
		symptom = fmt.Sprintf("%v: %s", err, digits.ReplaceAll(log.lastLine(), nil))
	}
	return symptom, ctx.Err()
}

// logTail keeps the end of what is written to it.
type logTail []byte

func (t *logTail) Write(data []byte) (int, error) {
	const kept = 4 << 10
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(data), nil
}

func (t *logTail) lastLine() []byte {
	text := bytes.TrimSpace(*t)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}
