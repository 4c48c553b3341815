package shuffle

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/internal/table"
)

// A keyFolder folds an unsorted reducer's records by key, in a hash table. Only what leaves the table is sorted:
// each key once if they all fit, and otherwise in spills, which is what bounds the memory.
type keyFolder struct {
	sorter *sorter
	table  *table.Table // nil if the memory is too small for one
}

// newKeyFolder takes two thirds of the memory that the merges' buffers leave; the rest is for the pool.
func newKeyFolder(a *attempt, memory *budget) *keyFolder {
	k := &keyFolder{}
	fanIn := max(2, a.FanIn/2)
	size := (len(*memory) - sorterMemory(fanIn) - mergersMemory(a.FanIn)) / 3 * 2
	own := budget(memory.take(sorterMemory(fanIn) + size))
	k.table = newTable(a, &own, size, reduceSeed, k.sort)
	k.sorter = newSorter(a, own, sorterOptions{partitions: 1, fanIn: fanIn, spillAt: defaultSpillAt, combining: &combining{attempt: a}})
	return k
}

func (k *keyFolder) sort(key, value []byte) error {
	if err := checkRecord(key, value); err != nil {
		return err
	}
	return k.sorter.add(0, key, value)
}

// fold reads all of in, and returns a merge of one record per key, with their count.
func (k *keyFolder) fold(in *run.Merge) (*run.Merge, int64, error) {
	stream := &Stream{merge: in, tick: k.sorter.tick}
	for stream.Next() {
		if err := k.add(stream.Key(), stream.Value()); err != nil {
			return nil, 0, err
		}
	}
	if err := stream.Err(); err != nil {
		return nil, 0, err
	}
	if k.table != nil {
		if err := k.table.Close(); err != nil {
			return nil, 0, err
		}
	}
	folded, err := k.sorter.finish()
	if err != nil {
		return nil, 0, err
	}
	k.sorter.countCombined(stream.records, k.sorter.combined)
	indexes, err := k.sorter.openSpills([]spill{folded})
	if err != nil {
		return nil, 0, err
	}
	_, err = k.sorter.startMerge(indexes, nil, 0)
	return k.sorter.merge, folded.records, err
}

func (k *keyFolder) add(key, value []byte) error {
	switch {
	case k.table == nil:
		return k.sort(key, value)
	case k.sorter.Combiner.Fold != nil:
		return k.table.Add(key, value)
	case len(value) != 8:
		return notUint64(value)
	}
	return k.table.AddUint64(key, binary.LittleEndian.Uint64(value))
}
