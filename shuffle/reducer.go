package shuffle

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A Reducer copies one partition from every map, and merges it.
type Reducer struct {
	attempt  *attempt
	options  ReduceOptions
	queue    *queue
	store    *store
	fetchers []*fetcher
	folding  *keyFolder // in an unsorted shuffle with a fold

	complaining    sync.Mutex
	merged, closed bool
	final          atomic.Pointer[finalMerge]
}

// NewReducer prepares a reducer. The caller must Close it.
func NewReducer(ctx context.Context, options ReduceOptions) (*Reducer, error) {
	if options.Maps < 0 || options.Partition < 0 || options.Maps > 0 && options.Sources == nil {
		return nil, errors.New("a reducer needs a partition, a count of maps and their sources")
	}
	if err := checkShares(options.PoolShare, options.MergeAt, options.SegmentShare, options.ReleaseShare); err != nil {
		return nil, err
	}
	a, memory, err := begin(ctx, options.Options)
	if err != nil {
		return nil, err
	}
	a.stats.Fetched = map[string]int64{}
	options.ConnectTimeout = cmp.Or(options.ConnectTimeout, 10*time.Second)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, 30*time.Second)
	r := &Reducer{attempt: a, options: options}

	// A fetcher holds a buffer, and two descriptors at most.
	fetchers := max(1, min(cmp.Or(options.Fetchers, 5), options.Maps, len(memory)/8/run.BufferSize, openFiles()/8))
	for range fetchers {
		r.fetchers = append(r.fetchers, &fetcher{Reducer: r, receiver: run.NewReceiver(memory.take(run.BufferSize))})
	}
	if a.Unsorted && a.Combiner.folds() {
		r.folding = newKeyFolder(a, &memory)
	}
	r.queue, r.store = newQueue(options.Maps, fetchers, options.ConnectTimeout), newStore(a, memory, &options)
	return r, nil
}

// Merge copies every map's segment, merging in the background as they come, and returns the final merge.
// It may be called once.
func (r *Reducer) Merge() (*Stream, error) {
	if r.merged || r.closed {
		return nil, errors.New("the reducer has already merged, or is closed")
	}
	r.merged = true
	r.copy()
	return r.startFinalMerge()
}

// copy runs the event fetcher and the fetchers, until all segments are in the store or the attempt has failed.
func (r *Reducer) copy() {
	defer r.attempt.span(PhaseCopy, time.Now())
	if r.options.Maps == 0 {
		return
	}
	var listener, fetchers sync.WaitGroup
	listening, stop := context.WithCancel(r.attempt.ctx)
	listener.Go(func() { r.listen(listening) })
	for _, f := range r.fetchers {
		fetchers.Go(f.run)
	}
	fetchers.Wait()
	stop()
	listener.Wait()
}

func (r *Reducer) complain(source Source, reason error) {
	r.complaining.Lock()
	defer r.complaining.Unlock()
	if r.options.Complain != nil && r.attempt.ctx.Err() == nil {
		r.options.Complain(source, reason)
	}
}

// Close stops all work, removes the reducer's files and frees the arena. The stream must not be used afterwards.
// To stop a Merge from another goroutine, cancel the context.
func (r *Reducer) Close() {
	if r.closed {
		return
	}
	r.closed = true
	r.attempt.fail(errClosed)
	r.store.close()
	if r.folding != nil {
		r.folding.sorter.close()
	}
	r.attempt.end()
}

// Stats says what the reducer did. It is complete once the stream has been read.
func (r *Reducer) Stats() Stats {
	stats := r.attempt.snapshot()
	if final := r.final.Load(); final != nil {
		stats.Records, stats.Groups = final.stream.records, final.stream.groups
	}
	return stats
}

// Progress says how far the copy and the final merge have come. Any goroutine may call it.
func (r *Reducer) Progress() Progress {
	progress := Progress{Pulse: r.attempt.pulse.Load(), Copied: r.queue.copied()}
	r.attempt.count(func(s *Stats) { progress.StoredBytes = s.StoredBytes })
	if final := r.final.Load(); final != nil {
		progress.Merged = 1
		if final.records > 0 {
			progress.Merged = float64(final.stream.published.Load()) / float64(final.records)
		}
	}
	return progress
}
