package shuffle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

type finalMerge struct {
	stream  Stream
	records int64
}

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

// settle returns the pieces for the final merge, after the fewest merges that bring them within the limits.
// The fetchers must have returned.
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

// lose handles damage in a segment that the final merge reads in place. It checks the others too,
// so that one rerun of the reducer is enough.
func (r *Reducer) reportLostSource(damaged *sortedRun, reason error) error {
	r.reportFetchFailure(damaged.source, reason)
	for _, sr := range r.manager.inPlace {
		if sr == damaged || r.attempt.reportProgress() != nil {
			continue
		}
		if err := verifySegment(sr.inPlace, sr.segment, r.fetchers[0].receiver); err != nil {
			r.reportFetchFailure(sr.source, err)
		}
	}
	r.attempt.updateStats(func(s *Stats) { s.FailedFetches++ })
	return fmt.Errorf("%w: %s: %w", ErrSourceLost, damaged.source.Attempt, reason)
}

// conclude counts what is only known once all segments are in.
func (r *Reducer) finishStats() {
	r.attempt.updateStats(func(s *Stats) {
		s.MergedSegments = s.Segments
		if len(r.manager.onDisk) > 0 {
			s.MemoryWanted = arenaSizeFor(float64(r.manager.copiedBytes) / cmp.Or(r.options.MergeAt, defaultMergeAt))
		}
	})
}
