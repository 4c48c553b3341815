package csv

// indexBytes is how much is indexed at once. Positions then fit 16 bits, and the index stays in the CPU's cache.
const indexBytes = 16 << 10

// index holds the positions of the separators and line ends that lie outside quotes.
// The vector code writes a few entries past the last that it finds, so both arrays have room to spare.
type index struct {
	// fieldEnds begins with -1, as if a line ended just before the data. So every field starts one byte after an entry.
	fieldEnds [1 + indexBytes + 64]int16
	// rowEnds holds, for each line end, its position in fieldEnds.
	rowEnds [indexBytes + 64]uint16
	// wide chooses the code for AVX-512.
	wide bool
}

func newIndex() *index {
	x := &index{wide: wideVectors}
	x.fieldEnds[0] = -1
	return x
}

// fill indexes the start of data, which begins with a row, and returns the rowEnds. It goes 64 bytes at a time, and
// stops before any 64 that hold a quote in the middle of a field or a CR without an LF.
func (x *index) fill(data []byte, separator, quote byte) []uint16 {
	return x.rowEnds[:findEnds(data[:min(len(data), indexBytes)&^63], separator, quote, x.wide, &x.fieldEnds[1], &x.rowEnds[0])]
}
