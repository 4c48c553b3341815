package spec

import (
	"io/fs"
	"testing"
)

func TestParseUmask(t *testing.T) {
	for text, want := range map[string]fs.FileMode{"027": 0o27, "0077": 0o77, "0": 0, "u=rwx,g=rx,o=": 0o27, "a=rwx, go-w": 0o22, "u+rw": 0o177} {
		if got, err := ParseUmask(text); got != want || err != nil {
			t.Errorf("%s is %o, %v; want %o", text, got, err, want)
		}
	}
	for _, text := range []string{"", "089", "1777", "-22", "u=rwz", "private"} {
		if _, err := ParseUmask(text); err == nil {
			t.Errorf("%q passes", text)
		}
	}
}
