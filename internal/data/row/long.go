package row

import (
	"bufio"
	"unicode/utf8"
)

// Long is the size above which a row is escaped as it is written, since its escaped form may be six times as large.
const Long = 1 << 20

// IsLong reports whether the fields' values pass Long.
func IsLong(fields []Field) bool {
	size := 0
	for i := range fields {
		size += max(len(fields[i].Bytes), len(fields[i].Raw))
	}
	return size > Long
}

// WriteEscaped writes what escape would append for text, a few whole characters at a time. The writer remembers any error.
func WriteEscaped[S string | []byte](w *bufio.Writer, text S, escape func(dst []byte, text S) []byte) {
	const step = 16 << 10
	var escaped []byte
	for len(text) > 0 {
		n := min(step, len(text))
		for end := min(n+utf8.UTFMax, len(text)); n < end && !utf8.RuneStart(text[n]); {
			n++
		}
		escaped, text = escape(escaped[:0], text[:n]), text[n:]
		_, _ = w.Write(escaped)
	}
}
