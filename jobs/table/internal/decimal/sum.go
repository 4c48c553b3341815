// Package decimal adds decimal numbers exactly, so that a sum does not depend on the order of its terms. A sum is kept
// as bytes, since it travels through the shuffle. Read sum.go first. Everything here is safe for concurrent use.
package decimal

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"

	"github.com/shuffled/shuffled/internal/data/row"
)

// A sum is an integer, and a scale that says how many of its digits stand after the point:
//
//	flags (1) | scale (1) | number of terms (6) | the integer, in two's complement (16)
//
// If the integer or the scale is too large for that, flagLarge is set. The 16 bytes then give the length of the integer's
// decimal text, which follows, and the scale. A sum has only one encoding, whatever the order of its terms.
const (
	scaleShift, termsShift = 8, 16 // within the first word
	lowAt, highAt          = 8, 16
	maxSmallScale          = 255
	// SmallSize is the size of a sum without flagLarge. That many zeros are the sum of no terms.
	SmallSize = 24
)

const (
	flagLarge = 1 << iota
	flagNaN
	flagPlusInfinity
	flagMinusInfinity
)

var little = binary.LittleEndian

// sum is the unpacked form. Its integer is large if that is not nil, and otherwise high and low.
type sum struct {
	flags     byte
	scale     int
	terms     uint64
	low, high uint64
	large     *big.Int
}

// AppendEmpty appends the sum of no terms.
func AppendEmpty(dst []byte) []byte { return append(dst, make([]byte, SmallSize)...) }

// AppendTerm appends the sum of one number, if the text is one.
func AppendTerm(dst, text []byte) (_ []byte, ok bool) {
	if term, ok := ParseTerm(text); ok {
		return term.Append(dst), true
	}
	if n, ok := row.ParseNumber(text); ok {
		return appendNumeral(dst, &n), true
	}
	return dst, false
}

func appendNumeral(dst []byte, n *row.Numeral) []byte {
	s := sum{terms: 1, scale: len(n.Fraction) - n.Exponent}
	switch {
	case n.NaN:
		s.flags = flagNaN
	case n.Infinite && n.Negative:
		s.flags = flagMinusInfinity
	case n.Infinite:
		s.flags = flagPlusInfinity
	case len(n.Whole)+len(n.Fraction) <= 19:
		for _, digit := range n.Whole {
			s.low = 10*s.low + uint64(digit-'0')
		}
		for _, digit := range n.Fraction {
			s.low = 10*s.low + uint64(digit-'0')
		}
		if n.Negative && s.low != 0 {
			s.low, s.high = -s.low, ^uint64(0)
		}
	default:
		if s.large, _ = new(big.Int).SetString(string(n.Whole)+string(n.Fraction), 10); n.Negative {
			s.large.Neg(s.large)
		}
	}
	if s.scale < 0 {
		s.rescale(0)
	}
	return s.append(dst)
}

// Length returns the size of the sum at the start of data.
func Length(data []byte) int {
	if data[0]&flagLarge == 0 {
		return SmallSize
	}
	return SmallSize + int(little.Uint64(data[lowAt:]))
}

// Add appends the sum of the sums at the starts of a and b.
func Add(dst, a, b []byte) []byte {
	var x, y sum
	x.read(a)
	y.read(b)
	if x.scale != y.scale {
		x.rescale(max(x.scale, y.scale))
		y.rescale(x.scale)
	}
	x.flags |= y.flags
	x.terms += y.terms
	if x.hasRoom() && y.hasRoom() {
		var carry uint64
		x.low, carry = bits.Add64(x.low, y.low, 0)
		x.high += y.high + carry
	} else {
		x.large = new(big.Int).Add(x.integer(), y.integer())
	}
	return x.append(dst)
}

// AddInPlace adds the sum at the start of b to that at the start of a, if that is quick, and returns their length.
// Otherwise it changes nothing, and returns 0.
func AddInPlace(a, b []byte) int {
	x, y := (*[SmallSize]byte)(a), (*[SmallSize]byte)(b)
	xHead, yHead := little.Uint64(x[:]), little.Uint64(y[:])
	low, carry := bits.Add64(little.Uint64(x[lowAt:]), little.Uint64(y[lowAt:]), 0)
	high := little.Uint64(x[highAt:]) + little.Uint64(y[highAt:]) + carry
	if uint8(xHead) != 0 || uint16(xHead) != uint16(yHead) || !hasRoom(high) {
		return 0
	}
	little.PutUint64(x[:], xHead+yHead>>termsShift<<termsShift)
	little.PutUint64(x[lowAt:], low)
	little.PutUint64(x[highAt:], high)
	return SmallSize
}

func (s *sum) read(data []byte) {
	_ = data[SmallSize-1]
	s.flags, s.scale, s.terms = data[0]&^flagLarge, int(data[1]), little.Uint64(data)>>termsShift
	s.low, s.high = little.Uint64(data[lowAt:]), little.Uint64(data[highAt:])
	if data[0]&flagLarge != 0 {
		s.large, _ = new(big.Int).SetString(string(data[SmallSize:Length(data)]), 10)
		s.scale = int(s.high)
	}
}

func (s *sum) append(dst []byte) []byte {
	if s.large != nil && s.large.BitLen() < 128 {
		s.low = new(big.Int).And(s.large, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
		s.high, s.large = uint64(new(big.Int).Rsh(s.large, 64).Int64()), nil
	}
	head := uint64(s.flags) | s.terms<<termsShift
	if s.hasRoom() && s.scale <= maxSmallScale {
		return appendWords(dst, head|uint64(s.scale)<<scaleShift, s.low, s.high)
	}
	text := s.integer().Append(nil, 10)
	return append(appendWords(dst, head|flagLarge, uint64(len(text)), uint64(s.scale)), text...)
}

func appendWords(dst []byte, head, low, high uint64) []byte {
	return little.AppendUint64(little.AppendUint64(little.AppendUint64(dst, head), low), high)
}

// hasRoom reports whether an integer with that upper half can be multiplied by ten, or added to another with room,
// within 128 bits.
func hasRoom(high uint64) bool { return high+1<<59 < 1<<60 }

func (s *sum) hasRoom() bool { return s.large == nil && hasRoom(s.high) }

// rescale raises the scale and keeps the value.
func (s *sum) rescale(scale int) {
	for ; s.scale < scale && s.hasRoom(); s.scale++ {
		carry, low := bits.Mul64(s.low, 10)
		s.low, s.high = low, 10*s.high+carry
	}
	if s.scale < scale {
		s.large, s.scale = new(big.Int).Mul(s.integer(), powerOfTen(scale-s.scale)), scale
	}
}

func (s *sum) integer() *big.Int {
	if s.large != nil {
		return s.large
	}
	n := big.NewInt(int64(s.high))
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(s.low))
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}
