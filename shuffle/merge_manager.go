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
	// maxInMemoryRuns limits the runs in the pool, however small they are, since a merge needs a cursor for each.
	maxInMemoryRuns = 2048
)

// A sortedRun is the sorted records of one map, or of several that have been merged. They are in the pool (records), in one
// of the reducer's files (path), or still in a local map's output file (inPlace).
type sortedRun struct {
	segment  run.Segment
	rank     int  // orders equal keys among runs: a map number, or run.Ranked if each record has its own
	firstMap int  // the lowest number among the maps that it holds
	merged   bool // it has been through a merger, so the memory-to-memory merger skips it

	records []byte
	path    string
	inPlace File
	source  *Source // the map output that inPlace reads
}

// A mergeManager holds a reducer's sorted runs. It starts the background merges that keep the runs in memory within the
// pool, and the number of those on disk near the fan-in. It is safe for concurrent use.
type mergeManager struct {
	*attempt
	mergeAt, maxSegment, maxRetained         int64 // in bytes: see MergeAt, SegmentShare and ReleaseShare
	maps                                     int
	fillsPool                                bool // no merge to disk starts at mergeAt while all segments are expected to fit the pool
	memoryMergeAt                            int  // 0 without a memory-to-memory merger
	mergesToFit                              bool // that merger was not asked for, and runs only while it saves a merge to disk
	memoryToDisk, diskToDisk, memoryToMemory *merger
	merges                                   sync.WaitGroup

	mu            sync.Mutex
	memoryFreed   sync.Cond
	pool          pool
	inMemory      []*sortedRun // in the pool, and not being merged
	inMemoryBytes int64
	onDisk        []*sortedRun // in the reducer's files, and not being merged
	inPlace       []*sortedRun
	inPlaceLeft   int   // how many more segments may be read in place
	segmentsLeft  int   // segments that have not arrived yet
	copiedBytes   int64 // uncompressed size of the copied segments, without those read in place
}

func newMergeManager(a *attempt, memory budget, options *ReduceOptions) *mergeManager {
	mm := &mergeManager{attempt: a, maps: options.Maps, segmentsLeft: options.Maps, fillsPool: options.MergeAt == 0}
	mm.memoryFreed.L = &mm.mu
	mm.memoryToDisk, mm.diskToDisk = newMemoryToDiskMerger(a, &memory, options.Partition), newDiskToDiskMerger(a, &memory)
	if options.MemoryMerge {
		mm.memoryToMemory, mm.memoryMergeAt = newMemoryToMemoryMerger(a, &memory), max(2, cmp.Or(options.MemoryMergeAt, a.FanIn))
	} else if options.Maps >= maxInMemoryRuns && mm.fillsPool {
		mm.memoryToMemory, mm.memoryMergeAt, mm.mergesToFit = newMemoryToMemoryMerger(a, &memory), maxInMemoryRuns/2, true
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
		mm.inPlaceLeft = a.FanIn / 2 // the other half is for the runs made from the remaining segments
	}
	mm.pool = newPool(memory[:int(size)])
	offheap.PreferHuge(mm.pool.memory)
	mm.mergeAt = int64(size * cmp.Or(options.MergeAt, defaultMergeAt))
	mm.maxSegment = int64(size * cmp.Or(options.SegmentShare, defaultSegmentShare))
	mm.maxRetained = int64(size * (1 - options.ReleaseShare))
	return mm
}

// reserveInPlace reports whether the final merge will read a local segment straight from the map's output file. A segment of
// one block or less is cheaper to copy.
func (mm *mergeManager) reserveInPlace(segment run.Segment) bool {
	mm.mu.Lock()
	defer mm.mu.Unlock()
	if mm.inPlaceLeft == 0 || segment.Raw <= run.BlockSize {
		return false
	}
	mm.inPlaceLeft--
	return true
}

// reserve allocates pool memory for a run. If the pool is full it waits, but only while a merge is about to free memory, so
// fetchers never wait for each other. If it returns false, the run must be copied to disk.
func (mm *mergeManager) reserve(ctx context.Context, sr *sortedRun) bool {
	if sr.segment.Raw > mm.maxSegment {
		return false
	}
	mm.mu.Lock()
	defer mm.mu.Unlock()
	for ctx.Err() == nil { // the wait needs no cancellation, since every merge ends and signals memoryFreed
		if len(mm.inMemory) < maxInMemoryRuns {
			if sr.records = mm.pool.allocate(int(sr.segment.Raw)); sr.records != nil {
				return true
			}
		}
		mm.startDueMerges(mm.inMemoryBytes >= sr.segment.Raw)
		if !mm.memoryToDisk.busy && (mm.memoryToMemory == nil || !mm.memoryToMemory.busy) {
			break
		}
		mm.memoryFreed.Wait()
	}
	return false
}

// addSegment takes a map's segment from a fetcher, and starts any merge that is now due.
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
		mm.inMemory, mm.inMemoryBytes = append(mm.inMemory, sr), mm.inMemoryBytes+sr.segment.Raw
	}
}

// release frees a run's file or pool memory.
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

// startDueMerges starts each idle merger that has work. The caller holds mu. Nothing starts once the last segment has
// arrived, because the final merge then takes the runs as they are.
func (mm *mergeManager) startDueMerges(fetcherBlocked bool) {
	if mm.segmentsLeft == 0 || mm.ctx.Err() != nil {
		return
	}
	if mm.mergesToFit && len(mm.inMemory) >= maxInMemoryRuns && mm.allWillFit() {
		mm.startMemoryToMemory()
	}
	if !mm.mergesToFit || !mm.memoryToMemory.busy {
		mm.startMemoryToDisk(fetcherBlocked)
	}
	if !mm.mergesToFit {
		mm.startMemoryToMemory()
	}
	mm.startDiskToDisk()
}

// startMerge runs a merge in the background. The caller holds mu.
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

// merge merges runs that the caller has taken out of inMemory or onDisk, and adds the result. If a memory-to-memory merge
// overflows its output, the runs are put back instead.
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

// A pool is the reducer's memory for copied segments. It allocates first-fit from the lowest address, to touch few pages.
type pool struct {
	memory []byte
	free   []extent // sorted by address, with adjacent extents joined
}

type extent struct{ start, end int }

func newPool(memory []byte) pool { return pool{memory, []extent{{0, len(memory)}}} }

// allocate returns size bytes, or nil if no free extent is that large. The size must be positive. The slice's capacity
// reaches to the end of the pool's memory, which is how release finds its offset.
func (p *pool) allocate(size int) []byte {
	for i, s := range p.free {
		if s.end-s.start < size {
			continue
		}
		if p.free[i].start += size; p.free[i].start == s.end {
			p.free = slices.Delete(p.free, i, i+1)
		}
		return p.memory[s.start : s.start+size]
	}
	return nil
}

// release frees a slice that allocate returned, or a prefix or suffix of one.
func (p *pool) release(taken []byte) {
	if len(taken) == 0 {
		return
	}
	start := cap(p.memory) - cap(taken)
	s := extent{start, start + len(taken)}
	from, _ := slices.BinarySearchFunc(p.free, start, func(s extent, start int) int { return cmp.Compare(s.start, start) })
	to := from
	if from > 0 && p.free[from-1].end == s.start {
		from--
		s.start = p.free[from].start
	}
	if to < len(p.free) && p.free[to].start == s.end {
		s.end = p.free[to].end
		to++
	}
	p.free = slices.Replace(p.free, from, to, s)
}
