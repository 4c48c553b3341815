package table

// A place locates some bytes: [length: 16 bits] [capacity: 16 bits] [offset: 32 bits].
type place uint64

// vacant is the place of the value of a key whose values so far have all been emitted. Its capacity is 0.
const vacant place = 0xffff << 48

func newPlace(offset, capacity, length int) place {
	return place(length)<<48 | place(capacity)<<32 | place(offset)
}

func (p place) offset() int             { return int(uint32(p)) }
func (p place) capacity() int           { return int(uint16(p >> 32)) }
func (p place) in(memory []byte) []byte { return memory[p.offset():][: p>>48 : p>>48] }

// foldBytes folds a value into its key's cell, or emits the result if there is no room for it.
func (t *Table) foldBytes(key []byte, cell *uint64, found bool, value []byte) (err error) {
	old := vacant
	if found {
		old = place(*cell)
	}
	if old != vacant {
		if t.folded, err = t.options.Fold(t.folded[:0], old.in(t.heap.memory), value); err != nil {
			return err
		}
		value = t.folded
	}
	offset, capacity := old.offset(), old.capacity()
	if len(value) > capacity {
		capacity = len(value)
		if old != vacant {
			capacity += capacity / 2 // it has grown, and may go on
		}
		if len(value) > maxItem || capacity > t.heap.room()-keyReserve {
			*cell = uint64(vacant)
			return t.options.Emit(key, value)
		}
		offset = t.heap.addValue(capacity)
	}
	copy(t.heap.memory[offset:], value)
	*cell = uint64(newPlace(offset, capacity, len(value)))
	return nil
}

// passLargeValue emits a record that the table cannot hold, after the earlier values of its key.
func (t *Table) passLargeValue(key, value []byte) error {
	if err := t.settle(); err != nil {
		return err
	}
	if err := t.makeRoom(); err != nil {
		return err
	}
	if t.aside == 0 { // or else the table is empty, and must stay so
		cell, found := t.cellOf(key)
		if found {
			if err := t.emit(key, *cell); err != nil {
				return err
			}
		}
		*cell = uint64(vacant)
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
