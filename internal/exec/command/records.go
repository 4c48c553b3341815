package command

import (
	"bufio"
	"bytes"
	"iter"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/shuffle"
)

// Emitter takes a record. The key and the value are valid only during the call.
type Emitter = func(key, value []byte) error

// LineFormat says how a line that a command prints is cut into a key and a value.
type LineFormat struct {
	Separator []byte
	KeyFields int
	// KeepSeparator leaves the separator at the start of the value, so that joining key and value gives back the line.
	KeepSeparator bool
}

// Records returns a Collector that emits each line as a record.
func (f LineFormat) Records(emit Emitter) Collector {
	dropped := len(f.Separator)
	if f.KeepSeparator {
		dropped = 0
	}
	return func(block []byte) error {
		for len(block) > 0 {
			line := block[:bytes.IndexByte(block, '\n')]
			end := KeyEnd(line, f.Separator, f.KeyFields)
			if err := emit(line[:end], line[min(end+dropped, len(line)):]); err != nil {
				return err
			}
			block = block[len(line)+1:]
		}
		return nil
	}
}

// KeyEnd is the length of a line's first fields, up to the separator that follows them.
// A line that has no more fields than that is all key.
func KeyEnd(line, separator []byte, fields int) int {
	for at := 0; ; at += len(separator) {
		i := bytes.Index(line[at:], separator)
		if i < 0 {
			return len(line)
		}
		if at, fields = at+i, fields-1; fields <= 0 {
			return at
		}
	}
}

// SortField is a part of a key that keys are sorted by, as one -k option of sort(1) names it.
type SortField interface {
	// Append appends the field of key, encoded by package sortkey.
	Append(encoded, key []byte) ([]byte, error)
	// Skip returns what follows the field at the start of encoded.
	Skip(encoded []byte) []byte
}

// Order sorts keys by some of their fields. The shuffle compares only bytes, so it is given each field's encoding and
// then the key itself, which breaks ties and keeps equal keys together. An empty Order leaves keys as they are.
type Order[F SortField] []F

// Encode returns an Emitter that passes records on to emit with their keys encoded for the shuffle.
func (o Order[F]) Encode(emit Emitter) Emitter {
	if len(o) == 0 {
		return emit
	}
	var encoded []byte
	return func(key, value []byte) (err error) {
		encoded = encoded[:0]
		for _, field := range o {
			if encoded, err = field.Append(encoded, key); err != nil {
				return err
			}
		}
		encoded = append(encoded, key...)
		return emit(encoded, value)
	}
}

// Decode returns the key as the command printed it, given the shuffle's.
func (o Order[F]) Decode(encoded []byte) []byte {
	for _, field := range o {
		encoded = field.Skip(encoded)
	}
	return encoded
}

// LineWriter returns an Emitter that writes each record as a line. With keyOnly, the line is the key alone.
func LineWriter(w *bufio.Writer, separator []byte, keyOnly bool) Emitter {
	return func(key, value []byte) error {
		_, _ = w.Write(key) // After an error, WriteByte returns it too.
		if !keyOnly {
			_, _ = w.Write(separator)
			_, _ = w.Write(value)
		}
		return w.WriteByte('\n')
	}
}

// FeedLines returns a Feeder that writes a mapper's input as lines. The blocks are all of in, or one of its files.
func FeedLines(blocks iter.Seq[*format.Block], in *task.Input) Feeder {
	return func(stdin *bufio.Writer) error {
		for block := range blocks {
			if err := block.WriteLines(stdin); err != nil {
				return err
			}
		}
		return in.Err()
	}
}

// NextRecord moves to a stream's next record. Unlike the stream's own Next, it also counts the groups of equal keys.
func NextRecord(in *shuffle.Stream) bool { return in.NextValue() || in.NextGroup() && in.NextValue() }
