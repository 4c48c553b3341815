package ring

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
	"github.com/shuffled/shuffled/shuffle/internal/radix"
	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// A batch is larger than a core's cache, so each pass over its records prefetches about prefetchBytes ahead.
const prefetchBytes = 2048

// A Batch is the records of one spill.
type Batch struct {
	buffer         []byte
	ranges         [2][2]int // start and end offsets of the records, before and after the wrap-around
	entries, spare []radix.Entry
	ends           []uint32 // where each partition's entries end; before GroupByPartition, how many it has
	depth          int      // how many leading bytes all keys share
	sorter         radix.Sorter
}

// GroupByPartition builds the records' sort entries, grouped by partition. It must be called first.
func (b *Batch) GroupByPartition() {
	var start uint32
	for partition, count := range b.ends {
		b.ends[partition], start = start, start+count
	}
	for _, bounds := range b.ranges {
		for at := bounds[0]; at < bounds[1]; {
			next := &b.ends[binary.LittleEndian.Uint32(b.buffer[at:])&(1<<(8*partitionBytes)-1)]
			key, value, end := pair.Bounds(b.buffer, at+partitionBytes)
			b.entries[*next] = radix.Entry{Prefix: run.Prefix(b.buffer[key+b.depth : value]), Offset: uint32(at + partitionBytes), Size: uint32(end - at - partitionBytes)}
			*next++
			prefetch.At(b.buffer, at+prefetchBytes, min(end-at, 256))
			at = end
		}
	}
}

func (b *Batch) Len() int { return len(b.entries) }

// Partition returns a partition's records in the order of their collection.
func (b *Batch) Partition(partition int) Records {
	var start uint32
	if partition > 0 {
		start = b.ends[partition-1]
	}
	size := b.ranges[0][1] - b.ranges[0][0] + b.ranges[1][1] - b.ranges[1][0]
	ahead := min(2+prefetchBytes*len(b.entries)/max(size, 1), radix.Lookahead)
	return Records{buffer: b.buffer, entries: b.entries[start:b.ends[partition]], ahead: ahead}
}

// Sort orders a partition's records by key, and says whether a key repeats.
func (b *Batch) Sort(records Records) (repeats bool) {
	// Every partition uses the start of the spare array, so that stays in the cache.
	return b.sorter.Sort(b.buffer, records.entries, b.spare[:len(records.entries)], b.depth)
}

// Records steps through a partition.
type Records struct {
	buffer  []byte
	entries []radix.Entry
	next    int
	ahead   int // how many records in advance Next prefetches
}

func (r *Records) Len() int { return len(r.entries) }

// Next returns the next record as [pair.Put] wrote it, or nil.
func (r *Records) Next() []byte {
	if r.next == len(r.entries) {
		return nil
	}
	if ahead := r.next + r.ahead; ahead < len(r.entries) {
		prefetch.At(r.buffer, int(r.entries[ahead].Offset), min(int(r.entries[ahead].Size), 2*prefetchBytes))
	}
	entry := r.entries[r.next]
	r.next++
	return r.buffer[entry.Offset:][:entry.Size]
}
