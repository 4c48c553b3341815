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
	maxInMemoryRuns = 2048
)

// A piece is sorted records of one map or several: in the pool, in a file of ours, or still in a map's own output.
type sortedRun struct {
	segment  run.Segment
	rank     int  // of all its records, or run.Ranked
	firstMap int  // the lowest number of its maps
	merged   bool // a merger has had it, so the memory-to-memory one leaves it alone

	records []byte
	path    string
	inPlace File
	source  Source // of inPlace
}

// A store holds a reducer's pieces, and starts the merges that keep them within the pool and the fan-in.
// It is safe for concurrent use.
type mergeManager struct {
	*attempt
	mergeAt, maxSegment, maxRetained         int64 // bytes of the pool
	memoryMergeAt                            int   // 0: never
	memoryToDisk, diskToDisk, memoryToMemory *merger
	merges                                   sync.WaitGroup

	mu           sync.Mutex
	memoryFreed  sync.Cond
	pool         pool
	inMemory     []*sortedRun // in the pool, and in no merge
	onDisk       []*sortedRun // in our files, and in no merge
	inPlace      []*sortedRun
	inPlaceLeft  int   // how many more pieces may stay in place
	segmentsLeft int   // segments that are yet to come
	copiedBytes  int64 // raw bytes of those that are not in place
}

func newMergeManager(a *attempt, memory budget, options *ReduceOptions) *mergeManager {
	mm := &mergeManager{attempt: a, segmentsLeft: options.Maps}
	mm.memoryFreed.L = &mm.mu
	mm.memoryToDisk, mm.diskToDisk = newMemoryToDiskMerger(a, &memory, options.Partition), newDiskToDiskMerger(a, &memory)
	if options.MemoryMerge {
		mm.memoryToMemory, mm.memoryMergeAt = newMemoryToMemoryMerger(a, &memory), max(2, cmp.Or(options.MemoryMergeAt, a.FanIn))
	}
	size := float64(len(memory))
	switch {
	case options.Pool > 0:
		size = min(size, float64(options.Pool))
	case options.PoolShare > 0:
		size = min(size, options.PoolShare*float64(a.Arena.size))
	case options.MemoryMerge:
	case options.Maps <= a.FanIn:
		mm.inPlaceLeft = options.Maps
	default:
		mm.inPlaceLeft = a.FanIn / 2 // the other half is for the runs that the rest become
	}
	mm.pool = newPool(memory[:int(size)])
	offheap.PreferHuge(mm.pool.memory)
	mm.mergeAt = int64(size * cmp.Or(options.MergeAt, defaultMergeAt))
	mm.maxSegment = int64(size * cmp.Or(options.SegmentShare, defaultSegmentShare))
	mm.maxRetained = int64(size * (1 - options.ReleaseShare))
	return mm
}

// admitInPlace says whether the final merge will read a local segment where it lies. A short one is cheaper to copy.
func (mm *mergeManager) reserveInPlace(segment run.Segment) bool {
	mm.mu.Lock()
	defer mm.mu.Unlock()
	if mm.inPlaceLeft == 0 || segment.Raw <= run.BlockSize {
		return false
	}
	mm.inPlaceLeft--
	return true
}

// reserve finds room in the pool for a piece, and waits if a merge is about to make some.
// If it returns false, the piece goes to disk; so fetchers never wait for each other.
func (mm *mergeManager) reserve(ctx context.Context, sr *sortedRun) bool {
	if sr.segment.Raw > mm.maxSegment {
		return false
	}
	mm.mu.Lock()
	defer mm.mu.Unlock()
	for ctx.Err() == nil { // a merge always ends, and then wakes this
		if len(mm.inMemory) < maxInMemoryRuns {
			if sr.records = mm.pool.allocate(int(sr.segment.Raw)); sr.records != nil {
				return true
			}
		}
		mm.startDueMerges(rawBytes(mm.inMemory) >= sr.segment.Raw)
		if !mm.memoryToDisk.busy && (mm.memoryToMemory == nil || !mm.memoryToMemory.busy) {
			break
		}
		mm.memoryFreed.Wait()
	}
	return false
}

// add takes a map's segment.
func (mm *mergeManager) addSegment(sr *sortedRun) {
	mm.mu.Lock()
	defer mm.mu.Unlock()
	mm.segmentsLeft--
	if sr.inPlace == nil {
		mm.copiedBytes += sr.segment.Raw
	}
	mm.addRun(sr)
	mm.startDueMerges(false)
}

func (mm *mergeManager) addRun(sr *sortedRun) {
	switch {
	case sr.inPlace != nil:
		mm.inPlace = append(mm.inPlace, sr)
	case sr.path != "":
		mm.onDisk = append(mm.onDisk, sr)
	case len(sr.records) > 0:
		mm.inMemory = append(mm.inMemory, sr)
	}
}

// drop frees what a piece holds.
func (mm *mergeManager) release(sr *sortedRun) {
	if sr.inPlace != nil {
		sr.inPlace.Close()
	}
	if sr.path != "" {
		mm.removeScratch(sr.path)
	}
	mm.mu.Lock()
	defer mm.mu.Unlock()
	mm.pool.release(sr.records)
	mm.memoryFreed.Broadcast()
}

// schedule starts the merges that are due; pressed says that a fetcher needs the pool emptied. Once the last
// segment is in, none is: the final merge takes what there is.
func (mm *mergeManager) startDueMerges(fetcherBlocked bool) {
	if mm.segmentsLeft == 0 || mm.ctx.Err() != nil {
		return
	}
	mm.startMemoryToDisk(fetcherBlocked)
	mm.startMemoryToMemory()
	mm.startDiskToDisk()
}

// start runs a merge in the background.
func (mm *mergeManager) startMerge(m *merger, runs []*sortedRun) {
	m.busy = true
	mm.merges.Go(func() {
		if err := mm.merge(m, runs); err != nil {
			mm.fail(err)
		}
		mm.mu.Lock()
		defer mm.mu.Unlock()
		m.busy = false
		mm.startDueMerges(false)
		mm.memoryFreed.Broadcast()
	})
}

// merge replaces pieces, which are on no shelf, by their merge.
func (mm *mergeManager) merge(m *merger, runs []*sortedRun) (err error) {
	defer catchPanic(&err)
	result, err := m.mergeRuns(runs)
	if err != nil {
		return err
	}
	kept, unused := runs, m.output
	if result != nil {
		for _, sr := range runs {
			mm.release(sr)
		}
		kept, unused = []*sortedRun{result}, m.output[len(result.records):]
	}
	mm.mu.Lock()
	defer mm.mu.Unlock()
	mm.pool.release(unused)
	for _, sr := range kept {
		sr.merged = true
		mm.addRun(sr)
	}
	return nil
}

// close waits for the merges, and closes all files.
func (mm *mergeManager) close() {
	mm.merges.Wait()
	mm.diskToDisk.closeInputs()
	for _, sr := range mm.inPlace {
		sr.inPlace.Close()
	}
}

func rawBytes(runs []*sortedRun) (total int64) {
	for _, sr := range runs {
		total += sr.segment.Raw
	}
	return total
}

func sortBySize(runs []*sortedRun) {
	slices.SortFunc(runs, func(a, b *sortedRun) int { return cmp.Compare(a.segment.Length, b.segment.Length) })
}
