package printable

import "testing"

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
