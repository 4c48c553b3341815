package table

import "github.com/shuffled/shuffled/shuffle/internal/offheap"

const (
	// MinMemory is the least memory that a table needs. More than MaxMemory brings almost no gain.
	MinMemory = 256 << 10
	MaxMemory = 200 << 20

	stagedSize = 4 * maxItem
	// keyReserve is the most heap space that the long keys of two batches can need. Values may not use it.
	keyReserve = 2 * (stagedSize + batchSize*2*cellSize + batchSize)
	// bypassFactor is the length of a bypass, as a multiple of the records that the table took since its last flush.
	bypassFactor = 16
)

// New returns a table that works in memory, which is aligned to 8 bytes.
func New(memory []byte, options Options) *Table {
	take := func(size int) []byte {
		taken := memory[: size&^63 : size&^63]
		memory = memory[len(taken):]
		return taken
	}
	t := &Table{options: options}
	t.short.filling, t.short.prefetched = &batch[ShortKey]{staged: take(stagedSize)[:0]}, &batch[ShortKey]{staged: take(stagedSize)[:0]}
	t.long.filling, t.long.prefetched = &batch[stagedKey]{staged: take(stagedSize)[:0]}, &batch[stagedKey]{staged: take(stagedSize)[:0]}
	t.short.seed = options.Seed ^ 0xa0761d6478bd642f
	tenth := len(memory) / 10
	t.short.start(take(5 * tenth))
	t.long.start(take(3 * tenth / 2))
	t.heap.memory = memory
	t.heap.reset()
	offheap.PreferHuge(memory)
	return t
}

// makeRoom ensures that two more batches of each kind fit, by growing the slots or else by flushing. It folds all pending
// records first, because either would invalidate their home slots.
func (t *Table) makeRoom() error {
	if !t.short.nearlyFull() && !t.long.nearlyFull() && !t.heapIsFull() {
		return nil
	}
	if err := t.foldPending(); err != nil {
		return err
	}
	if t.short.nearlyFull() && t.short.level > 0 {
		t.short.grow()
	}
	if t.long.nearlyFull() && t.long.level > 0 {
		growLong(&t.long.slotArray)
	}
	if t.short.nearlyFull() || t.long.nearlyFull() || t.heapIsFull() {
		return t.flush()
	}
	return nil
}

func (t *Table) heapIsFull() bool { return t.heap.room() < keyReserve+2*maxItem }

// bypassAfter returns how many records are to bypass a table that filled up with that many keys after that many records.
// If under a fifth of the records repeated a key, the table is not worth its cost.
func bypassAfter(seen, keys int) int {
	if repeats := seen - keys; repeats < seen/5 {
		return bypassFactor * seen
	}
	return 0
}

// flush emits all records and empties the table.
func (t *Table) flush() error {
	t.bypassLeft = bypassAfter(t.seen, t.short.keys+t.long.keys)
	err := t.emitAll()
	t.short.reset()
	t.long.reset()
	t.heap.reset()
	t.seen = 0
	return err
}
