package table

// An Inbox gathers records with short keys for a table under FoldUint64. Its owner holds it by value, and Put is
// inlined: each pointer on the way to a record's place would delay the next record by a load.
type Inbox struct {
	size    int
	records [batchSize]shortSlot
}

// Room is the number of records that Put may still take.
func (in *Inbox) Room() int { return batchSize - in.size }

// Put adds a record, for which there must be Room.
func (in *Inbox) Put(key Short, value uint64) {
	n := in.size
	in.size = n + 1
	in.records[uint(n)%batchSize] = shortSlot{key, value}
}

// AddVia is AddUint64 for a table that has an inbox.
func (t *Table) AddVia(in *Inbox, key []byte, value uint64) error {
	if in.Room() == 0 {
		if err := t.Take(in); err != nil {
			return err
		}
	}
	if len(key) > maxShort {
		return t.AddUint64(key, value)
	}
	in.Put(packShort(key), value)
	return nil
}

// Take empties an inbox into the table.
func (t *Table) Take(in *Inbox) error {
	records := in.records[:in.size]
	in.size = 0
	if open := t.short.open; t.aside == 0 && open.size == 0 {
		open.size = copy(open.records[:], records)
		return t.drainShort()
	}
	for _, r := range records {
		if err := t.AddUint64(r.key.unpack(&t.taken), r.cell); err != nil {
			return err
		}
	}
	return nil
}
