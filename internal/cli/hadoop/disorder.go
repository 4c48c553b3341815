package hadoop

import (
	"bytes"
	"fmt"

	"github.com/shuffled/shuffled/internal/exec/command"
)

// Hadoop does not sort a combiner's output again, so a record that is out of order stays behind the one before it,
// through every merge. The engine would sort it. It therefore travels under a key that holds its place:
//
//	the highest key so far | 00 LF | a count of such keys, in 16 hex digits | LF | its own key
//
// That needs keys without LF, which all are unless a class takes them from records with another delimiter.
func (j *job) keepsDisorder() bool {
	return j.combiner == pipeCombiner && (j.mapper == pipeMapper || j.read.Delimiter == "")
}

// inPlace returns an emitter that gives the engine a combiner's records so that they stay in the order of the calls.
func (j *job) inPlace(emit command.Emitter) command.Emitter {
	var highest, last, placed []byte // last is the key of the record before, and placed what stood for it
	var count uint64
	return j.order.Encode(func(key, value []byte) error {
		switch {
		case len(placed) > 0 && bytes.Equal(key, last):
			return emit(placed, value)
		case bytes.Compare(key, placed) >= 0:
			highest, placed = append(highest[:0], key...), append(placed[:0], key...)
		default:
			count++
			placed = fmt.Appendf(placed[:0], "%s\x00\n%016x\n%s", highest, count, j.order.Decode(key))
		}
		last = append(last[:0], key...)
		return emit(placed, value)
	})
}

// ownKey returns a record's key as the job wrote it, given the engine's.
func (j *job) ownKey(key []byte) []byte {
	if key = j.order.Decode(key); j.keepsDisorder() {
		return key[bytes.LastIndexByte(key, '\n')+1:]
	}
	return key
}
