package decimal

import "math/bits"

// A Term is a number whose digits fit in 64 bits, so that it can be added to a sum in place.
type Term struct {
	// Digits is the number without its point, and Scale says how many of them stand after the point.
	Digits int64
	Scale  uint8
	// Present is false for a null, which adds nothing.
	Present bool
}

// ParseTerm reads digits, with perhaps a minus before them and a point between them. It refuses all other text, and
// numbers of more than 18 digits.
func ParseTerm(text []byte) (_ Term, ok bool) {
	if uint(len(text)-1) < 8 && cap(text) >= 8 {
		if term, ok := parseWord(little.Uint64(text[:8]), len(text)); ok {
			return term, true
		}
	}
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	digits, scale := int64(0), 0
	for i, c := range text {
		switch {
		case c-'0' <= 9 && digits < 1e17:
			digits = 10*digits + int64(c-'0')
		case c == '.' && scale == 0 && i > 0 && i < len(text)-1:
			scale = len(text) - 1 - i
		default:
			return Term{}, false
		}
	}
	return Term{sign * digits, uint8(scale), true}, len(text) > 0 && scale <= maxSmallScale
}

// parseWord is ParseTerm for the first n bytes of a little-endian word, if they have no minus. It has no loop, whose end
// the processor would mispredict.
func parseWord(word uint64, n int) (_ Term, ok bool) {
	const ones = 0x0101010101010101
	// The last character moves to the top byte, and the bytes below the first become leading zeros.
	values := (word ^ '0'*ones) << (uint(64-8*n) & 63)
	var scale int
	if others := (values | (values + (0x80-10)*ones)) & (0x80 * ones); others != 0 {
		scale = bits.LeadingZeros64(others) / 8
		point := others >> 7
		if others&(others-1) != 0 || values&(0xff*point) != ('.'^'0')*point || scale == 0 || scale == n-1 {
			return Term{}, false
		}
		values = values&(point-1)<<8 | values&-(point<<8)
	}
	// Each step joins neighbours: into numbers of two digits, then of four, then of eight.
	values = values * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	values = values * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return Term{int64(values * (10000<<32 + 1) >> 32), uint8(scale), true}, true
}

// Append appends the sum of this one term, which must be present.
func (t Term) Append(dst []byte) []byte {
	return appendWords(dst, 1<<termsShift|uint64(t.Scale)<<scaleShift, uint64(t.Digits), uint64(t.Digits>>63))
}

// AddTerms adds each term to the sum at offset at in the record with the same index. Those sums must have no flags. If a
// sum would outgrow SmallSize, it stays as it is, and tooLarge is called with its index.
func AddTerms(records [][]byte, at int, terms []Term, tooLarge func(i int)) {
	for i, term := range terms[:len(records)] {
		if !term.Present {
			continue
		}
		x := (*[SmallSize]byte)(records[i][at:])
		head, scale := little.Uint64(x[:]), uint64(term.Scale)<<scaleShift
		if head == 0 {
			head = scale
		}
		low, carry := bits.Add64(little.Uint64(x[lowAt:]), uint64(term.Digits), 0)
		high := little.Uint64(x[highAt:]) + uint64(term.Digits>>63) + carry
		if uint16(head) == uint16(scale) && hasRoom(high) {
			little.PutUint64(x[:], head+1<<termsShift)
			little.PutUint64(x[lowAt:], low)
			little.PutUint64(x[highAt:], high)
		} else if !addRescaled(x, term) {
			tooLarge(i)
		}
	}
}

// addRescaled adds a term of any scale to a sum, and reports whether the result fits.
func addRescaled(x *[SmallSize]byte, term Term) bool {
	var one, room [SmallSize]byte
	total := Add(room[:0], x[:], term.Append(one[:0]))
	if len(total) == SmallSize {
		copy(x[:], total)
	}
	return len(total) == SmallSize
}
