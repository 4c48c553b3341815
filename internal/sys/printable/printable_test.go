package printable

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestControlCharactersShowAsText(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{"naïve 世界 <b>", "naïve 世界 <b>", "naïve 世界 <b>"},
		{"\x1b[2Jgone\a", `\x1b[2Jgone\a`, `\x1b[2Jgone\a`},
		{"a\tb\r\nc\rd", `a\tb\r\nc\rd`, "a\tb\nc\\rd"},
		{"\u009b31m\x9b\xff", `\u009b31m\x9b\xff`, `\u009b31m\x9b\xff`},
		{"\u202egpj.exe\x7f", `\u202egpj.exe\x7f`, `\u202egpj.exe\x7f`},
	} {
		if got := Line(c.in); got != c.line {
			t.Errorf("Line(%q) = %q, want %q", c.in, got, c.line)
		}
		if got := Text(c.in); got != c.text {
			t.Errorf("Text(%q) = %q, want %q", c.in, got, c.text)
		}
	}
}

func TestAStreamMayBeCutAnywhere(t *testing.T) {
	const text = "世界\r\n\x1b[0m\xf0\x9f🙂\r\r\n\xe4\xb8"
	for size := 1; size <= len(text); size++ {
		var out strings.Builder
		err := Stream(&out, func(w io.Writer) error {
			for chunk := range slices.Chunk([]byte(text), size) {
				if _, err := w.Write(chunk); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil || out.String() != Text(text) {
			t.Errorf("in writes of %d bytes: got %q, %v; want %q", size, out.String(), err, Text(text))
		}
	}
}
