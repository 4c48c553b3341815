package table

import "github.com/shuffled/shuffled/shuffle/internal/run"

// An InputBatch gathers records with short keys for a table under FoldUint64. The collector holds it by value and Put is
// inlined, so adding a record follows no pointer.
type InputBatch struct {
	size    int
	records [batchSize]shortSlot
}

// Room is the number of records that Put may still take.
func (in *InputBatch) Room() int { return batchSize - in.size }

// Put adds a record, for which there must be Room.
func (in *InputBatch) Put(key ShortKey, value uint64) {
	n := in.size
	in.size = n + 1
	in.records[uint(n)%batchSize] = shortSlot{key, value}
}

// PutIfShort adds a record if its key is short, and reports whether it did.
func (in *InputBatch) PutIfShort(key []byte, value uint64) (short bool) {
	if len(key) > maxShort {
		return false
	}
	in.Put(packShort(key), value)
	return true
}

// AddBatch moves an input batch's records into the table.
func (t *Table) AddBatch(in *InputBatch) error {
	records := in.records[:in.size]
	if in.size = 0; len(records) == 0 {
		return nil
	}
	if t.short.filling.size > 0 { // a bypass ended in the middle of the last input batch
		if err := t.drainShort(); err != nil {
			return err
		}
	}
	if filling := t.short.filling; t.bypassLeft == 0 {
		filling.size = copy(filling.records[:], records)
		return t.drainShort()
	}
	for _, r := range records {
		if err := t.AddUint64(r.key.unpack(&t.taken), r.cell); err != nil {
			return err
		}
	}
	return nil
}

// Digest adds the batch's records to a checksum, with the same result as MixShort on each.
func (in *InputBatch) Digest(sum uint64) uint64 {
	for _, r := range in.records[:in.size] {
		sum = mix(sum, r)
	}
	return sum
}

// MixShort adds a record to a checksum if its key is short, and reports whether it did.
func MixShort(sum *uint64, key []byte, value uint64) (short bool) {
	if len(key) > maxShort {
		return false
	}
	*sum = mix(*sum, shortSlot{packShort(key), value})
	return true
}

// mix hashes the record separately first, so that only the last step depends on sum and records can overlap in the
// processor.
func mix(sum uint64, r shortSlot) uint64 {
	return run.Mix(sum, run.Mix(run.Mix(run.Mix(0, r.key.low), r.key.high), r.cell))
}
