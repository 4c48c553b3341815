package shuffle

import "github.com/shuffled/shuffled/shuffle/internal/run"

// newMemoryToDiskMerger returns the merger that empties the pool: it merges the runs in memory into one file. It is the only
// merger that runs a stream combiner, because in a later merge starting a command costs more than it saves.
func newMemoryToDiskMerger(a *attempt, memory *budget, partition int) *merger {
	m := newMerger(a, memory, 0, func(s *Stats) *int64 { return &s.MemoryToDiskMerges })
	m.writer = run.NewWriter(memory.take(run.WriterMemory), a.codec, a.reportProgress)
	if a.Combiner.Commutative && a.Combiner.Stream != nil {
		m.runner, m.partition = newCombinerRunner(a, memory), partition
	}
	return m
}

// startMemoryToDisk merges all runs in the pool to disk in the background, if the pool has reached its threshold of bytes or
// of runs, or if a fetcher is waiting for the memory that they hold.
func (mm *mergeManager) startMemoryToDisk(fetcherBlocked bool) {
	overThreshold := mm.inMemoryBytes >= mm.mergeAt && (!mm.fillsPool || !mm.allWillFit())
	full := fetcherBlocked || len(mm.inMemory) >= maxInMemoryRuns || overThreshold
	if full && len(mm.inMemory) > 0 && !mm.memoryToDisk.busy {
		mm.startMerge(mm.memoryToDisk, mm.inMemory)
		mm.inMemory, mm.inMemoryBytes = nil, 0
	}
}

// allWillFit reports whether the pool can hold all segments, if those to come are as large as those that have arrived.
func (mm *mergeManager) allWillFit() bool {
	return float64(mm.copiedBytes)*float64(mm.maps) <= float64(len(mm.pool.memory))*float64(mm.maps-mm.segmentsLeft)
}

// evictForFinalMerge merges the smallest runs in the pool to disk, until at most maxRetained bytes stay in memory.
func (mm *mergeManager) evictForFinalMerge() error {
	var evicted []*sortedRun
	sortBySize(mm.inMemory)
	for ; mm.inMemoryBytes > mm.maxRetained; mm.inMemory = mm.inMemory[1:] {
		evicted, mm.inMemoryBytes = append(evicted, mm.inMemory[0]), mm.inMemoryBytes-mm.inMemory[0].segment.Raw
	}
	if len(evicted) == 0 {
		return nil
	}
	return mm.merge(mm.memoryToDisk, evicted)
}
