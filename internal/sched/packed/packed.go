// Package packed encodes rows of numbers and strings as varints. It keeps small the data that a node holds for each map of a step, of
// which there may be a million. Decoding checks nothing, so it must only be given bytes that this package wrote. It is all in packed.go.
package packed

import "encoding/binary"

func Numbers(row []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		row = binary.AppendUvarint(row, n)
	}
	return row
}

// Text appends a text's length, and the text.
func Text[T string | []byte](row []byte, text T) []byte {
	return append(Numbers(row, uint64(len(text))), text...)
}

// Reader holds the unread rest of a row.
type Reader []byte

func (r *Reader) Number() uint64 {
	n, width := binary.Uvarint(*r)
	*r = (*r)[width:]
	return n
}

// Text reads a text. The result shares the row's memory.
func (r *Reader) Text() []byte {
	length := r.Number()
	text := (*r)[:length:length]
	*r = (*r)[length:]
	return text
}
