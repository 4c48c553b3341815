package table

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
)

// MaxUpdate is the most keys that one call of [States.Update] takes.
const MaxUpdate = 2 * batchSize

// States is a hash table that keeps a state of fixed size for each key, which its caller updates in place. A key may leave
// the table several times, each time with a state that started as zeros. The slots point to entries, which lie end to end
// in their order of arrival:
//
//	head (16) | state | the key, if it is long
//
// A short key is its own head. A long key's head has longMark and the key's length in high, and its hash in low.
type States struct {
	slotArray[longSlot]
	entries []byte
	size    int // of a state
	emit    func(key, state []byte) error

	seen, bypassLeft int // as in Table

	// These describe the keys of the running Update.
	heads   [MaxUpdate]ShortKey
	hashes  [MaxUpdate]uint32
	offsets [MaxUpdate]uint32
	states  [MaxUpdate][]byte
	// passing lists the keys that did not enter the table. Their states are in spare.
	passing  []int
	spare    []byte
	unpacked [16]byte
}

const (
	headSize = 16
	longMark = 0xff << 56
	// firstEntry keeps every entry's offset above 0, which marks an empty slot.
	firstEntry = 64
)

// NewStates returns a table that works in memory, which is aligned to 8 bytes. With less than MinMemory, it emits each
// key as soon as its state has been updated.
func NewStates(memory []byte, emit func(key, state []byte) error) *States {
	t := &States{emit: emit}
	if len(memory) >= MinMemory {
		slots := len(memory) / 4 &^ 63
		t.start(memory[:slots])
		t.entries = memory[slots:len(memory):len(memory)]
		offheap.PreferHuge(t.entries)
		t.entries = t.entries[:firstEntry]
	}
	return t
}

// Update calls update with the states of some keys, which are valid during that call. Equal keys may share a state.
// The size of a state must be the same in every call.
func (t *States) Update(keys [][]byte, size int, update func(states [][]byte)) error {
	t.size, t.passing = size, t.passing[:0]
	if len(t.spare) == 0 {
		t.spare = make([]byte, MaxUpdate*size)
	}
	if t.entries == nil || t.bypassLeft > 0 {
		t.bypassLeft -= len(keys)
		for i := range keys {
			t.states[i] = t.pass(i)
		}
	} else {
		t.prefetch(keys)
		t.find(keys)
		t.seen += len(keys)
	}
	update(t.states[:len(keys)])
	for _, i := range t.passing {
		if err := t.emit(keys[i], t.states[i]); err != nil {
			return err
		}
	}
	return t.makeRoom()
}

// pass returns a state of its own for the key at i, which is emitted after the update.
func (t *States) pass(i int) []byte {
	t.passing = append(t.passing, i)
	state := t.spare[i*t.size:][:t.size:t.size]
	clear(state)
	return state
}

// prefetch hashes the keys and prefetches their slots. Then it loads the entries that those slots point to.
func (t *States) prefetch(keys [][]byte) {
	slots := t.slots
	heads, hashes, offsets := t.heads[:len(keys)], t.hashes[:len(keys)], t.offsets[:len(keys)]
	for i, key := range keys {
		var head ShortKey
		switch {
		case Loadable(key):
			head = Load(key)
		case len(key) <= maxShort:
			head = packShortPlain(key)
		default:
			head = ShortKey{longMark | uint64(len(key)), xxh3.Hash(key)}
		}
		hash := head.hash(golden)
		heads[i], hashes[i], offsets[i] = head, hash, homeOf(hash, len(slots))*longSlotSize
	}
	prefetch.Each(offheap.Bytes(slots), offsets, 2*longSlotSize)
	for i, hash := range hashes {
		offsets[i] = offsetOf(slots, offsets[i], hash)
	}
	prefetch.Touch(t.entries, offsets, min(headSize+t.size, prefetchValueBytes))
}

// find gives each key its state. Most keys are short, and are in the entry that was loaded for them.
func (t *States) find(keys [][]byte) {
	entries, size := t.entries, t.size
	for i, key := range keys {
		if at := int(t.offsets[i]); at != 0 && headOf(entries[at:]) == t.heads[i] && len(key) <= maxShort {
			t.states[i] = entries[at+headSize:][:size]
		} else {
			t.states[i] = t.probe(i, key)
		}
	}
}

func headOf(entry []byte) ShortKey {
	return ShortKey{binary.LittleEndian.Uint64(entry), binary.LittleEndian.Uint64(entry[8:])}
}

// probe returns the state of the key at i, and adds an entry if the key is new.
func (t *States) probe(i int, key []byte) []byte {
	head, hash := t.heads[i], t.hashes[i]
	if len(key) <= maxShort {
		key = nil
	}
	at := int(homeOf(hash, len(t.slots)))
	for t.slots[at] != 0 {
		if slot := t.slots[at]; slot.hash() == hash {
			if entry := t.entries[slot.offset():]; headOf(entry) == head && bytes.Equal(entry[headSize+t.size:][:len(key)], key) {
				return entry[headSize:][:t.size]
			}
		}
		if at++; at == len(t.slots) {
			at = 0
		}
	}
	start, length := len(t.entries), headSize+t.size+len(key)
	if len(key) > maxItem || length > cap(t.entries)-start {
		return t.pass(i)
	}
	t.slots[at], t.keys, t.entries = longSlot(hash)<<32|longSlot(start), t.keys+1, t.entries[:start+length]
	entry := t.entries[start:]
	binary.LittleEndian.PutUint64(entry, head.high)
	binary.LittleEndian.PutUint64(entry[8:], head.low)
	state := entry[headSize:][:t.size]
	if clear(state); key != nil {
		copy(entry[headSize+t.size:], key)
	}
	return state
}

// makeRoom ensures that the slots can take another update's keys, and empties the table if it is full.
func (t *States) makeRoom() error {
	if t.entries == nil {
		return nil
	}
	if t.nearlyFull() && t.level > 0 {
		growLong(&t.slotArray)
	}
	if !t.nearlyFull() && cap(t.entries)-len(t.entries) >= headSize+t.size+maxItem {
		return nil
	}
	t.bypassLeft, t.seen = bypassAfter(t.seen, t.keys), 0
	err := t.Close()
	t.reset()
	t.entries = t.entries[:firstEntry]
	return err
}

// Close emits all that the table holds.
func (t *States) Close() error {
	for at := firstEntry; at < len(t.entries); {
		head, state := headOf(t.entries[at:]), t.entries[at+headSize:][:t.size]
		at += headSize + t.size
		var key []byte
		if head.high < longMark {
			key = head.unpack(&t.unpacked)
		} else {
			key = t.entries[at:][:head.high-longMark]
			at += len(key)
		}
		if err := t.emit(key, state); err != nil {
			return err
		}
	}
	return nil
}
