package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A fetcher copies one batch of segments after another into the store.
type fetcher struct {
	*Reducer
	receiver *run.Receiver
	index    run.Index
	arriving *piece       // the segment that is partly copied, if any
	file     *scratchFile // where it goes, unless that is the pool
}

// run works until all segments are copied or the reducer stops.
func (f *fetcher) run() {
	for b := f.queue.take(f.attempt.ctx); b != nil; b = f.queue.take(f.attempt.ctx) {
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
		for _, source := range f.queue.release(b, err == nil || b.ctx.Err() != nil) {
			f.complain(source, fmt.Errorf("cannot reach %s: %w", source.Addr, err))
		}
	}
}

// ours says whether an error is the reducer's own matter, and not its source's.
func ours(b *batch, err error) bool { return errors.Is(err, ErrScratch) || b.ctx.Err() != nil }

func (f *fetcher) fetchLocal(b *batch) error {
	for len(b.tickets) > 0 && b.ctx.Err() == nil {
		if err := f.copyLocal(b); err != nil {
			if ours(b, err) {
				return err
			}
			f.reject(b, err)
		}
	}
	return nil
}

func (f *fetcher) copyLocal(b *batch) error {
	source := b.tickets[0].Source
	file, segment, err := openSegment(f.attempt.FS, source.Dir, source.IndexSum, f.options.Partition, &f.index)
	if err != nil {
		return err
	}
	if f.store.admitInPlace(segment) {
		f.deliver(b, &piece{segment: segment, rank: source.Map, least: source.Map, inPlace: file, source: source})
		return nil
	}
	defer file.Close()
	return f.receive(b, segment, io.NewSectionReader(file, segment.Offset, segment.Length))
}

// receive copies the rest of the segment of a batch's first ticket, and delivers it.
func (f *fetcher) receive(b *batch, segment run.Segment, in io.Reader) error {
	if f.arriving == nil {
		if err := f.prepare(b.ctx, b.tickets[0].Map, segment); err != nil {
			return err
		}
	}
	for !f.receiver.Done() {
		if err := f.receiveBlock(in); err != nil {
			return err
		}
		if err := f.attempt.tick(); err != nil {
			return err
		}
	}
	if file := f.file; file != nil {
		f.file = nil
		if err := file.close(nil); err != nil {
			return err
		}
	}
	f.deliver(b, f.arriving)
	f.arriving = nil
	return nil
}

// prepare finds a segment a place: in the pool, or else on disk.
func (f *fetcher) prepare(ctx context.Context, rank int, segment run.Segment) error {
	f.receiver.Reset(segment)
	segment.Offset = 0
	f.arriving = &piece{segment: segment, rank: rank, least: rank}
	if segment.Length == 0 || f.store.reserve(ctx, f.arriving) {
		return nil
	}
	file, err := f.attempt.create("segment")
	if err != nil {
		return err
	}
	f.file, f.arriving.path = file, file.path
	return nil
}

func (f *fetcher) receiveBlock(in io.Reader) error {
	if f.file == nil {
		return f.receiver.Unpack(in, f.arriving.records)
	}
	block, err := f.receiver.Block(in)
	if err == nil {
		_, err = f.file.Write(block)
	}
	return err
}

// deliver gives the store the segment of a batch's first ticket, unless that has been replaced.
func (f *fetcher) deliver(b *batch, p *piece) {
	source := b.tickets[0].Source
	if !f.queue.claim(b) {
		f.store.drop(p)
		return
	}
	f.attempt.pulse.Add(1)
	f.attempt.count(func(s *Stats) {
		s.Segments++
		s.StoredBytes += p.segment.Length
		s.Fetched[source.Node] += p.segment.Length
		if source.Dir == "" {
			s.RemoteBytes += p.segment.Length
		}
	})
	f.store.add(p)
}

// reject complains of a batch's first ticket, whose segment is missing or corrupt, and sets it aside.
func (f *fetcher) reject(b *batch, reason error) {
	f.discard()
	f.countFailure()
	if source := b.tickets[0].Source; f.queue.park(b, damagedRest) {
		f.complain(source, reason)
	}
}

func (f *fetcher) countFailure() { f.attempt.count(func(s *Stats) { s.FailedFetches++ }) }

// discard drops a partly copied segment.
func (f *fetcher) discard() {
	if f.file != nil {
		_ = f.file.close(nil) // it is about to be removed
	}
	if f.arriving != nil {
		f.store.drop(f.arriving)
	}
	f.arriving, f.file = nil, nil
}
