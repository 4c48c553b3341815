package table

// A location says where some bytes are in a buffer: [length: 16 bits] [capacity: 16 bits] [offset: 32 bits].
type location uint64

// noValue is the location in the cell of a key whose values so far have all been emitted. Its capacity is 0.
const noValue location = 0xffff << 48

func newLocation(offset, capacity, length int) location {
	return location(length)<<48 | location(capacity)<<32 | location(offset)
}

func (p location) offset() int             { return int(uint32(p)) }
func (p location) capacity() int           { return int(uint16(p >> 32)) }
func (p location) in(memory []byte) []byte { return memory[p.offset():][: p>>48 : p>>48] }

// foldBytes folds a value into its key's cell, or emits the result if there is no room for it.
func (t *Table) foldBytes(key []byte, cell *uint64, found bool, value []byte) (err error) {
	old := noValue
	if found {
		old = location(*cell)
	}
	if old != noValue {
		if t.folded, err = t.options.Fold(t.folded[:0], old.in(t.heap.memory), value); err != nil {
			return err
		}
		value = t.folded
	}
	offset, capacity := old.offset(), old.capacity()
	if len(value) > capacity {
		capacity = len(value)
		if old != noValue {
			capacity += capacity / 2 // a value that has grown is likely to grow again
		}
		if len(value) > maxItem || capacity > t.heap.room()-keyReserve {
			*cell = uint64(noValue)
			return t.options.Emit(key, value)
		}
		offset = t.heap.addValue(capacity)
	}
	copy(t.heap.memory[offset:], value)
	*cell = uint64(newLocation(offset, capacity, len(value)))
	return nil
}

// bypassLargeValue emits a record whose value is too large for the table. It emits the key's folded value first, to keep the
// order.
func (t *Table) bypassLargeValue(key, value []byte) error {
	if err := t.foldPending(); err != nil {
		return err
	}
	if err := t.makeRoom(); err != nil {
		return err
	}
	if t.bypassLeft == 0 { // during a bypass the table is empty, and must stay empty
		cell, found := t.cellOf(key)
		if found {
			if err := t.emit(key, *cell); err != nil {
				return err
			}
		}
		*cell = uint64(noValue)
	}
	return t.options.Emit(key, value)
}

func (t *Table) cellOf(key []byte) (cell *uint64, found bool) {
	if len(key) > maxShort {
		return t.longCell(key, t.hash(key))
	}
	short := packShort(key)
	return t.short.cell(short, short.home(t.short.seed, len(t.short.slots))*shortSlotSize)
}
