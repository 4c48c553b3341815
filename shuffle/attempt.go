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
	written  atomic.Int64 // bytes, to all scratch files

	mu        sync.Mutex
	stats     Stats
	files     map[string]bool // to remove at the end
	fileCount int
}

// newAttempt checks the options, and acquires the arena until cleanUp.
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

// fanIn lowers the wanted fan-in until a merge needs at most a sixth of the memory and a third of the open-file limit.
func fanIn(wanted, memory int) int {
	return max(2, min(cmp.Or(wanted, 256), memory/6/run.BufferSize, openFileLimit()/3))
}

// openFileLimit is how many files the process may have open.
func openFileLimit() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // if this fails, assume the usual limit
	return int(min(limit.Cur, 1<<20))
}

// checkShares checks that options which are fractions lie between 0 and 1.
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

// cleanUp removes the attempt's files and frees the arena. All its goroutines must have returned.
func (a *attempt) cleanUp() {
	for path := range a.files {
		a.removeScratch(path)
	}
	a.Arena.release()
}

// reportProgress records that some work was done. It returns an error if the attempt has failed or was cancelled.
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

// recordSpan records a phase that ends now. Once there are maxSpans spans, it extends that phase's last span instead.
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
	stats.ScratchBytes = a.written.Load()
	stats.Spans, stats.Fetched = slices.Clone(stats.Spans), maps.Clone(stats.Fetched)
	return stats
}

// A scratchFile is a file of the attempt that is being written. Its errors are marked with ErrScratch.
type scratchFile struct {
	path    string
	file    io.WriteCloser
	written *atomic.Int64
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
	return &scratchFile{path, file, &a.written}, nil
}

func (f *scratchFile) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	f.written.Add(int64(n))
	return n, scratchError(err)
}

// close closes the file. It returns err if that is not nil, and otherwise the error from closing.
func (f *scratchFile) close(err error) error { return cmp.Or(err, scratchError(f.file.Close())) }

// removeScratch deletes a file of the attempt. If that fails, cleanUp tries again.
func (a *attempt) removeScratch(path string) {
	if a.FS.Remove(path) == nil {
		a.untrack(path)
	}
}

// untrack keeps cleanUp from removing a file.
func (a *attempt) untrack(path string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.files, path)
}
