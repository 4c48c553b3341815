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
	pieces, err := r.store.settle()
	if err != nil {
		return nil, err
	}
	merger := r.store.onDisk
	if err := merger.start(pieces, r.lose); err != nil {
		return nil, err
	}
	merger.countInputs(pieces)
	r.conclude()

	final := &finalMerge{stream: Stream{merge: merger.merge, tick: r.attempt.tick, group: r.options.Group}}
	for _, p := range pieces {
		final.records += p.segment.Records
	}
	if r.folding != nil {
		if final.stream.merge, final.records, err = r.folding.fold(merger.merge); err != nil {
			return nil, err
		}
	}
	r.final.Store(final)
	return &final.stream, nil
}

// settle returns the pieces for the final merge, after the fewest merges that bring them within the limits.
// The fetchers must have returned.
func (s *store) settle() ([]*piece, error) {
	s.merges.Wait()
	if err := context.Cause(s.ctx); err != nil {
		return nil, err
	}
	if err := s.evictForFinalMerge(); err != nil {
		return nil, err
	}
	if err := s.mergeToFanIn(); err != nil {
		return nil, err
	}
	return slices.Concat(s.resident, s.runs, s.inPlace), nil
}

// lose handles damage in a segment that the final merge reads in place. It checks the others too,
// so that one rerun of the reducer is enough.
func (r *Reducer) lose(damaged *piece, reason error) error {
	r.complain(damaged.source, reason)
	for _, p := range r.store.inPlace {
		if p == damaged || r.attempt.tick() != nil {
			continue
		}
		if err := verifySegment(p.inPlace, p.segment, r.fetchers[0].receiver); err != nil {
			r.complain(p.source, err)
		}
	}
	r.attempt.count(func(s *Stats) { s.FailedFetches++ })
	return fmt.Errorf("%w: %s: %w", ErrSourceLost, damaged.source.Attempt, reason)
}

// conclude counts what is only known once all segments are in.
func (r *Reducer) conclude() {
	r.attempt.count(func(s *Stats) {
		s.MergedSegments = s.Segments
		if len(r.store.runs) > 0 {
			s.MemoryWanted = arenaFor(float64(r.store.copied) / cmp.Or(r.options.MergeAt, defaultMergeAt))
		}
	})
}
