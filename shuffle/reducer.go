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

// A Reducer copies one partition from every map, and merges it. Its event fetcher learns which maps have finished, its fetch
// scheduler hands them to the fetchers, and those give the copied segments to its merge manager.
type Reducer struct {
	attempt    *attempt
	options    ReduceOptions
	scheduler  *fetchScheduler
	manager    *mergeManager
	fetchers   []*fetcher
	aggregator *hashAggregator // in an unsorted shuffle with a fold

	reporting      sync.Mutex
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
	a, memory, err := newAttempt(ctx, options.Options)
	if err != nil {
		return nil, err
	}
	a.stats.Fetched = map[string]int64{}
	options.ConnectTimeout = cmp.Or(options.ConnectTimeout, 10*time.Second)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, 30*time.Second)
	r := &Reducer{attempt: a, options: options}

	// Each fetcher needs two buffers, and at most two file descriptors.
	fetchers := max(1, min(cmp.Or(options.Fetchers, 5), options.Maps, len(memory)/16/run.BufferSize, openFileLimit()/8))
	for range fetchers {
		f := &fetcher{Reducer: r, receiver: run.NewReceiver(memory.take(run.BufferSize))}
		f.bundles = bundleReader{fs: a.FS, partition: options.Partition, window: window{data: memory.take(run.BufferSize)[:0]}}
		r.fetchers = append(r.fetchers, f)
	}
	if a.Unsorted && a.Combiner.folds() {
		r.aggregator = newHashAggregator(a, &memory)
	}
	r.scheduler, r.manager = newFetchScheduler(options.Maps, fetchers, options.ConnectTimeout), newMergeManager(a, memory, &options)
	return r, nil
}

// Merge copies every map's segment, merging in the background as they come, and returns the final merge.
// It may be called once.
func (r *Reducer) Merge() (*Stream, error) {
	if r.merged || r.closed {
		return nil, errors.New("the reducer has already merged, or is closed")
	}
	r.merged = true
	r.copySegments()
	return r.startFinalMerge()
}

// copySegments runs the event fetcher and the fetchers, until all segments are copied or the attempt has failed.
func (r *Reducer) copySegments() {
	defer r.attempt.recordSpan(PhaseCopy, time.Now())
	if r.options.Maps == 0 {
		return
	}
	var eventFetcher, fetchers sync.WaitGroup
	eventsCtx, stop := context.WithCancel(r.attempt.ctx)
	eventFetcher.Go(func() { r.fetchEvents(eventsCtx) })
	for _, f := range r.fetchers {
		fetchers.Go(f.run)
	}
	fetchers.Wait()
	stop()
	eventFetcher.Wait()
}

func (r *Reducer) reportFetchFailure(source Source, reason error) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	if r.options.FetchFailed != nil && r.attempt.ctx.Err() == nil {
		r.options.FetchFailed(source, reason)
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
	r.manager.close()
	if r.aggregator != nil {
		r.aggregator.sorter.close()
	}
	r.attempt.cleanUp()
}

// Stats says what the reducer did. It is complete once the stream has been read.
func (r *Reducer) Stats() Stats {
	stats := r.attempt.copyStats()
	if final := r.final.Load(); final != nil {
		stats.Records, stats.Groups = final.stream.records, final.stream.groups
	}
	return stats
}

// Progress says how far the copy and the final merge have come. Any goroutine may call it.
func (r *Reducer) Progress() Progress {
	progress := Progress{Activity: r.attempt.activity.Load(), Copied: r.scheduler.copiedShare()}
	r.attempt.updateStats(func(s *Stats) { progress.StoredBytes = s.StoredBytes })
	if final := r.final.Load(); final != nil {
		progress.Merged = 1
		if final.records > 0 {
			progress.Merged = float64(final.stream.reported.Load()) / float64(final.records)
		}
	}
	return progress
}
