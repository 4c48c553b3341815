package hadoop

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/command"
)

// emitter takes a record, whose bytes are only borrowed.
type emitter = func(key, value []byte) error

// framing is how records become the lines that a command reads, and how the lines that it writes become records.
type framing struct {
	inSeparator, outSeparator []byte
	keyFields                 int
	keyOnlyIn, keyOnlyOut     bool
}

func newFraming(c conf, side string) (f framing, err error) {
	in, out := "stream."+side+".input", "stream."+side+".output"
	f.inSeparator = []byte(c.text(in+".field.separator", "\t"))
	f.outSeparator = []byte(c.text(out+".field.separator", "\t"))
	if f.keyOnlyIn, err = isKeyOnly(c, in); err != nil {
		return f, err
	}
	if f.keyOnlyOut, err = isKeyOnly(c, out); err != nil {
		return f, err
	}
	fields, err := c.number("stream.num."+side+".output.key.fields", 1)
	if f.keyFields = int(fields); len(f.outSeparator) == 0 {
		f.keyFields = 1 // an empty separator is found at once, however often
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

// lineWriter returns an emitter that writes each record as a line.
func lineWriter(w *bufio.Writer, separator []byte, keyOnly bool) emitter {
	return func(key, value []byte) error {
		_, _ = w.Write(key) // an error sticks
		if !keyOnly {
			_, _ = w.Write(separator)
			_, _ = w.Write(value)
		}
		return w.WriteByte('\n')
	}
}

// cutter returns a function that emits each line of a command's output as a record.
func (f framing) cutter(emit emitter) func(block []byte) error {
	return func(block []byte) error {
		for len(block) > 0 {
			var line []byte
			line, block = command.CutLine(block)
			end := len(line)
			if !f.keyOnlyOut {
				end = command.KeyEnd(line, f.outSeparator, f.keyFields)
			}
			if err := emit(line[:end], line[min(end+len(f.outSeparator), len(line)):]); err != nil {
				return err
			}
		}
		return nil
	}
}
