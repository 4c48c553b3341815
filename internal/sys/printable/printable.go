// Package printable makes users' text safe to show in a terminal, and numbers easy to read there. Start with printable.go. Its functions
// are safe for concurrent use.
package printable

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Line escapes, in Go's syntax, every character that could move the cursor or reorder the text, and bytes that are not UTF-8.
func Line(text string) string { return escape(text, "") }

// Text is like Line, but keeps line feeds and tabs. CRLF counts as a line feed.
func Text(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func escape(text, kept string) string {
	var safe strings.Builder
	for text != "" {
		char, size := utf8.DecodeRuneInString(text)
		harmful := unicode.In(char, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(kept, char)
		if harmful || char == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			safe.WriteString(quoted[1 : len(quoted)-1])
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

// Duration rounds a duration to what a person cares about: 12ms, 1.4s, 2m5s.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Elapsed formats the time from start to end, or to now if end is zero.
func Elapsed(start, end time.Time) string {
	if end.IsZero() {
		end = time.Now()
	}
	return Duration(max(0, end.Sub(start)))
}

// Count gives a number with a noun whose plural ends in s: 1 map, 1,200 maps.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Percent turns a share into a number from 0 to 100. It rounds down, so that 100 means done.
func Percent(share float64) int { return min(max(int(100*share+1e-9), 0), 100) }

// Clip cuts text to at most limit bytes, between characters.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit - len("…")
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}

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
