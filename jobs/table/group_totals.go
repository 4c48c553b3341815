package table

import (
	"encoding/binary"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/jobs/table/internal/decimal"
	"github.com/shuffled/shuffled/shuffle"
)

// totals is the map of a group whose aggregates are all counts, sums and means. Their states have a fixed size and start
// as zeros, so a row needs no record of its own. Rows are gathered in a batch, and each aggregate then adds its column
// of the batch to the groups' records, which lie in the engine's hash table.
type totals struct {
	*grouping
	out *shuffle.Collector
	// offsets say where a record has each aggregate's state, and size is the record's length.
	offsets []int
	size    int

	// The batch has a key for each row, whose bytes are in keyBytes, and a column of terms for each aggregate.
	keys     [][]byte
	keyBytes []byte
	terms    [][shuffle.MaxInPlace]decimal.Term

	record []byte
}

// maxKeyBytes ends a batch of long keys early.
const maxKeyBytes = 32 << 10

// onlyAdds reports whether all aggregates are counts, sums and means.
func (w *grouping) onlyAdds() bool {
	return !slices.ContainsFunc(w.Aggregates, func(a aggregate) bool {
		return a.Function != countFunction && a.Function != sumFunction && a.Function != meanFunction
	})
}

func (w *grouping) mapTotals(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	t := &totals{grouping: w, out: out, terms: make([][shuffle.MaxInPlace]decimal.Term, len(w.Aggregates))}
	empty, _ := w.appendStates(nil, nil)
	t.size = len(empty)
	for states := empty[1:]; len(states) > 0; {
		t.offsets = append(t.offsets, t.size-len(states))
		_, states = w.Aggregates[len(t.offsets)-1].Function.cut(states)
	}
	if err := w.Scan.run(c, in, t.addRow); err != nil {
		return err
	}
	return t.collect()
}

func (t *totals) addRow(r *rows) error {
	values, n, start := r.values, len(t.keys), len(t.keyBytes)
	keyBytes, err := appendKey(t.keyBytes, t.Keys, values)
	if err != nil {
		return err
	}
	for i := range t.Aggregates {
		a, term := &t.Aggregates[i], decimal.Term{}
		switch ok := false; {
		case a.Of.Slot < 0:
			term.Present = true
		case a.Function == countFunction || values[a.Of.Slot].Kind == row.Null:
			term.Present = values[a.Of.Slot].Kind != row.Null
		default:
			if term, ok = decimal.ParseTerm(a.Of.value(values).Bytes); !ok {
				return t.collectRow(keyBytes[start:], values)
			}
		}
		t.terms[i][n] = term
	}
	t.keys, t.keyBytes = append(t.keys, keyBytes[start:]), keyBytes
	if len(t.keys) == shuffle.MaxInPlace || len(keyBytes) > maxKeyBytes {
		return t.collect()
	}
	return nil
}

// collectRow makes a record of a row that has a value which is no decimal.Term, such as 1e30, or is no number at all.
func (t *totals) collectRow(groupKey []byte, values []row.Value) (err error) {
	if t.record, err = t.appendStates(t.record[:0], values); err != nil {
		return err
	}
	return t.out.Collect(groupKey, t.record)
}

// collect adds the batch to its groups' records, and empties it.
func (t *totals) collect() error {
	err := t.out.CollectInPlace(t.keys, t.size, func(records [][]byte) {
		for i, at := range t.offsets {
			terms := t.terms[i][:len(records)]
			if t.Aggregates[i].Function == countFunction {
				addCounts(records, at, terms)
				continue
			}
			decimal.AddTerms(records, at, terms, func(n int) {
				// The term goes into a record of its own, and the general fold adds that.
				t.record, _ = t.appendStates(t.record[:0], nil)
				terms[n].Append(t.record[:at])
				_ = t.out.Collect(t.keys[n], t.record) // An error sticks, and CollectInPlace returns it.
			})
		}
	})
	t.keys, t.keyBytes = t.keys[:0], t.keyBytes[:0]
	return err
}

func addCounts(records [][]byte, at int, terms []decimal.Term) {
	for i, record := range records {
		binary.LittleEndian.PutUint64(record[at:], binary.LittleEndian.Uint64(record[at:])+uint64(count(terms[i].Present)))
	}
}
