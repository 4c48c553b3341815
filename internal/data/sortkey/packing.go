package sortkey

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The shuffle is fastest when the first 7 bytes of the keys decide their order. Keys made of dates and numbers are much
// longer, but each of their positions holds only a few different bytes. So a Packer replaces the start of a key with a
// code: the key's rank among all the keys that a sample's bytes could spell.
//
//	2*rank+1 | the rest of the key     if the sample has each of its first bytes at that position
//	2*rank   | the whole key           otherwise: it lies just before the key of that rank
//
// Packed keys are in the order of the keys whatever the sample was, provided that no key is a prefix of another.
const (
	maxCodeBytes = 7
	maxPositions = 48
	// The low bits of a sum of terms count the bytes that are not in their alphabets.
	missBits = 6
	missMask = 1<<missBits - 1
)

// Alphabets lists, for each position, the bytes that a sample of keys has there, in ascending order.
type Alphabets [][]byte

// Add adds a key to the sample.
func (a *Alphabets) Add(key []byte) {
	for i, c := range key[:min(len(key), maxPositions)] {
		if i == len(*a) {
			*a = append(*a, nil)
		}
		if at, found := slices.BinarySearch((*a)[i], c); !found {
			(*a)[i] = slices.Insert((*a)[i], at, c)
		}
	}
}

// A Packer shortens keys, and keeps their order.
type Packer struct {
	alphabets Alphabets // of the positions that the code covers
	// terms has, for each of those positions, what each byte adds to the code and to the count of misses.
	terms     [][256]uint64
	codeBytes int
}

// NewPacker returns a packer whose code covers as many positions as fit.
func NewPacker(alphabets Alphabets) *Packer {
	positions, codes := 0, uint64(2)
	for ; positions < len(alphabets) && codes*uint64(len(alphabets[positions])) < 1<<(8*maxCodeBytes); positions++ {
		codes *= uint64(len(alphabets[positions]))
	}
	p := &Packer{alphabets: alphabets[:positions], terms: make([][256]uint64, positions), codeBytes: (bits.Len64(codes) + 7) / 8}
	weight := codes
	for i, alphabet := range p.alphabets {
		weight /= uint64(len(alphabet))
		for c := range p.terms[i] {
			below, found := slices.BinarySearch(alphabet, byte(c))
			if p.terms[i][c] = uint64(below) * weight << missBits; !found {
				p.terms[i][c]++
			}
		}
	}
	return p
}

// Append appends the packed form of a key.
func (p *Packer) Append(dst, key []byte) []byte {
	terms := p.terms[:min(len(p.terms), len(key))]
	start, sum := key[:len(terms)], uint64(0)
	for ; len(start) >= 4 && len(terms) >= 4; start, terms = start[4:], terms[4:] {
		sum += terms[0][start[0]] + terms[1][start[1]] + terms[2][start[2]] + terms[3][start[3]]
	}
	for i, c := range start {
		sum += terms[i][c]
	}
	code, rest := sum>>missBits+1, key[min(len(p.terms), len(key)):]
	if sum&missMask != 0 {
		code, rest = p.codeBefore(key), key
	}
	dst = binary.BigEndian.AppendUint64(dst, code<<(64-8*p.codeBytes&63))[:len(dst)+p.codeBytes]
	if len(rest) == 0 {
		return dst
	}
	return append(dst, rest...)
}

// codeBefore returns the code of a key that has a byte which is not in its alphabet.
func (p *Packer) codeBefore(key []byte) uint64 {
	var sum uint64
	for i := 0; sum&missMask == 0; i++ {
		sum += p.terms[i][key[i]]
	}
	return sum >> missBits
}

// Unpack returns the key of a packed key. One that is shorter than the code's positions is followed by padding.
func (p *Packer) Unpack(packed []byte) []byte {
	var code uint64
	for _, c := range packed[:p.codeBytes] {
		code = code<<8 | uint64(c)
	}
	if code&1 == 0 {
		return packed[p.codeBytes:]
	}
	key, rank := make([]byte, len(p.alphabets)), code/2
	for i, alphabet := range slices.Backward(p.alphabets) {
		key[i], rank = alphabet[rank%uint64(len(alphabet))], rank/uint64(len(alphabet))
	}
	return append(key, packed[p.codeBytes:]...)
}
