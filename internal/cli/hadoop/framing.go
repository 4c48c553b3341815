package hadoop

import (
	"fmt"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/command"
)

// framing is how records become the lines that a command reads, and how the lines that it writes become records.
type framing struct {
	inSeparator           []byte
	out                   command.LineFormat
	keyOnlyIn, keyOnlyOut bool
}

func newFraming(c conf, side string) (f framing, err error) {
	in, out := "stream."+side+".input", "stream."+side+".output"
	f.inSeparator = []byte(c.text(in+".field.separator", "\t"))
	f.out.Separator = []byte(c.text(out+".field.separator", "\t"))
	if f.keyOnlyIn, err = isKeyOnly(c, in); err != nil {
		return f, err
	}
	if f.keyOnlyOut, err = isKeyOnly(c, out); err != nil {
		return f, err
	}
	fields, err := c.number("stream.num."+side+".output.key.fields", 1)
	if f.out.KeyFields = int(fields); len(f.out.Separator) == 0 {
		f.out.KeyFields = 1 // Every field is empty then, so any count gives the same key.
	}
	if f.keyOnlyOut {
		f.out.Separator = []byte("\n") // No line holds one, so the whole line is the key.
	}
	return f, err
}

func isKeyOnly(c conf, name string) (bool, error) {
	kind := strings.ToLower(c.text(name, "text"))
	if kind == "rawbytes" || kind == "typedbytes" {
		return false, fmt.Errorf("%s=%s (or -io %[2]s) is not supported: commands read and write lines of text, "+
			"so encode binary data, as Base64 for one", name, kind)
	}
	return kind == "keyonlytext", nil
}
