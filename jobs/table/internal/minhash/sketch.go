// Package minhash estimates how alike two texts are: the Jaccard similarity of their sets of shingles, which are runs
// of a few words. A Sketch stands for a text in a fixed size, and its bands find the pairs that are worth comparing.
// Read sketch.go first. A Sketcher belongs to one goroutine; all else is safe for concurrent use.
package minhash

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// Size is the number of bins in a sketch. The estimate of a similarity has a standard deviation of at most 0.036.
const Size = 192

// Sketch holds, for each bin, one byte of the least hash that fell into it. Two texts have the same least hash in a bin
// with a chance equal to their similarity, and otherwise the same byte with a chance of 1 in 256.
type Sketch [Size]byte

// Sketcher makes sketches.
type Sketcher struct {
	// words is the length of a shingle.
	words            int
	hashes, shingles []uint64
}

// NewSketcher returns a sketcher for shingles of that many words.
func NewSketcher(words int) *Sketcher { return &Sketcher{words: words} }

// Sketch sets the sketch of a text. A text of fewer words than a shingle is one shingle, and so is one of none.
func (s *Sketcher) Sketch(sketch *Sketch, text []byte) {
	s.hashes = hashWords(s.hashes, text)
	if len(s.hashes) == 0 {
		s.hashes = append(s.hashes, xxh3.Hash(text))
	}
	s.shingles = appendShingles(s.shingles[:0], s.hashes, min(s.words, len(s.hashes)))

	// Each round throws every shingle into one bin, by a new hash function, until no bin is empty. An earlier round
	// beats a later one. A long text needs one round, and so one hash for each shingle rather than one for each bin too.
	// The method is from Dahlgaard, Knudsen and Thorup, "Fast Similarity Sketching", 2017.
	var least bins
	for i := range Size {
		least[i] = empty
	}
	for round, filled := uint64(0), 0; filled < Size; round++ {
		filled += s.throw(&least, round)
		if round == 0 && filled < Size && len(s.shingles) > 8*filled { // Most shingles are repeats: drop those, so that later rounds hash fewer.
			slices.Sort(s.shingles)
			s.shingles = slices.Compact(s.shingles)
		}
	}
	for i, hash := range least[:Size] {
		sketch[i] = byte(mix(hash)) // The low byte of a product depends only on the factors' low bytes.
	}
}

// bins holds the top 63 bits of the least hash in each bin of a sketch, or empty. Any uint8 is an index of it.
type bins [256]uint64

const empty = math.MaxUint64

func binOf(hash uint64) uint8 { return uint8(hash >> 32 * Size >> 32) }

// throw does one round of Sketch, and returns the number of bins that it has filled. Its loops are written without
// branches, since a processor could not predict them.
func (s *Sketcher) throw(least *bins, round uint64) (filled int) {
	factor := mix(round+1) | 1 // The shingles are well mixed, so one multiplication makes a new hash function.
	hits, n := slices.Grow(s.hashes[:0], len(s.shingles))[:len(s.shingles)], 0
	for _, shingle := range s.shingles { // Only a hash that hits an empty bin counts.
		hash := shingle * factor
		hits[n] = hash
		n += int(least[binOf(hash)] >> 63)
	}
	for _, hash := range hits[:n] {
		old := least[binOf(hash)]
		difference, isLess := bits.Sub64(hash>>1, old, 0)
		least[binOf(hash)] = old + difference&-isLess
		filled += int(old >> 63)
	}
	return filled
}

// appendShingles appends a hash of each run of n words, which it updates from word to word.
func appendShingles(shingles, words []uint64, n int) []uint64 {
	const base = 0x9e3779b97f4a7c15
	hash, power := uint64(0), uint64(1)
	for _, word := range words[:n] {
		hash, power = hash*base+word, power*base
	}
	shingles = append(shingles, mix(hash))
	for i, word := range words[n:] {
		hash = hash*base + word - words[i]*power
		shingles = append(shingles, mix(hash))
	}
	return shingles
}

// mix spreads every bit of a number over all the bits of the result.
func mix(x uint64) uint64 {
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// Matches returns the number of bins in which two sketches agree.
func Matches(a, b *Sketch) int {
	const low7 = 0x7f7f7f7f7f7f7f7f
	differing := 0
	for i := 0; i < Size; i += 8 {
		x := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:])
		differing += bits.OnesCount64((x&low7 + low7 | x) &^ low7) // The top bit of each byte that is not zero.
	}
	return Size - differing
}

// Similarity returns the estimate of two texts' similarity from the number of bins in which their sketches agree.
func Similarity(matches int) float64 { return max(0, (256*float64(matches)/Size-1)/255) }

// Rule says which pairs of sketches count as similar: those that agree in all the bins of some band, and in enough bins
// altogether.
type Rule struct {
	// Bands of Width bins each lie side by side at the start of a sketch.
	Bands, Width int
	Matches      int
}

// MinThreshold is the least similarity for which bands of a sketch still tell texts apart.
const MinThreshold = 0.5

// NewRule returns the rule for a threshold. A pair at the threshold shares a band with a chance of at least 90%, and
// one halfway from there to 1 with a chance of 99.9%. Within that, bands are as wide as can be with at most 14 of them:
// wide bands bring fewer pairs to be compared, but each band is a copy of the sketch in the shuffle.
func NewRule(threshold float64) Rule {
	rule := Rule{}
	for Similarity(rule.Matches) < threshold {
		rule.Matches++
	}
	bandsFor := func(similarity, chance float64) int {
		return max(1, int(math.Ceil(math.Log(1-chance)/math.Log1p(-math.Pow(similarity, float64(rule.Width))))))
	}
	for rule.Width = 24; ; rule.Width-- {
		rule.Bands = max(bandsFor(threshold, 0.9), bandsFor((threshold+1)/2, 0.999))
		if rule.Bands <= 14 && rule.Bands*rule.Width <= Size || rule.Width == 4 {
			return rule
		}
	}
}

// Bucket returns a hash of one band of a sketch, and of the band's number.
func (r Rule) Bucket(sketch *Sketch, band int) uint64 {
	return xxh3.HashSeed(sketch[band*r.Width:(band+1)*r.Width], uint64(band))
}
