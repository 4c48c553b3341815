package table

import (
	"bytes"
	"slices"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// In a plain sort of lines, each line is its own key, with no value. A hot line, which has no zero byte, is lengthened. So are the
// lines that start with it and a zero byte, which must still follow it:
//
//	hot line             →  hot line | 0 | position
//	hot line | 0 | rest  →  hot line | 0 | afterPositions | rest

// afterPositions is greater than the first byte of any position.
const afterPositions = 0xFF

// sortsBareLines reports whether each line can be its own key.
func (w *sorting) sortsBareLines() bool {
	return w.WholeRow && w.Per == 0 && w.Scan.Form.Kind == spec.Text && w.Scan.Where == nil && w.Result.Method == asRead
}

// lineKey returns the current line if it may be hot.
func lineKey(r *rows) ([]byte, error) {
	if bytes.IndexByte(r.bytes, 0) >= 0 {
		return nil, nil
	}
	return r.bytes, nil
}

// cutHotLine cuts a line or a key at its first zero byte, which the rest starts with, and reports whether the head is a hot line.
func (w *sorting) cutHotLine(text []byte) (head, rest []byte, isHot bool) {
	end := bytes.IndexByte(text, 0)
	if end < 0 {
		end = len(text)
	}
	return text[:end], text[end:], w.Ranges.Hot.has(text[:end])
}

func (w *sorting) mapLines(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
	var longer []byte
	hasHot := w.Ranges.Hot != nil
	for block := range in.Blocks {
		for block.Next() {
			key := block.Bytes()
			if hasHot {
				if head, rest, isHot := w.cutHotLine(key); isHot {
					if longer = append(append(longer[:0], head...), 0); len(rest) == 0 {
						longer = w.Ranges.appendPosition(longer, in, block.Piece, block.Offset())
					} else {
						longer = append(append(longer, afterPositions), rest[1:]...)
					}
					key = longer
				}
			}
			if err := out.Collect(key, nil); err != nil {
				in.At(block.Offset())
				return err
			}
		}
	}
	return nil
}

// lineOf returns the line of a key that may have been lengthened.
func (w *sorting) lineOf(key []byte) []byte {
	switch head, rest, isHot := w.cutHotLine(key); {
	case !isHot:
		return key
	case rest[1] != afterPositions:
		return head
	default:
		return slices.Concat(head, rest[:1], rest[2:])
	}
}
