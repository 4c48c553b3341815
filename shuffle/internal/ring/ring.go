// Package ring owns a map's sort buffer. It is circular, so that new records can be added while older ones are being
// spilled. Read ring.go first.
//
// Each record is stored after its partition number, and never wraps around the buffer's end. When a batch of records is cut
// off for a spill, two arrays of sort entries are placed after it, and the next batch starts after those:
//
//	| … batch 2 ▸      free      | batch 1's records | its entries, twice | batch 2 … |
//	             head            spillStart                               start
//
// A Ring belongs to one goroutine. A Batch may be handed to another, until the ring is told to Release it.
package ring

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/radix"
	"github.com/shuffled/shuffled/shuffle/pair"
)

const (
	// MaxSize is the largest buffer whose offsets fit a sort entry.
	MaxSize = 1<<32 - 4096

	entrySize = 16
	// entryCost is the space for a record's two sort entries. The sort moves entries between two arrays.
	entryCost = 2 * entrySize
	// partitionBytes is the size of a stored partition number.
	partitionBytes = 3

	noSpill = -1
)

// A Ring collects batches of records.
type Ring struct {
	buffer  []byte
	head    int
	room    int // bytes that records and their entries may take before makeRoom must be called again
	records int
	counts  []uint32 // records of the open batch, by partition
	common  []byte   // the start that all keys of the open batch share

	start      int // offset of the open batch, which is the one that takes new records
	wrap       int // offset at which the open batch wrapped around to 0; 0 if it has not
	spillStart int // offset of the batch that is being spilled, or noSpill
	threshold  int
}

// New returns a ring whose batches are full at the given share of buffer, which is aligned to 16 bytes.
func New(buffer []byte, partitions int, share float64) *Ring {
	buffer = buffer[:len(buffer)/entrySize*entrySize]
	return &Ring{buffer: buffer, counts: make([]uint32, partitions), spillStart: noSpill, threshold: int(share * float64(len(buffer)))}
}

// Cost is the room that a record takes.
func Cost(key, value []byte) int { return partitionBytes + pair.Size(key, value) + entryCost }

// Add appends a record. It returns false if the open batch is full, or has run into the batch that is being spilled.
func (r *Ring) Add(partition int, key, value []byte) bool {
	size := partitionBytes + pair.Size(key, value)
	if size+entryCost > r.room && !r.makeRoom(size) {
		return false
	}
	record := r.buffer[r.head:]
	binary.LittleEndian.PutUint32(record, uint32(partition)) // the record overwrites the fourth byte
	pair.Put(record[partitionBytes:], key, value)
	r.head += size
	if r.records == 0 {
		r.common = record[size-len(value)-len(key):][:len(key)]
	} else if len(r.common) > 0 && !bytes.HasPrefix(key, r.common) {
		r.common = r.common[:radix.CommonPrefixLength(key, r.common)]
	}
	r.room -= size + entryCost
	r.records++
	r.counts[partition]++
	return true
}

// makeRoom finds space for a record, and wraps around if necessary. It leaves enough contiguous space for the open batch's
// sort entries, counting the space that the running spill will free.
func (r *Ring) makeRoom(size int) bool {
	if r.records == 0 && r.spillStart == noSpill {
		r.start, r.head, r.wrap = 0, 0, 0
	}
	budget := r.threshold - r.Used()
	if r.records == 0 {
		budget = max(budget, size+entryCost)
	}
	entries := r.records * entryCost
	if r.wrap == 0 {
		toEnd := len(r.buffer) - r.head
		if r.tryRoom(size, min(budget, max(toEnd-entries, min(toEnd, r.start-entries)), r.roomBeforeSpill(r.head))) {
			return true
		}
		if r.spillStart >= r.head || !r.tryRoom(size, min(budget, r.start-entries, r.roomBeforeSpill(0))) {
			return false
		}
		r.wrap, r.head = r.head, 0
		return true
	}
	return r.tryRoom(size, min(budget, r.start-r.head-entries, r.roomBeforeSpill(r.head)))
}

// tryRoom sets r.room and returns true, if a record of that size fits in room.
func (r *Ring) tryRoom(size, room int) bool {
	if size+entryCost > room {
		return false
	}
	r.room = room
	return true
}

// roomBeforeSpill is the distance from a position to the batch that is being spilled, or the buffer's size if none lies
// ahead.
func (r *Ring) roomBeforeSpill(position int) int {
	if r.spillStart >= position {
		return r.spillStart - position
	}
	return len(r.buffer)
}

// Used is the space that the open batch needs, including its sort entries.
func (r *Ring) Used() int {
	bytes := r.head - r.start
	if r.wrap > 0 {
		bytes += r.wrap
	}
	return bytes + r.records*entryCost
}

// Cut closes the open batch, and returns it to be spilled. The previous batch must have been released.
func (r *Ring) Cut() *Batch {
	batch := &Batch{buffer: r.buffer, ranges: [2][2]int{{r.start, r.head}}, ends: slices.Clone(r.counts), depth: len(r.common)}
	clear(r.counts)
	if r.wrap > 0 {
		batch.ranges = [2][2]int{{r.start, r.wrap}, {0, r.head}}
	}
	size := r.records * entryCost
	at := (r.head + entrySize - 1) / entrySize * entrySize
	if at+size > len(r.buffer) {
		at = 0
	}
	entries := offheap.Slice[radix.Entry](r.buffer[at : at+size])
	batch.entries, batch.spare = entries[:r.records], entries[r.records:]

	r.spillStart, r.start, r.head = r.start, at+size, at+size
	r.wrap, r.room, r.records = 0, 0, 0
	return batch
}

// Release frees the space of the batch that was being spilled.
func (r *Ring) Release() { r.spillStart = noSpill }
