package printable

import (
	"bytes"
	"io"
	"unicode/utf8"
)

// Writer applies Text to a stream, wherever its writes are cut. It is not safe for concurrent use.
type Writer struct {
	out  io.Writer
	held []byte // the start of a character, or a CR that an LF may follow
}

// NewWriter returns a Writer, which must be flushed at the end.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

func (w *Writer) Write(p []byte) (int, error) {
	text := append(w.held, p...)
	whole := len(bytes.TrimSuffix(text, []byte("\r")))
	for i := max(0, len(text)-utf8.UTFMax+1); i < whole; i++ {
		if !utf8.FullRune(text[i:]) {
			whole = i
		}
	}
	_, err := io.WriteString(w.out, Text(string(text[:whole])))
	w.held = append(text[:0], text[whole:]...)
	return len(p), err
}

// Flush writes what is held back.
func (w *Writer) Flush() error {
	_, err := io.WriteString(w.out, Text(string(w.held)))
	w.held = nil
	return err
}
