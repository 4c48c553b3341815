package jsonl

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/row"
)

// unescaped gives the byte that a backslash and one character stand for, and escaped the reverse.
var (
	unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
	escaped   = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
)

// codeUnit returns the value of the \uXXXX at the start of text, or -1 if there is none.
func codeUnit(text []byte) rune {
	var unit [2]byte
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], text[2:6]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// unescape appends the text of a valid string, given without its quotes. Half of a surrogate pair, which Python writes
// for text that was cut, gets the three bytes that its number would have in UTF-8. So different strings stay different.
func unescape(dst, text []byte) []byte {
	dst = slices.Grow(dst, len(text))
	for {
		dst, text = copyShortEscapes(dst, text)
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		if dst, text = append(dst, text[:i]...), text[i:]; text[1] != 'u' {
			dst, text = append(dst, unescaped[text[1]]), text[2:]
			continue
		}
		unit := codeUnit(text)
		switch text = text[6:]; {
		case !utf16.IsSurrogate(unit):
			dst = utf8.AppendRune(dst, unit)
		case utf16.DecodeRune(unit, codeUnit(text)) != utf8.RuneError:
			dst, text = utf8.AppendRune(dst, utf16.DecodeRune(unit, codeUnit(text))), text[6:]
		default:
			dst = append(dst, 0xED, 0x80|byte(unit>>6)&0x3F, 0x80|byte(unit)&0x3F)
		}
	}
}

// copyShortEscapes does most of unescape's work, eight bytes at a time. It stops at a \u or near the end of the text, and returns
// what is left. Dst must have room for all the text.
func copyShortEscapes(dst, text []byte) (_, rest []byte) {
	const ones = 0x0101010101010101
	n, at := len(dst), 0
	if dst = dst[:cap(dst)]; vectors && len(text) >= vectorBytes && text[1] != 'u' {
		written, read := unescapeVectors(dst[n:], text)
		n, at = n+written, read
	}
	for at+9 <= len(text) {
		word := binary.LittleEndian.Uint64(text[at:])
		binary.LittleEndian.PutUint64(dst[n:], word)
		word ^= '\\' * ones
		backslashes := (word - ones) &^ word & (0x80 * ones)
		if backslashes == 0 {
			n, at = n+8, at+8
			continue
		}
		plain := bits.TrailingZeros64(backslashes) / 8
		if n, at = n+plain, at+plain; text[at+1] == 'u' {
			break
		}
		dst[n] = unescaped[text[at+1]]
		n, at = n+1, at+2
	}
	return dst[:n], text[at:]
}

// AppendString appends text in quotes, with as few escapes as JSON allows.
func AppendString(dst, text []byte) []byte { return append(appendEscaped(append(dst, '"'), text), '"') }

func appendEscaped(dst, text []byte) []byte {
	plain := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		isSurrogate := c == 0xED && i+2 < len(text) && text[i+1] >= 0xA0
		if c >= ' ' && c != '"' && c != '\\' && !isSurrogate {
			continue
		}
		switch dst = append(dst, text[plain:i]...); {
		case isSurrogate:
			dst = fmt.Appendf(dst, `\u%04x`, 0xD000|int(text[i+1]&0x3F)<<6|int(text[i+2]&0x3F))
			i += 2
		case escaped[c] != 0:
			dst = append(dst, '\\', escaped[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&0xF])
		}
		plain = i + 1
	}
	return append(dst, text[plain:]...)
}

// respell returns a valid string, given without its quotes, with the escapes that AppendString would use.
func respell(text []byte, batch *row.Batch) []byte {
	if !bytes.Contains(text, []byte(`\u`)) && !bytes.Contains(text, []byte(`\/`)) {
		return text
	}
	return batch.Unescape(batch.Unescape(text, unescape), appendEscaped)
}
