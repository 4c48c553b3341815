package printable

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
)

// Stream applies Text to everything that write writes, even if a character is split between two writes.
func Stream(out io.Writer, write func(io.Writer) error) error {
	w := &writer{out: out}
	return errors.Join(write(w), w.flush())
}

type writer struct {
	out  io.Writer
	held []byte // the start of a character, or a CR that an LF may follow
}

func (w *writer) Write(p []byte) (int, error) {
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

func (w *writer) flush() error {
	_, err := io.WriteString(w.out, Text(string(w.held)))
	w.held = nil
	return err
}
