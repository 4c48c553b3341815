package csv

// indexBytes is how much is indexed at once. Positions then fit 16 bits, and the index stays in the CPU's cache.
const indexBytes = 16 << 10

// index holds the positions of the separators and line ends that lie outside quotes.
// The vector code writes a few entries past the last that it finds, so both arrays have room to spare.
type index struct {
	fieldEnds [indexBytes + 64]uint16
	// rowEnds holds, for each line end, the number of fieldEnds up to and including it.
	rowEnds [indexBytes + 64]uint16
}

// fill indexes the start of data, which begins with a row, and returns the rowEnds. It goes 64 bytes at a time, and
// stops before any 64 that hold a quote in the middle of a field or a CR without an LF.
func (x *index) fill(data []byte, separator, quote byte) []uint16 {
	return x.rowEnds[:findEnds(data[:min(len(data), indexBytes)&^63], separator, quote, &x.fieldEnds[0], &x.rowEnds[0])]
}
