package minhash

import (
	"unicode"
	"unicode/utf8"
)

// A word's hash starts at 0, takes in each character in lower case as FNV-1a does, and is mixed once more at its end.
const hashFactor = 0x9e3779b97f4a7c15

// asciiChar describes a character in numbers, so that hashASCII needs no branch.
type asciiChar struct {
	// factor is hashFactor for a letter or digit. For any other character it is 0, which resets the hash.
	factor uint64
	lower  uint32
	// isLetter and isSymbol are 1 or 0.
	isLetter, isSymbol uint8
}

var ascii = func() (table [utf8.RuneSelf]asciiChar) {
	for c := range rune(utf8.RuneSelf) {
		if table[c].lower = uint32(unicode.ToLower(c)); unicode.IsLetter(c) || unicode.IsDigit(c) {
			table[c].factor, table[c].isLetter = hashFactor, 1
		} else if unicode.IsSymbol(c) {
			table[c].isSymbol = 1
		}
	}
	return table
}()

// unspaced are the scripts that are written without spaces between words.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan}

// hashWords returns a hash of each word of a text, in the memory of hashes. A word is a run of letters, digits and marks, in any case, or one
// symbol, such as + or an emoji, or one character of a script without spaces. A byte that is not UTF-8 counts as a letter.
func hashWords(hashes []uint64, text []byte) []uint64 {
	hashes = hashes[:0]
	var hash uint64 // of the word that is being read
	var words asciiWords
	for len(text) > 0 {
		char, size := utf8.DecodeRune(text)
		if size == 1 {
			char = rune(text[0])
		}
		switch {
		case char < utf8.RuneSelf:
			var n uint8
			hash, n, size = hashASCII(&words, hash, text[:min(len(text), asciiRun)])
			hashes = append(hashes, words[:n]...)
		case size == 1 || unicode.In(char, unicode.Letter, unicode.Mark, unicode.Number) && (char < 0xe00 || !unicode.In(char, unspaced...)):
			hash = (hash ^ uint64(unicode.ToLower(unicode.ToUpper(char)))) * hashFactor
		default:
			if hash != 0 {
				hashes, hash = append(hashes, hash), 0
			}
			if unicode.IsSymbol(char) || !unicode.IsPunct(char) && unicode.In(char, unspaced...) {
				hashes = append(hashes, uint64(char))
			}
		}
		text = text[size:]
	}
	if hash != 0 {
		hashes = append(hashes, hash)
	}
	for i, hash := range hashes {
		hashes[i] = mix(hash)
	}
	return hashes
}

// asciiWords holds the hashes of the words that end in a piece of at most asciiRun bytes. Any uint8 is an index of it.
type asciiWords [256]uint64

const asciiRun = 254

// hashASCII does the work of hashWords up to the first byte that is not ASCII. It returns the hash of the unfinished word,
// and the numbers of words and bytes that it has read. A processor cannot predict where words end, so the loop does not
// branch on that: it stores a hash at every character, and keeps it only by advancing n.
func hashASCII(words *asciiWords, hash uint64, text []byte) (_ uint64, n uint8, read int) {
	var inWord uint8
	if hash != 0 {
		inWord = 1
	}
	for i, b := range text {
		if b >= utf8.RuneSelf {
			return hash, n, i
		}
		c := &ascii[b]
		words[n] = hash
		n += inWord &^ c.isLetter
		words[n] = uint64(b)
		n += c.isSymbol
		hash, inWord = (hash^uint64(c.lower))*c.factor, c.isLetter
	}
	return hash, n, len(text)
}
