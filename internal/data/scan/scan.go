// Package scan finds all the white space or line ends of a stretch of text at once. For short words and lines that is
// faster than a loop for each, whose end the processor mispredicts. Read scan.go first: it has the portable versions of
// the assembly in scan_amd64.s. Everything here is safe for concurrent use.
package scan

import "bytes"

// Ends receives the offsets of the line ends that LineEnds finds.
type Ends [256]uint16

// span is the most bytes that one search for line ends covers.
const span = 32 << 10

// plainLineEnds is the portable [LineEnds]: it makes one search for each line.
func plainLineEnds(data []byte, ends *Ends) (n int) {
	data = data[:min(len(data), span)]
	for at := 0; n < len(ends); n++ {
		i := bytes.IndexByte(data[at:], '\n')
		if i < 0 {
			break
		}
		ends[n], at = uint16(at+i), at+i+1
	}
	return n
}

// plainSpaces is the portable [Spaces]: it tests eight bytes at a time.
func plainSpaces(text string) uint64 {
	n := min(len(text), 64)
	var mask uint64
	if n < 8 {
		var word uint64
		for i := range n {
			word |= uint64(text[i]) << (8 * i & 63)
		}
		return spaceBits(word) | ^uint64(0)<<n
	}
	for i := 0; i < n-8; i += 8 {
		mask |= spaceBits(load64(text[i:i+8])) << (i & 63)
	}
	return mask | spaceBits(load64(text[n-8:n]))<<((n-8)&63) | ^uint64(0)<<n
}

// spaceBits has bit i set if byte i of word is white space.
func spaceBits(word uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// With the top bits off, adding 128-c to each byte sets its top bit if it is c or more, and never carries.
	low := word &^ tops
	control := (low + (128-'\t')*ones) &^ (low + (128-'\r'-1)*ones)
	blank := (low + (128-' ')*ones) &^ (low + (128-' '-1)*ones)
	return (control | blank) &^ word & tops * 0x0002040810204081 >> 56
}

func load64(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
