// Package packed writes and reads rows of numbers and texts, as varints. It is for what a node holds once for each of
// a step's million maps. It checks nothing: the bytes must be its own.
package packed

import "encoding/binary"

// Numbers appends numbers to a row.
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

// Reader is what is left of a row.
type Reader []byte

// Number reads a number.
func (r *Reader) Number() uint64 {
	n, width := binary.Uvarint(*r)
	*r = (*r)[width:]
	return n
}

// Text reads a text, which stays a part of the row.
func (r *Reader) Text() []byte {
	length := r.Number()
	text := (*r)[:length:length]
	*r = (*r)[length:]
	return text
}
