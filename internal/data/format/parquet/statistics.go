package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	pq "github.com/parquet-go/parquet-go"
)

// maxStatistic is the size of the longest value that the footer gives as a chunk's least or greatest.
const maxStatistic = 1 << 10

// statistics finds the least and the greatest value of a chunk.
type statistics struct {
	*Type
	hasValues bool
	// low and high are the ranks of words. least and greatest are other values, cut off after maxStatistic+1 bytes.
	low, high       int64
	least, greatest []byte
}

// rank turns a word into a number that is in the order of the values, or back.
func (s *statistics) rank(word int64) int64 {
	switch {
	case s.Meaning == unsigned:
		return word ^ math.MinInt64
	case s.Physical == pq.Float && word < 0:
		return word ^ math.MaxInt32
	case s.Physical == pq.Double && word < 0:
		return word ^ math.MaxInt64
	}
	return word
}

func (s *statistics) add(words []int64, contents [][]byte) {
	if !s.hasValues {
		s.low, s.high = math.MaxInt64, math.MinInt64
	}
	low, high, isOwnRank := s.low, s.high, s.rank(-1) == -1
	for _, word := range words {
		if !isOwnRank {
			word = s.rank(word)
		}
		low, high = min(low, word), max(high, word)
	}
	s.low, s.high, s.hasValues = low, high, s.hasValues || len(words) > 0
	for _, content := range contents {
		if !s.hasValues || s.compare(content, s.least) < 0 {
			s.least = append(s.least[:0], content[:min(len(content), maxStatistic+1)]...)
		}
		if !s.hasValues || s.compare(content, s.greatest) > 0 {
			s.greatest = append(s.greatest[:0], content[:min(len(content), maxStatistic+1)]...)
		}
		s.hasValues = true
	}
}

// compare compares two contents. Most differ in their first byte, which in a decimal has the sign.
func (s *statistics) compare(a, b []byte) int {
	switch {
	case len(a) == 0 || len(b) == 0 || a[0] == b[0]:
		return bytes.Compare(a, b)
	case s.Meaning == decimal:
		return cmp.Compare(int8(a[0]), int8(b[0]))
	}
	return int(a[0]) - int(b[0])
}

// bounds returns the least and the greatest value, or nothing if readers could not rely on them.
func (s *statistics) bounds() (least, greatest []byte) {
	switch {
	case !s.hasValues || s.Physical == pq.Int96 || s.Meaning == interval || s.Meaning == half || s.Meaning == decimal && s.Physical == pq.ByteArray:
		return nil, nil
	case !s.isWord() && max(len(s.least), len(s.greatest)) > maxStatistic:
		return nil, nil
	case !s.isWord():
		return append([]byte{}, s.least...), append([]byte{}, s.greatest...)
	}
	low, high := s.rank(s.low), s.rank(s.high)
	if s.Physical == pq.Float || s.Physical == pq.Double {
		if math.IsNaN(s.float(low)) || math.IsNaN(s.float(high)) {
			return nil, nil
		}
		// The format asks for a least zero to be negative, and a greatest one positive.
		if s.float(low) == 0 {
			low = -1 << (8*s.width() - 1)
		}
		if s.float(high) == 0 {
			high = 0
		}
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(low))[:s.width()], binary.LittleEndian.AppendUint64(nil, uint64(high))[:s.width()]
}
