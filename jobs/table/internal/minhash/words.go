package minhash

import (
	"encoding/binary"
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// hashWords returns a hash of each word of a text, in the memory of hashes. A word is a run of letters, digits and marks, in
// any case, or one symbol, such as + or an emoji, or one character of a script without spaces. A byte that is not UTF-8
// counts as a letter.
func hashWords(hashes []uint64, text []byte) []uint64 {
	for hashes = hashes[:0]; len(text) > 0; {
		read := 0
		if text[0] < utf8.RuneSelf {
			hashes, read = appendASCIIWords(hashes, text)
		}
		if read == 0 {
			hashes, read = appendWord(hashes, text)
		}
		text = text[read:]
	}
	return hashes
}

// A word is hashed as UTF-8 in lower case, eight bytes at a time.
type word struct {
	hash, pending uint64
	pendingBits   int
}

func (w *word) add(char rune) {
	var encoded [utf8.UTFMax]byte
	for _, b := range utf8.AppendRune(encoded[:0], char) {
		if w.pendingBits == 64 {
			*w = word{hash: w.sum()}
		}
		w.pending, w.pendingBits = w.pending|uint64(b)<<w.pendingBits, w.pendingBits+8
	}
}

func (w *word) sum() uint64 { return mix(w.hash ^ w.pending) }

// unspaced are the scripts that are written without spaces between words.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan}

// appendWord appends the hash of the word that starts a text, or else skips one character. It returns the bytes that it has read.
func appendWord(hashes []uint64, text []byte) (_ []uint64, read int) {
	var w word
	for read < len(text) {
		char, size := utf8.DecodeRune(text[read:])
		if size == 1 {
			char = rune(text[read])
		}
		switch {
		case size == 1 && char >= utf8.RuneSelf,
			unicode.In(char, unicode.Letter, unicode.Mark, unicode.Number) && (char < 0xe00 || !unicode.In(char, unspaced...)):
			w.add(unicode.ToLower(unicode.ToUpper(char)))
			read += size
		case read > 0:
			return append(hashes, w.sum()), read
		case unicode.IsSymbol(char) || !unicode.IsPunct(char) && unicode.In(char, unspaced...):
			w.add(char)
			return append(hashes, w.sum()), size
		default:
			return hashes, size
		}
	}
	return append(hashes, w.sum()), read
}

// A block is the text that appendASCIIWords looks at, followed by bytes that it may load but ignores.
type block [64 + 8]byte

// The classes of bytes lie 16 bits apart, so that those of 16 bytes can be gathered in one number.
const letterClass, symbolClass, wideClass = 1, 1 << 16, 1 << 32

var classes = func() (table [256]uint64) {
	for c := range rune(len(table)) {
		switch {
		case c >= utf8.RuneSelf:
			table[c] = wideClass
		case unicode.IsLetter(c) || unicode.IsDigit(c):
			table[c] = letterClass
		case unicode.IsSymbol(c):
			table[c] = symbolClass
		}
	}
	return table
}()

// classify returns masks with a bit for each byte of a block: letters and digits, symbols, and bytes that are not ASCII.
func (b *block) classify() (letters, symbols, wide uint64) {
	four := func(b []byte) uint64 { return classes[b[0]] + 2*(classes[b[1]]+2*(classes[b[2]]+2*classes[b[3]])) }
	for at := 48; at >= 0; at -= 16 {
		some := (*[16]byte)(b[at:])
		all := four(some[:]) | four(some[4:])<<4 | four(some[8:])<<8 | four(some[12:])<<12
		letters, symbols, wide = letters<<16|all&0xffff, symbols<<16|all>>16&0xffff, wide<<16|all>>32
	}
	return letters, symbols, wide
}

// appendASCIIWords does appendWord's work for the words that end within a text's first 64 bytes, and before any byte that is not
// ASCII. A processor cannot predict where words end, so it finds them in bit masks and not by a branch for each character.
func appendASCIIWords(hashes []uint64, text []byte) (_ []uint64, read int) {
	var b *block
	if len(text) >= len(b) {
		b = (*block)(text)
	} else {
		b = new(block)
		copy(b[:], text)
	}
	letters, symbols, wide := b.classify()
	read = bits.TrailingZeros64(wide)
	read -= bits.LeadingZeros64(^(letters << (64 - read))) // The last word may go on.
	within := uint64(1)<<read - 1
	starts, ends := (letters&^(letters<<1)|symbols)&within, letters&^(letters>>1)|symbols
	for ; starts != 0; starts, ends = starts&(starts-1), ends&(ends-1) {
		at, last := bits.TrailingZeros64(starts)&63, bits.TrailingZeros64(ends)&63
		lower := 0x2020202020202020 * (letters >> at & 1) // Digits have that bit already.
		var hash uint64
		for ; last-at >= 8; at += 8 {
			hash = mix(hash ^ (binary.LittleEndian.Uint64(b[at&63:]) | lower))
		}
		keep := ^uint64(0) >> (uint(56-8*(last-at)) & 63)
		hashes = append(hashes, mix(hash^(binary.LittleEndian.Uint64(b[at&63:])|lower)&keep))
	}
	return hashes, min(read, len(text))
}
