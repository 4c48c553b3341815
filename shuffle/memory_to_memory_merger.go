package shuffle

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// newMemoryToMemoryMerger returns the merger that joins many small runs in the pool into one, which stays in the pool.
func newMemoryToMemoryMerger(a *attempt, memory *budget) *merger {
	return newMerger(a, memory, 0, func(s *Stats) *int64 { return &s.MemoryToMemoryMerges })
}

// startMemoryToMemory merges the pool's unmerged runs in the background, if there are enough and the pool has room for the
// result.
func (mm *mergeManager) startMemoryToMemory() {
	if mm.memoryToMemory == nil || mm.memoryToMemory.busy || len(mm.inMemory) < mm.memoryMergeAt {
		return
	}
	merged := func(sr *sortedRun) bool { return sr.merged }
	fresh := slices.DeleteFunc(slices.Clone(mm.inMemory), merged)
	if len(fresh) < mm.memoryMergeAt {
		return
	}
	if mm.memoryToMemory.output = mm.pool.allocate(rankedSize(fresh)); mm.memoryToMemory.output != nil {
		mm.inMemory = slices.DeleteFunc(mm.inMemory, func(sr *sortedRun) bool { return !merged(sr) })
		mm.inMemoryBytes -= rawBytes(fresh)
		mm.startMerge(mm.memoryToMemory, fresh)
	}
}

func (m *merger) writeMemory(result *sortedRun) error {
	out := memorySink{output: m.output, onProgress: m.reportProgress}
	err := m.writeRecords(&out)
	result.records = m.output[:out.used]
	result.segment = run.Segment{Length: int64(out.used), Raw: int64(out.used), Records: out.records}
	return err
}

// rankedSize is the size of the runs' records once each has its map number in front.
func rankedSize(runs []*sortedRun) (size int) {
	var encoded [binary.MaxVarintLen64]byte
	for _, sr := range runs {
		size += int(sr.segment.Raw) + int(sr.segment.Records)*binary.PutUvarint(encoded[:], uint64(sr.rank))
	}
	return size
}

var errOutputFull = errors.New("no room in the pool")

// A memorySink writes records to memory, without block headers or checksums.
type memorySink struct {
	output     []byte
	used       int
	records    int64
	onProgress func() error
}

func (r *memorySink) AddRanked(rank int, key, value []byte) error {
	r.used += binary.PutUvarint(r.output[r.used:], uint64(rank)) // rankedSize has reserved room for the rank
	return r.Add(key, value)
}

func (r *memorySink) Add(key, value []byte) error {
	size := pair.Size(key, value)
	if r.used+size > len(r.output) {
		return errOutputFull
	}
	pair.Put(r.output[r.used:], key, value)
	r.used += size
	if r.records++; r.records%progressInterval == 0 {
		return r.onProgress()
	}
	return nil
}
