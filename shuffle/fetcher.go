package shuffle

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A fetcher is a goroutine that copies segments to the merge manager, one batch at a time. It reads local map output
// directly, and remote output over HTTP (see fetcher_http.go).
type fetcher struct {
	*Reducer
	receiver *run.Receiver
	index    run.Index
	bundles  bundleReader
	copied   bytes.Reader  // a segment from a bundle
	body     *bufio.Reader // the current response
	partial  *sortedRun    // the segment that is partly copied, if any
	file     *scratchFile  // the partial segment's file; nil if it is copied into the pool
}

// run works until all segments are copied or the reducer stops.
func (f *fetcher) run() {
	for b := f.scheduler.nextBatch(f.attempt.ctx); b != nil; b = f.scheduler.nextBatch(f.attempt.ctx) {
		var err error
		if b.host.addr == "" {
			err = f.fetchLocal(b)
		} else {
			err = f.fetchRemote(b)
		}
		f.discard()
		if errors.Is(err, ErrScratch) {
			f.attempt.fail(err)
		}
		sources, unreachable := f.scheduler.finishBatch(b, err == nil || b.ctx.Err() != nil)
		for _, row := range unreachable {
			source := sources.source(row)
			f.reportFetchFailure(source, fmt.Errorf("cannot reach %s: %w", source.Addr, err))
		}
	}
}

// isOwnError reports whether an error is due to this reducer's disk or to a cancellation, and so is not the source's fault.
func isOwnError(b *fetchBatch, err error) bool {
	return errors.Is(err, ErrScratch) || b.ctx.Err() != nil
}

func (f *fetcher) fetchLocal(b *fetchBatch) error {
	for len(b.fetches) > 0 && b.ctx.Err() == nil {
		if err := f.copyLocal(b); err != nil {
			if isOwnError(b, err) {
				return err
			}
			f.failFetch(b, err)
		}
	}
	return nil
}

func (f *fetcher) copyLocal(b *fetchBatch) error {
	source := b.first()
	if segment, stored, ok := f.bundles.segment(source.Bundled, source.IndexSum); ok {
		f.copied.Reset(stored)
		return f.receive(b, source, frame{segment, true}, &f.copied)
	}
	file, segment, err := openSegment(f.attempt.FS, source.Dir, source.IndexSum, f.options.Partition, &f.index)
	if err != nil {
		return err
	}
	if f.manager.reserveInPlace(segment) {
		f.deliver(b, source, false, &sortedRun{segment: segment, rank: source.Map, firstMap: source.Map, inPlace: file, source: new(source)})
		return nil
	}
	defer file.Close()
	return f.receive(b, source, frame{segment, false}, io.NewSectionReader(file, segment.Offset, segment.Length))
}

// receive copies the rest of the segment of a batch's first fetch, which has that source, and delivers it.
func (f *fetcher) receive(b *fetchBatch, source Source, found frame, in io.Reader) error {
	if f.partial == nil {
		if err := f.reserveSpace(b.ctx, source.Map, found.segment); err != nil {
			return err
		}
	}
	for !f.receiver.Done() {
		if err := f.receiveBlock(in); err != nil {
			return err
		}
		if err := f.attempt.reportProgress(); err != nil {
			return err
		}
	}
	if file := f.file; file != nil {
		f.file = nil
		if err := file.close(nil); err != nil {
			return err
		}
	}
	f.deliver(b, source, found.bundled, f.partial)
	f.partial = nil
	return nil
}

// reserveSpace reserves pool memory for a segment, or else creates a file for it.
func (f *fetcher) reserveSpace(ctx context.Context, rank int, segment run.Segment) error {
	f.receiver.Reset(segment)
	segment.Offset = 0
	f.partial = &sortedRun{segment: segment, rank: rank, firstMap: rank}
	if segment.Length == 0 || f.manager.reserve(ctx, f.partial) {
		return nil
	}
	file, err := f.attempt.createScratch("segment")
	if err != nil {
		return err
	}
	f.file, f.partial.path = file, file.path
	return nil
}

func (f *fetcher) receiveBlock(in io.Reader) error {
	if f.file == nil {
		return f.receiver.ReadRecords(in, f.partial.records)
	}
	block, err := f.receiver.ReadBlock(in)
	if err == nil {
		_, err = f.file.Write(block)
	}
	return err
}

// deliver gives the segment of a batch's first fetch to the merge manager, or frees it if the fetch has become obsolete.
func (f *fetcher) deliver(b *fetchBatch, source Source, bundled bool, sr *sortedRun) {
	if !f.scheduler.markCopied(b, sr.segment.Length) {
		f.manager.release(sr)
		return
	}
	f.attempt.activity.Add(1)
	if bundled {
		f.attempt.written.Add(copyHeader + sr.segment.Length) // by the map's node, which has no counters of its own
	}
	f.attempt.updateStats(func(s *Stats) {
		s.Segments++
		s.StoredBytes += sr.segment.Length
		s.Fetched[source.Node] += sr.segment.Length
		if source.Dir == "" {
			s.RemoteBytes += sr.segment.Length
		}
	})
	f.manager.addSegment(sr)
}

// failFetch reports that the segment of a batch's first fetch is missing or corrupt, and postpones the fetch.
func (f *fetcher) failFetch(b *fetchBatch, reason error) {
	f.discard()
	f.countFailure()
	if source := b.first(); f.scheduler.postpone(b, damagedRetryDelay) {
		f.reportFetchFailure(source, reason)
	}
}

func (f *fetcher) countFailure() { f.attempt.updateStats(func(s *Stats) { s.FailedFetches++ }) }

// discard drops a partly copied segment.
func (f *fetcher) discard() {
	if f.file != nil {
		_ = f.file.close(nil) // it is about to be removed
	}
	if f.partial != nil {
		f.manager.release(f.partial)
	}
	f.partial, f.file = nil, nil
}
