package minhash

import (
	"unicode"
	"unicode/utf8"
)

// A word's hash is FNV-1a over its characters in lower case, mixed once more at its end.
const (
	emptyHash = 0xcbf29ce484222325
	hashPrime = 0x100000001b3
)

// folded gives each ASCII letter in lower case, each digit, and 0 for what stands between words.
var folded = func() (table [utf8.RuneSelf]byte) {
	for c := range rune(utf8.RuneSelf) {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			table[c] = byte(unicode.ToLower(c))
		}
	}
	return table
}()

var isSymbol = [utf8.RuneSelf]bool{'$': true, '+': true, '<': true, '=': true, '>': true, '^': true, '`': true, '|': true, '~': true}

// unspaced are the scripts that are written without spaces between words.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan}

// appendWords appends a hash of each word of a text. A word is a run of letters, digits and marks, in any case, or one
// symbol, such as + or an emoji, or one character of a script without spaces. A byte that is not UTF-8 counts as a letter.
func appendWords(hashes []uint64, text []byte) []uint64 {
	hash := uint64(emptyHash)
	for i := 0; i < len(text); i++ {
		var char rune
		if c := text[i]; c < utf8.RuneSelf {
			if letter := folded[c]; letter != 0 {
				hash = (hash ^ uint64(letter)) * hashPrime
				continue
			} else if isSymbol[c] {
				char = rune(c)
			}
		} else {
			var size int
			if char, size = utf8.DecodeRune(text[i:]); size == 1 {
				char = rune(c)
			}
			i += size - 1
			if size == 1 || unicode.In(char, unicode.Letter, unicode.Mark, unicode.Number) && (char < 0xe00 || !unicode.In(char, unspaced...)) {
				hash = (hash ^ uint64(unicode.ToLower(unicode.ToUpper(char)))) * hashPrime
				continue
			}
		}
		if hash != emptyHash {
			hashes, hash = append(hashes, mix(hash)), emptyHash
		}
		if char != 0 && (char < utf8.RuneSelf || unicode.IsSymbol(char) || !unicode.IsPunct(char) && unicode.In(char, unspaced...)) {
			hashes = append(hashes, mix(uint64(char)))
		}
	}
	if hash != emptyHash {
		hashes = append(hashes, mix(hash))
	}
	return hashes
}

func hashBytes(data []byte) uint64 {
	hash := uint64(emptyHash)
	for _, c := range data {
		hash = (hash ^ uint64(c)) * hashPrime
	}
	return mix(hash)
}
