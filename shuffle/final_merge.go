package shuffle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// A finalMerge merges all remaining runs straight into the stream that the reduce function reads. It writes no file.
type finalMerge struct {
	stream  Stream
	records int64
}

// startFinalMerge opens the final merge. It uses the buffers of the disk-to-disk merger, which is idle by then.
func (r *Reducer) startFinalMerge() (*Stream, error) {
	runs, err := r.manager.finalRuns()
	if err != nil {
		return nil, err
	}
	merger := r.manager.diskToDisk
	if err := merger.openInputs(runs, r.reportLostSource); err != nil {
		return nil, err
	}
	merger.countInputs(runs)
	r.finishStats()

	final := &finalMerge{stream: Stream{merge: merger.merge, onProgress: r.attempt.reportProgress, group: r.options.Group}}
	for _, sr := range runs {
		final.records += sr.segment.Records
	}
	if r.aggregator != nil {
		if final.stream.merge, final.records, err = r.aggregator.aggregate(merger.merge); err != nil {
			return nil, err
		}
	}
	r.final.Store(final)
	return &final.stream, nil
}

// finalRuns waits for the background merges, and makes any further ones that the limits on memory and fan-in require. It
// returns the runs for the final merge. The fetchers must have returned.
func (mm *mergeManager) finalRuns() ([]*sortedRun, error) {
	mm.merges.Wait()
	if err := context.Cause(mm.ctx); err != nil {
		return nil, err
	}
	if err := mm.evictForFinalMerge(); err != nil {
		return nil, err
	}
	if err := mm.mergeToFanIn(); err != nil {
		return nil, err
	}
	return slices.Concat(mm.inMemory, mm.onDisk, mm.inPlace), nil
}

// reportLostSource reports a damaged segment that the final merge was reading in place. It also verifies the other segments
// that are read in place, so that one rerun of the reducer is enough.
func (r *Reducer) reportLostSource(damaged *sortedRun, reason error) error {
	r.reportFetchFailure(*damaged.source, reason)
	for _, sr := range r.manager.inPlace {
		if sr == damaged || r.attempt.reportProgress() != nil {
			continue
		}
		if err := verifySegment(sr.inPlace, sr.segment, r.fetchers[0].receiver); err != nil {
			r.reportFetchFailure(*sr.source, err)
		}
	}
	r.attempt.updateStats(func(s *Stats) { s.FailedFetches++ })
	return fmt.Errorf("%w: %s: %w", ErrSourceLost, damaged.source.Attempt, reason)
}

// finishStats sets the statistics that are known only once all segments have arrived.
func (r *Reducer) finishStats() {
	r.attempt.updateStats(func(s *Stats) {
		s.MergedSegments = s.Segments
		if len(r.manager.onDisk) > 0 {
			s.MemoryWanted = arenaSizeFor(float64(r.manager.copiedBytes) / cmp.Or(r.options.MergeAt, defaultMergeAt))
		}
	})
}
