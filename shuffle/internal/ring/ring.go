// Package ring is a map's sort buffer: a circle of bytes that fills at its head while an older arc is spilled.
//
// Records are appended, each after its partition's number, and never straddle the buffer's end. When a batch of
// them is cut off for a spill, two arrays of sort entries are laid after it, and the next batch starts after those:
//
//	| … batch 2 ▸      free      | batch 1's records | its entries, twice | batch 2 … |
//	             head            busy                                     start
//
// A Ring belongs to one goroutine. A Batch may be handed to another, until the ring is told to Release it.
package ring

import (
	"encoding/binary"
	"slices"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/radix"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

const (
	// MaxSize is the largest buffer whose offsets fit a sort entry.
	MaxSize = 1<<32 - 4096

	entrySize = 16
	// entryCost is a record's entry and the spare one that the sort moves it to.
	entryCost = 2 * entrySize
	// labelSize is the length of a partition's number.
	partitionBytes = 3

	noSpill = -1
)

// A Ring collects batches of records.
type Ring struct {
	buffer  []byte
	head    int
	room    int // what may be spent, on records and their entries, before makeRoom must look again
	records int
	counts  []uint32 // of those records, by partition

	start      int // of the open batch
	wrap       int // where the open batch stopped to go on at 0; 0 if it has not
	spillStart int // the start of the batch that is being spilled, or idle
	threshold  int
}

// New returns a ring whose batches are full at the given share of buffer, which is aligned to 16 bytes.
func New(buffer []byte, partitions int, share float64) *Ring {
	buffer = buffer[:len(buffer)/entrySize*entrySize]
	return &Ring{buffer: buffer, counts: make([]uint32, partitions), spillStart: noSpill, threshold: int(share * float64(len(buffer)))}
}

// Cost is the room that a record takes.
func Cost(key, value []byte) int { return partitionBytes + run.Size(key, value) + entryCost }

// Add appends a record, unless the open batch is full or has reached the busy one.
func (r *Ring) Add(partition int, key, value []byte) bool {
	size := partitionBytes + run.Size(key, value)
	if size+entryCost > r.room && !r.makeRoom(size) {
		return false
	}
	record := r.buffer[r.head:]
	binary.LittleEndian.PutUint32(record, uint32(partition)) // the record overwrites the fourth byte
	run.Put(record[partitionBytes:], key, value)
	r.head += size
	r.room -= size + entryCost
	r.records++
	r.counts[partition]++
	return true
}

// makeRoom finds a place for a record, wrapping around if need be. Wherever it goes, the batch's entries must
// still fit in one piece once the busy batch is gone.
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

// place accepts room if a record fits it.
func (r *Ring) tryRoom(size, room int) bool {
	if size+entryCost > room {
		return false
	}
	r.room = room
	return true
}

// beforeBusy is the distance from a position up to the busy batch, if that lies ahead.
func (r *Ring) roomBeforeSpill(position int) int {
	if r.spillStart >= position {
		return r.spillStart - position
	}
	return len(r.buffer)
}

// Used is the cost of the open batch.
func (r *Ring) Used() int {
	bytes := r.head - r.start
	if r.wrap > 0 {
		bytes += r.wrap
	}
	return bytes + r.records*entryCost
}

// Cut closes the open batch, which is busy until Release. No other batch may be busy.
func (r *Ring) Cut() *Batch {
	batch := &Batch{buffer: r.buffer, ranges: [2][2]int{{r.start, r.head}}, ends: slices.Clone(r.counts)}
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

// Release frees the busy batch's arc.
func (r *Ring) Release() { r.spillStart = noSpill }
