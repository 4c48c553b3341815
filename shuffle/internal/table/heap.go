package table

import (
	"encoding/binary"
	"unsafe"
)

// A heap holds long keys from its start upwards, and values under Fold from its end downwards:
//
//	| [cell: 8] [length: 2] [key] [padding to 8] … ▸    free    ◂ … values |
//	            a key's offset                   keysEnd      valuesStart
type heap struct {
	memory               []byte
	keysEnd, valuesStart int
}

const cellSize = 8

func keyCost(length int) int { return cellSize + (2+length+7)&^7 }

func (h *heap) reset()    { h.keysEnd, h.valuesStart = 0, len(h.memory) }
func (h *heap) room() int { return h.valuesStart - h.keysEnd }

func (h *heap) addKey(key []byte) (offset uint32) {
	at := h.keysEnd + cellSize
	binary.LittleEndian.PutUint16(h.memory[at:], uint16(len(key)))
	copy(h.memory[at+2:h.valuesStart], key)
	h.keysEnd += keyCost(len(key))
	return uint32(at)
}

func (h *heap) key(offset uint32) []byte {
	item := h.memory[offset:]
	return item[2:][:binary.LittleEndian.Uint16(item)]
}

func (h *heap) cell(offset uint32) *uint64 {
	return (*uint64)(unsafe.Pointer(&h.memory[offset-cellSize]))
}

func (h *heap) addValue(capacity int) (offset int) {
	h.valuesStart -= capacity
	return h.valuesStart
}
