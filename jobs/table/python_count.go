package table

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/exec/python"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/shuffle"
)

// rowKey begins a key that is a whole JSON object. Any other key is the text of a string, and UTF-8 has no such byte.
const rowKey = 0xFF

// counting fuses a step's functions into the count of their rows by one column, as in a word count. Python sends only that
// column's strings, which the engine's hash table counts. If a row has no string there, Python sends an object, and equal
// objects are counted likewise. The step writes each key with its count. The group job that follows adds up the keys that it
// takes for equal, and finds the column by its usual rules.
func (w *pythonMapping) counting() *task.Step {
	return &task.Step{
		Map: w.mapKeys, Reduce: w.writeCounts,
		Combiner: shuffle.Combiner{FoldUint64: func(a, b uint64) uint64 { return a + b }, Adds: true},
		ShowKey:  func(key []byte) string { return string(bytes.TrimPrefix(key, []byte{rowKey})) },
		ShowValue: func(count []byte) string {
			return strconv.FormatUint(binary.LittleEndian.Uint64(count), 10)
		},
	}
}

func (w *pythonMapping) mapKeys(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	var key []byte
	collectRow := func(object []byte) error {
		key = append(append(key[:0], rowKey), object...)
		return out.CollectUint64(key, 1)
	}
	t := python.Task{Functions: w.Step.Map, Skips: c.Tuning.SkipRecords > 0, CountBy: w.Step.By[0], CountAs: w.Step.CountAs}
	return python.Run(c, w.Step.Interpreter, t, collectRow, func(s *python.Session) error {
		s.OnKeys = func(keys []byte) error {
			for len(keys) > 0 {
				end := bytes.IndexByte(keys, 0)
				if err := out.CollectUint64(keys[:end], 1); err != nil {
					return err
				}
				keys = keys[end+1:]
			}
			return nil
		}
		return w.feed(c, s, in)
	})
}

func (w *pythonMapping) writeCounts(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	opening := append(jsonl.AppendString([]byte("{"), []byte(w.Step.By[0])), ':')
	name := append(jsonl.AppendString(nil, []byte(w.Step.CountAs)), ':')
	var line []byte
	for in.NextGroup() {
		var count uint64
		for in.NextValue() {
			count += binary.LittleEndian.Uint64(in.Value())
		}
		if object, isRow := bytes.CutPrefix(in.GroupKey(), []byte{rowKey}); isRow {
			line = append(line[:0], object[:len(object)-1]...)
		} else {
			line = jsonl.AppendString(append(line[:0], opening...), typed.EscapeText(object))
		}
		if len(line) > len("{") {
			line = append(line, ',')
		}
		line = append(strconv.AppendUint(append(line, name...), count, 10), '}')
		if err := out.WriteLine(line); err != nil {
			return err
		}
	}
	return nil
}
