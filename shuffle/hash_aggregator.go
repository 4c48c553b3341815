package shuffle

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/internal/table"
)

// A hashAggregator folds an unsorted reducer's records by key, in a hash table. Only the records that leave the table are
// sorted. If all keys fit, that is one record per key. Otherwise the sorter spills, which bounds the memory.
type hashAggregator struct {
	sorter *sorter
	table  *table.Table // nil if the memory is too small for one
}

// newHashAggregator takes two thirds of the memory that is left after the merges' buffers. The rest is for the pool.
func newHashAggregator(a *attempt, memory *budget) *hashAggregator {
	h := &hashAggregator{}
	fanIn := max(2, a.FanIn/2)
	size := (len(*memory) - sorterMemory(fanIn) - mergersMemory(a.FanIn)) / 3 * 2
	own := budget(memory.take(sorterMemory(fanIn) + size))
	h.table = newTable(a, &own, size, reduceSeed, h.sort)
	h.sorter = newSorter(a, own, sorterOptions{partitions: 1, fanIn: fanIn, spillAt: defaultSpillAt, runner: &combinerRunner{attempt: a}})
	return h
}

func (h *hashAggregator) sort(key, value []byte) error {
	if err := checkRecord(key, value); err != nil {
		return err
	}
	return h.sorter.add(0, key, value)
}

// aggregate reads all of in. It returns a merge with one record per key, and the number of those records.
func (h *hashAggregator) aggregate(in *run.Merge) (*run.Merge, int64, error) {
	stream := &Stream{merge: in, onProgress: h.sorter.reportProgress}
	for stream.Next() {
		if err := h.add(stream.Key(), stream.Value()); err != nil {
			return nil, 0, err
		}
	}
	if err := stream.Err(); err != nil {
		return nil, 0, err
	}
	if h.table != nil {
		if err := h.table.Close(); err != nil {
			return nil, 0, err
		}
	}
	folded, err := h.sorter.finish()
	if err != nil {
		return nil, 0, err
	}
	h.sorter.countCombined(stream.records, h.sorter.recordsFolded)
	indexes, err := h.sorter.openSpills([]spill{folded})
	if err != nil {
		return nil, 0, err
	}
	_, err = h.sorter.startMerge(indexes, nil, 0)
	return h.sorter.merge, folded.records, err
}

func (h *hashAggregator) add(key, value []byte) error {
	switch {
	case h.table == nil:
		return h.sort(key, value)
	case h.sorter.Combiner.Fold != nil:
		return h.table.Add(key, value)
	case len(value) != 8:
		return notUint64(value)
	}
	return h.table.AddUint64(key, binary.LittleEndian.Uint64(value))
}
