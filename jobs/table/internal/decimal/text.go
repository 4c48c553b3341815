package decimal

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"strconv"
)

// IsEmpty reports whether a sum has no terms.
func IsEmpty(data []byte) bool { return little.Uint64(data)>>termsShift == 0 }

// AppendSum appends a sum as text, with as many digits after the point as the term that had the most.
func AppendSum(dst, data []byte) []byte {
	var s sum
	s.read(data)
	return s.appendText(dst)
}

// AppendHalf appends half of a sum as text, exactly, with no needless zero at its end.
func AppendHalf(dst, data []byte) []byte {
	var s sum
	s.read(data)
	s.large, s.scale = new(big.Int).Mul(s.integer(), big.NewInt(5)), s.scale+1
	return bytes.TrimSuffix(bytes.TrimRight(s.appendText(dst), "0"), []byte("."))
}

// AppendMean appends the 64-bit floating-point number that is nearest to the mean of a sum's terms. There must be one.
func AppendMean(dst, data []byte) []byte {
	var s sum
	if s.read(data); s.flags != 0 {
		return s.appendText(dst)
	}
	const exact = 1 << 53 // A float64 holds every integer up to this, and the quotient of two is rounded correctly.
	n, small := s.int64()
	divisor := float64(s.terms) * math.Pow10(s.scale)
	mean := float64(n) / divisor
	if !small || n > exact || n < -exact || divisor >= exact {
		ratio := new(big.Rat).SetFrac(s.integer(), new(big.Int).Mul(new(big.Int).SetUint64(s.terms), powerOfTen(s.scale)))
		if mean, _ = ratio.Float64(); math.IsInf(mean, 0) {
			return append(dst, ratio.FloatString(0)...)
		}
	}
	if size := math.Abs(mean); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, mean, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, mean, 'f', -1, 64)
}

func (s *sum) int64() (_ int64, fits bool) {
	return int64(s.low), s.large == nil && int64(s.high) == int64(s.low)>>63
}

func (s *sum) appendText(dst []byte) []byte {
	switch s.flags {
	case 0:
	case flagPlusInfinity:
		return append(dst, "Infinity"...)
	case flagMinusInfinity:
		return append(dst, "-Infinity"...)
	default:
		return append(dst, "NaN"...)
	}
	start := len(dst)
	if n, fits := s.int64(); fits {
		dst = strconv.AppendInt(dst, n, 10)
	} else {
		dst = s.integer().Append(dst, 10)
	}
	if s.scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	if missing := s.scale + 1 - len(dst[start:]); missing > 0 {
		dst = slices.Insert(dst, start, bytes.Repeat([]byte("0"), missing)...)
	}
	return slices.Insert(dst, len(dst)-s.scale, '.')
}
