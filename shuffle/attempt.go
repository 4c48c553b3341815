package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// An attempt is what the goroutines of one Collector or Reducer share: options, lifetime, files and counts.
// Its methods are safe for concurrent use.
type attempt struct {
	Options  // with the defaults filled in
	codec    run.Codec
	ctx      context.Context
	fail     context.CancelCauseFunc // stops all work; the first cause is the attempt's error
	activity atomic.Uint64

	mu        sync.Mutex
	stats     Stats
	files     map[string]bool // to remove at the end
	fileCount int
}

// begin checks the options and borrows the arena, until end.
func newAttempt(ctx context.Context, options Options) (*attempt, budget, error) {
	codec, known := map[Codec]run.Codec{Uncompressed: run.None, S2: run.S2, Zstd: run.Zstd}[options.Codec]
	combiner := &options.Combiner
	switch {
	case options.Arena == nil || options.Dir == "":
		return nil, nil, errors.New("the shuffle needs an arena and a folder")
	case !known:
		return nil, nil, fmt.Errorf("unknown codec %q: the shuffle has %s and %s", options.Codec, S2, Zstd)
	case options.FanIn < 0 || options.FanIn == 1:
		return nil, nil, fmt.Errorf("a fan-in of %d is too small: a merge reads at least 2 runs", options.FanIn)
	case combiner.Fold != nil && combiner.FoldUint64 != nil, combiner.folds() && combiner.Stream != nil:
		return nil, nil, errors.New("a combiner has more than one function")
	case combiner.Adds && combiner.FoldUint64 == nil:
		return nil, nil, errors.New("a combiner that Adds needs a FoldUint64")
	}
	memory, err := options.Arena.acquire()
	if err != nil {
		return nil, nil, err
	}
	if options.FS == nil {
		options.FS = osFS{}
	}
	if options.Unsorted {
		combiner.Stream = nil
	}
	options.FanIn = fanIn(options.FanIn, len(memory))
	a := &attempt{Options: options, codec: codec, files: map[string]bool{}}
	a.ctx, a.fail = context.WithCancelCause(ctx)
	return a, memory, nil
}

// fanIn fits the wanted fan-in into a sixth of the memory and a third of the open files.
func fanIn(wanted, memory int) int {
	return max(2, min(cmp.Or(wanted, 256), memory/6/run.BufferSize, openFileLimit()/3))
}

// openFiles is how many files the process may have open.
func openFileLimit() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the usual limit stands if this fails
	return int(min(limit.Cur, 1<<20))
}

// checkShares refuses options that are shares, unless they lie between 0 and 1.
func checkShares(shares ...float64) error {
	for _, share := range shares {
		if !(share >= 0 && share <= 1) {
			return fmt.Errorf("a share of memory must be between 0 and 1, not %v", share)
		}
	}
	return nil
}

// errClosed is the cause with which Close stops an attempt's goroutines.
var errClosed = errors.New("the shuffle was closed")

// end removes the attempt's files and frees the arena. All its goroutines must have returned.
func (a *attempt) cleanUp() {
	for path := range a.files {
		a.removeScratch(path)
	}
	a.Arena.release()
}

// tick notes that some work was done, and says whether to go on.
func (a *attempt) reportProgress() error {
	a.activity.Add(1)
	select {
	case <-a.ctx.Done():
		return context.Cause(a.ctx)
	default:
		return nil
	}
}

func (a *attempt) updateStats(update func(*Stats)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	update(&a.stats)
}

const maxSpans = 256

// span records a phase that ends now.
func (a *attempt) recordSpan(phase Phase, start time.Time) {
	a.updateStats(func(s *Stats) {
		if len(s.Spans) >= maxSpans {
			for i, span := range slices.Backward(s.Spans) {
				if span.Phase == phase {
					s.Spans[i].End = time.Now()
					return
				}
			}
		}
		s.Spans = append(s.Spans, Span{phase, start, time.Now()})
	})
}

func (a *attempt) copyStats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	stats := a.stats
	stats.Spans, stats.Fetched = slices.Clone(stats.Spans), maps.Clone(stats.Fetched)
	return stats
}

// A scratchFile is a file of the attempt that is being written. Its errors are marked with ErrScratch.
type scratchFile struct {
	path string
	file io.WriteCloser
}

func (a *attempt) createScratch(kind string) (*scratchFile, error) {
	a.mu.Lock()
	a.fileCount++
	path := filepath.Join(a.Dir, fmt.Sprintf("%s-%d", kind, a.fileCount))
	a.files[path] = true
	a.mu.Unlock()

	file, err := a.FS.Create(path)
	if err != nil {
		return nil, scratchError(err)
	}
	return &scratchFile{path, file}, nil
}

func (f *scratchFile) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	return n, scratchError(err)
}

// close closes the file, and returns err or else the error of that.
func (f *scratchFile) close(err error) error { return cmp.Or(err, scratchError(f.file.Close())) }

// remove deletes a file of the attempt. One that will not go is tried again at the end.
func (a *attempt) removeScratch(path string) {
	if a.FS.Remove(path) == nil {
		a.untrack(path)
	}
}

func (a *attempt) untrack(path string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.files, path)
}
