package table

import "github.com/shuffled/shuffled/shuffle/internal/run"

// An Inbox gathers records with short keys for a table under FoldUint64. Its owner holds it by value, and Put is
// inlined: each pointer on the way to a record's place would delay the next record by a load.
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

// Offer is Put for any key. It says whether the key was short, and so was taken.
func (in *InputBatch) PutIfShort(key []byte, value uint64) (short bool) {
	if len(key) > maxShort {
		return false
	}
	in.Put(packShort(key), value)
	return true
}

// Take empties an inbox into the table.
func (t *Table) AddBatch(in *InputBatch) error {
	records := in.records[:in.size]
	if in.size = 0; len(records) == 0 {
		return nil
	}
	if t.short.filling.size > 0 { // the end of a rest has left some there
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

// Digest mixes the inbox's records into a checksum, as MixShort does one by one.
func (in *InputBatch) Digest(sum uint64) uint64 {
	for _, r := range in.records[:in.size] {
		sum = mix(sum, r)
	}
	return sum
}

// MixShort mixes a record into a checksum, if its key is one that an inbox takes.
func MixShort(sum *uint64, key []byte, value uint64) (short bool) {
	if len(key) > maxShort {
		return false
	}
	*sum = mix(*sum, shortSlot{packShort(key), value})
	return true
}

// mix waits on the sum for one step only.
func mix(sum uint64, r shortSlot) uint64 {
	return run.Mix(sum, run.Mix(run.Mix(run.Mix(0, r.key.low), r.key.high), r.cell))
}
