package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// dictionary numbers the different values of a chunk, in the order in which they first occur.
type dictionary struct {
	// keys has a key for each value. That of a word or of a content under 8 bytes is the value itself, and that of a
	// longer content is its hash.
	keys []uint64
	// slots is a hash table of the keys' positions plus one, with linear probing. It is at most half full.
	slots []int32
	// long holds the longer contents, and ends says where each value ends in it.
	long []byte
	ends []int
	// plain is the dictionary's page, which the chunk fills.
	plain []byte
}

// slotOf returns where the search for a key starts. Multiplying by the golden ratio spreads neighbouring keys evenly.
func slotOf(key uint64, slots []int32) int {
	slot, _ := bits.Mul64(key*0x9E3779B97F4A7C15, uint64(len(slots)))
	return int(slot)
}

// reserve makes room for so many more values.
func (d *dictionary) reserve(values int) {
	if 2*(len(d.keys)+values) <= len(d.slots) {
		return
	}
	d.slots = make([]int32, 1<<bits.Len(uint(2*(len(d.keys)+values))))
	for i, key := range d.keys {
		slot := slotOf(key, d.slots)
		for d.slots[slot] != 0 {
			slot = (slot + 1) & (len(d.slots) - 1)
		}
		d.slots[slot] = int32(i + 1)
	}
}

// indexWords appends the index of each word. It also returns the words that were new, at the start of their slice.
func (d *dictionary) indexWords(indexes []int32, words []int64) (_ []int32, added []int64) {
	d.reserve(len(words))
	indexes = append(indexes, make([]int32, len(words))...)
	dst, slots, keys := indexes[len(indexes)-len(words):][:len(words)], d.slots, d.keys
	for i, word := range words {
		slot := slotOf(uint64(word), slots)
		for slots[slot] != 0 && keys[slots[slot]-1] != uint64(word) {
			slot = (slot + 1) & (len(slots) - 1)
		}
		if slots[slot] == 0 {
			words[len(keys)-len(d.keys)], keys = word, append(keys, uint64(word))
			slots[slot] = int32(len(keys))
		}
		dst[i] = slots[slot] - 1
	}
	added, d.keys = words[:len(keys)-len(d.keys)], keys
	return indexes, added
}

// indexContents is indexWords for other values.
func (d *dictionary) indexContents(indexes []int32, contents [][]byte) (_ []int32, added [][]byte) {
	d.reserve(len(contents))
	if added = contents[:0]; d.ends == nil {
		d.ends = []int{0}
	}
	slots := d.slots
	for _, content := range contents {
		var key uint64
		long := content
		if len(content) < 8 {
			key, long = shortKey(content), nil
		} else {
			key = xxh3.Hash(content) | 1<<63
		}
		slot := slotOf(key, slots)
		for at := slots[slot]; at != 0 && (d.keys[at-1] != key || long != nil && !bytes.Equal(d.long[d.ends[at-1]:d.ends[at]], long)); at = slots[slot] {
			slot = (slot + 1) & (len(slots) - 1)
		}
		if slots[slot] == 0 {
			d.keys, d.long, added = append(d.keys, key), append(d.long, long...), append(added, content)
			d.ends, slots[slot] = append(d.ends, len(d.long)), int32(len(d.keys))
		}
		indexes = append(indexes, slots[slot]-1)
	}
	return indexes, added
}

// shortKey returns a content of under 8 bytes, with its length in the highest byte.
func shortKey(content []byte) uint64 {
	length := len(content)
	if cap(content) < 8 {
		content = append(make([]byte, 0, 8), content...)
	}
	return binary.LittleEndian.Uint64(content[:8])&(1<<(8*length&63)-1) | uint64(length)<<56
}
