package hadoop

import (
	"bytes"
	"fmt"

	"github.com/shuffled/shuffled/internal/exec/command"
)

// keepsCombinerOrder reports whether the combiner's output must stay in the order in which it was printed.
//
// Hadoop does not sort a combiner's output again, so a record that is out of order stays behind the one before it,
// through every merge. Our shuffle would sort it. To prevent that, such a record gets a key that sorts where it stands:
//
//	the highest key so far | 00 LF | a count of such keys, in 16 hex digits | LF | its own key
//
// That works only for keys without LF. A key can hold one only if a Java mapper class reads records with another delimiter.
func (j *job) keepsCombinerOrder() bool {
	return j.combiner == pipeCombiner && (j.mapper == pipeMapper || j.read.Delimiter == "")
}

// inCombinerOrder returns an emitter that gives a combiner's records keys which sort in the order of the calls.
func (j *job) inCombinerOrder(emit command.Emitter) command.Emitter {
	var highest, last, placed []byte // last is the previous record's key, and placed the key that it was emitted under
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

// decodeKey returns a record's key as the job wrote it, given the shuffle's.
func (j *job) decodeKey(key []byte) []byte {
	if key = j.order.Decode(key); j.keepsCombinerOrder() {
		return key[bytes.LastIndexByte(key, '\n')+1:]
	}
	return key
}
