package ring

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/radix"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A Batch is the records of one spill.
type Batch struct {
	buffer         []byte
	pieces         [2][2]int // where the records lie: before the wrap, and after it
	entries, spare []radix.Entry
	ends           []uint32 // of each partition's entries
	sorter         radix.Sorter
}

// Len is the number of records.
func (b *Batch) Len() int { return len(b.entries) }

// Divide makes the records' entries, and groups them by partition. It must be called first.
func (b *Batch) Divide(partitions int) {
	b.ends = make([]uint32, partitions)
	next := 0
	for _, piece := range b.pieces {
		for at := piece[0]; at < piece[1]; next++ {
			partition := binary.LittleEndian.Uint32(b.buffer[at:]) & (1<<(8*labelSize) - 1)
			key, value, end := run.Bounds(b.buffer, at+labelSize)
			b.entries[next] = radix.Entry{Prefix: run.Prefix(b.buffer[key:value]), Offset: uint32(at + labelSize), Partition: partition}
			b.ends[partition]++
			at = end
		}
	}
	if partitions == 1 {
		return
	}
	var start uint32
	for partition, count := range b.ends {
		b.ends[partition], start = start, start+count
	}
	for _, entry := range b.entries {
		b.spare[b.ends[entry.Partition]] = entry
		b.ends[entry.Partition]++
	}
	b.entries, b.spare = b.spare, b.entries
}

// Partition returns a partition's records in the order of their collection.
func (b *Batch) Partition(partition int) Records {
	var start uint32
	if partition > 0 {
		start = b.ends[partition-1]
	}
	return Records{buffer: b.buffer, entries: b.entries[start:b.ends[partition]]}
}

// Sort orders a partition's records by key, and says whether a key repeats.
func (b *Batch) Sort(records Records) (repeats bool) {
	// Every partition uses the start of the spare array, which so stays in the cache.
	return b.sorter.Sort(b.buffer, records.entries, b.spare[:len(records.entries)])
}

// lookahead is how many records are fetched from memory at once.
const lookahead = 32

// Records steps through a partition.
type Records struct {
	buffer  []byte
	entries []radix.Entry
	next    int
	touched byte // keeps the compiler from dropping the loads of touch
}

// Len is the number of records.
func (r *Records) Len() int { return len(r.entries) }

// Next returns the next record as [run.Put] wrote it, or nil.
func (r *Records) Next() []byte {
	if r.next == len(r.entries) {
		return nil
	}
	if r.next%lookahead == 0 {
		r.touch()
	}
	at := int(r.entries[r.next].Offset)
	r.next++
	_, _, end := run.Bounds(r.buffer, at)
	return r.buffer[at:end]
}

// touch loads the coming records' first cache lines. Sorted records lie all over the buffer, and loads that do not
// depend on each other wait for memory together.
func (r *Records) touch() {
	sum, last := r.touched, len(r.buffer)-1
	for _, entry := range r.entries[r.next:min(r.next+lookahead, len(r.entries))] {
		at := int(entry.Offset)
		sum += r.buffer[at] + r.buffer[min(at+56, last)] + r.buffer[min(at+112, last)]
	}
	r.touched = sum
}
