package shuffle

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

const (
	defaultMergeAt, defaultSegmentShare = 0.66, 0.25
	// maxResident is the most pieces in the pool, which bounds the cursors of a merge however small they are.
	maxResident = 2048
)

// A piece is sorted records of one map or several: in the pool, in a file of ours, or still in a map's own output.
type piece struct {
	segment run.Segment
	rank    int  // of all its records, or run.Ranked
	least   int  // the lowest number of its maps
	passed  bool // a merger has had it, so the memory-to-memory one leaves it alone

	records []byte
	path    string
	inPlace File
	source  Source // of inPlace
}

// A store holds a reducer's pieces, and starts the merges that keep them within the pool and the fan-in.
// It is safe for concurrent use.
type store struct {
	*attempt
	mergeAt, maxSegment, keep int64 // bytes of the pool
	memoryMergeAt             int   // 0: never
	toDisk, onDisk, inMemory  *merger
	merges                    sync.WaitGroup

	mu       sync.Mutex
	freed    sync.Cond
	pool     pool
	resident []*piece // in the pool, and in no merge
	runs     []*piece // in our files, and in no merge
	inPlace  []*piece
	openings int   // how many more pieces may stay in place
	expected int   // segments that are yet to come
	copied   int64 // raw bytes of those that are not in place
}

func newStore(a *attempt, memory budget, options *ReduceOptions) *store {
	s := &store{attempt: a, expected: options.Maps}
	s.freed.L = &s.mu
	s.toDisk, s.onDisk = newMemoryToDiskMerger(a, &memory, options.Partition), newDiskToDiskMerger(a, &memory)
	if options.MemoryMerge {
		s.inMemory, s.memoryMergeAt = newMemoryToMemoryMerger(a, &memory), max(2, cmp.Or(options.MemoryMergeAt, a.FanIn))
	}
	size := float64(len(memory))
	switch {
	case options.Pool > 0:
		size = min(size, float64(options.Pool))
	case options.PoolShare > 0:
		size = min(size, options.PoolShare*float64(a.Arena.size))
	case options.MemoryMerge:
	case options.Maps <= a.FanIn:
		s.openings = options.Maps
	default:
		s.openings = a.FanIn / 2 // the other half is for the runs that the rest become
	}
	s.pool = newPool(memory[:int(size)])
	offheap.PreferHuge(s.pool.memory)
	s.mergeAt = int64(size * cmp.Or(options.MergeAt, defaultMergeAt))
	s.maxSegment = int64(size * cmp.Or(options.SegmentShare, defaultSegmentShare))
	s.keep = int64(size * (1 - options.ReleaseShare))
	return s
}

// admitInPlace says whether the final merge will read a local segment where it lies. A short one is cheaper to copy.
func (s *store) admitInPlace(segment run.Segment) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.openings == 0 || segment.Raw <= run.BlockSize {
		return false
	}
	s.openings--
	return true
}

// reserve finds room in the pool for a piece, and waits if a merge is about to make some.
// If it returns false, the piece goes to disk; so fetchers never wait for each other.
func (s *store) reserve(ctx context.Context, p *piece) bool {
	if p.segment.Raw > s.maxSegment {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil { // a merge always ends, and then wakes this
		if len(s.resident) < maxResident {
			if p.records = s.pool.take(int(p.segment.Raw)); p.records != nil {
				return true
			}
		}
		s.schedule(rawBytes(s.resident) >= p.segment.Raw)
		if !s.toDisk.busy && (s.inMemory == nil || !s.inMemory.busy) {
			break
		}
		s.freed.Wait()
	}
	return false
}

// add takes a map's segment.
func (s *store) add(p *piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expected--
	if p.inPlace == nil {
		s.copied += p.segment.Raw
	}
	s.shelve(p)
	s.schedule(false)
}

func (s *store) shelve(p *piece) {
	switch {
	case p.inPlace != nil:
		s.inPlace = append(s.inPlace, p)
	case p.path != "":
		s.runs = append(s.runs, p)
	case len(p.records) > 0:
		s.resident = append(s.resident, p)
	}
}

// drop frees what a piece holds.
func (s *store) drop(p *piece) {
	if p.inPlace != nil {
		p.inPlace.Close()
	}
	if p.path != "" {
		s.remove(p.path)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pool.give(p.records)
	s.freed.Broadcast()
}

// schedule starts the merges that are due; pressed says that a fetcher needs the pool emptied. Once the last
// segment is in, none is: the final merge takes what there is.
func (s *store) schedule(pressed bool) {
	if s.expected == 0 || s.ctx.Err() != nil {
		return
	}
	s.startMemoryToDisk(pressed)
	s.startMemoryToMemory()
	s.startDiskToDisk()
}

// start runs a merge in the background.
func (s *store) start(m *merger, pieces []*piece) {
	m.busy = true
	s.merges.Go(func() {
		if err := s.merge(m, pieces); err != nil {
			s.fail(err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		m.busy = false
		s.schedule(false)
		s.freed.Broadcast()
	})
}

// merge replaces pieces, which are on no shelf, by their merge.
func (s *store) merge(m *merger, pieces []*piece) (err error) {
	defer catchPanic(&err)
	result, err := m.run(pieces)
	if err != nil {
		return err
	}
	kept, unused := pieces, m.room
	if result != nil {
		for _, p := range pieces {
			s.drop(p)
		}
		kept, unused = []*piece{result}, m.room[len(result.records):]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pool.give(unused)
	for _, p := range kept {
		p.passed = true
		s.shelve(p)
	}
	return nil
}

// close waits for the merges, and closes all files.
func (s *store) close() {
	s.merges.Wait()
	s.onDisk.closeInputs()
	for _, p := range s.inPlace {
		p.inPlace.Close()
	}
}

func rawBytes(pieces []*piece) (total int64) {
	for _, p := range pieces {
		total += p.segment.Raw
	}
	return total
}

func sortBySize(pieces []*piece) {
	slices.SortFunc(pieces, func(a, b *piece) int { return cmp.Compare(a.segment.Length, b.segment.Length) })
}
