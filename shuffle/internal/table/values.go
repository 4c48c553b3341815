package table

// A place locates a value under Fold: [length: 16 bits] [capacity: 16 bits] [offset: 32 bits].
type place uint64

// vacant is the place of a key whose values so far have all been emitted. Its capacity is 0.
const vacant place = 0xffff << 48

func newPlace(offset, capacity, length int) place {
	return place(length)<<48 | place(capacity)<<32 | place(offset)
}

func (p place) offset() int             { return int(uint32(p)) }
func (p place) capacity() int           { return int(uint16(p >> 32)) }
func (p place) in(memory []byte) []byte { return memory[p.offset():][: p>>48 : p>>48] }

func (t *Table) foldBytes(b *batch) error {
	for i := range b.records[:b.size] {
		record := &b.records[i]
		s := t.find(record, b.staged, b.homes[i])
		if s.high == 0 {
			t.occupy(s, record, b.staged)
			s.value = uint64(vacant)
		}
		value := place(record.value).in(b.staged)
		if old := place(s.value); old != vacant {
			var err error
			if t.folded, err = t.options.Fold(t.folded[:0], old.in(t.heap), value); err != nil {
				return err
			}
			value = t.folded
		}
		if err := t.store(s, value); err != nil {
			return err
		}
	}
	return nil
}

// store makes value a slot's, or emits it if there is no room for it.
func (t *Table) store(s *slot, value []byte) error {
	old := place(s.value)
	offset, capacity := old.offset(), old.capacity()
	if len(value) > capacity {
		offset, capacity = len(t.heap), len(value)
		if old != vacant {
			capacity += capacity / 2 // it has grown, and may go on
		}
		if len(value) > maxItem || capacity > t.heapRoom()-len(t.open.staged)-len(t.due.staged) {
			s.value = uint64(vacant)
			return t.options.Emit(t.key(s), value)
		}
		t.heap = t.heap[:offset+capacity]
	}
	copy(t.heap[offset:], value)
	s.value = uint64(newPlace(offset, capacity, len(value)))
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
	b := t.open
	record := b.pack(key, 0)
	s := t.find(&record, b.staged, t.home(&record, len(t.slots)))
	b.staged = b.staged[:0]
	if s.high != 0 {
		if err := t.emit(s); err != nil {
			return err
		}
		s.value = uint64(vacant)
	}
	return t.options.Emit(key, value)
}
