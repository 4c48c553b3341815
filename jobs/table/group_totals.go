package table

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/data/sortkey"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/decimal"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
	"github.com/shuffled/shuffled/shuffle"
)

// totals is the map of a group whose aggregates are all counts, sums and means. Their states have a fixed size and start
// as zeros, so a row needs no record of its own. The keys and terms of some rows are gathered, and each aggregate then adds
// its column of terms to the groups' records, which lie in the engine's hash table.
type totals struct {
	*grouping
	out     *shuffle.Collector
	columns []termColumn // one for each aggregate
	size    int          // of a record

	// keys has one key for each gathered row. Their bytes are in keyBytes.
	keys     [][]byte
	keyBytes []byte

	record []byte
}

// A termColumn holds what the gathered rows add to one aggregate.
type termColumn struct {
	*aggregate
	at    int // where a record has the aggregate's state
	terms [shuffle.MaxInPlace]decimal.Term
	// vector is the Parquet column that is read as a vector, or nil.
	vector *parquet.Column
}

// A rowRange is some consecutive rows of a batch.
type rowRange struct {
	// values has width values for each of the n rows, and the first row is at index in the vectors.
	values   []row.Value
	width, n int
	vectors  []row.Vector
	index    int
}

// maxKeyBytes limits the memory that long keys take while they are gathered.
const maxKeyBytes = 64 << 10

// onlyAdds reports whether all aggregates are counts, sums and means.
func (w *grouping) onlyAdds() bool {
	return !slices.ContainsFunc(w.Aggregates, func(a aggregate) bool {
		return a.Function != countFunction && a.Function != sumFunction && a.Function != meanFunction
	})
}

// takeVectors has the scan read Parquet's integers with no text, wherever totals can use them so.
func (w *grouping) takeVectors(s *scanner) {
	var slots, needText []int
	for _, f := range w.Keys {
		// A key with a fraction is made of its text, so that it is spelt and ordered as in any other group.
		if c := s.source(f.Slot); c != nil && c.Scale == 0 {
			slots = append(slots, f.Slot)
		} else {
			needText = append(needText, f.Slot)
		}
	}
	for _, a := range w.Aggregates {
		if c := s.source(a.Of.Slot); c != nil && (a.Function == countFunction || c.Kind() == row.Number && uint(c.Scale) <= math.MaxUint8) {
			slots = append(slots, a.Of.Slot)
		} else {
			needText = append(needText, a.Of.Slot)
		}
	}
	s.takeAsVectors(slots, needText)
	for i, f := range w.Keys {
		if s.isVector(f.Slot) {
			w.Keys[i].Integers = s.source(f.Slot)
		}
	}
}

// keysOnly returns a grouping that reads no other columns of Parquet than its keys, which is enough to choose their ranges.
func (w grouping) keysOnly() *grouping {
	if s := &w.Scan; s.Form.isParquet() && s.Form.Folders == nil && s.Sets == nil && s.Where == nil {
		isOther := func(slot int) bool { return !slices.ContainsFunc(w.Keys, func(f field) bool { return f.Slot == slot }) }
		w.Aggregates, s.Slots, s.Vectors = nil, slices.Clone(s.Slots), slices.DeleteFunc(slices.Clone(s.Vectors), isOther)
		for slot := range s.Slots {
			if isOther(slot) {
				s.Slots[slot].Position = -1
			}
		}
	}
	return &w
}

func (w *grouping) mapTotals(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	if c.Attempt.Task.Kind == spec.KindSample {
		w = w.keysOnly()
	}
	t := &totals{grouping: w, out: out, columns: make([]termColumn, len(w.Aggregates))}
	empty, _ := w.appendStates(nil, nil)
	t.size = len(empty)
	for i, states := 0, empty[1:]; i < len(t.columns); i++ {
		column := &t.columns[i]
		if column.aggregate, column.at = &w.Aggregates[i], t.size-len(states); w.Scan.isVector(column.Of.Slot) {
			column.vector = w.Scan.source(column.Of.Slot)
		}
		_, states = column.Function.cut(states)
	}
	r, err := w.Scan.start()
	if err != nil {
		return err
	}
	defer r.report(c)
	r.useAll = t.addBatch
	if err := r.read(in, t.addRow); err != nil {
		return err
	}
	return t.collect()
}

// addBatch gathers a batch's rows, many at a time. Where that fails, it has them visited one by one.
func (t *totals) addBatch(batch *row.Batch, visit func(i int) error) (err error) {
	for from := 0; from < batch.Len() && err == nil; {
		n := min(batch.Len()-from, shuffle.MaxInPlace-len(t.keys))
		if t.gather(&rowRange{batch.Values[from*batch.Width:], batch.Width, n, batch.Vectors, from}) {
			from, err = from+n, t.collectIfFull()
			continue
		}
		for end := from + n; from < end && err == nil; from++ {
			err = visit(from)
		}
	}
	return err
}

// addRow gathers one row. If it has a value that is no decimal.Term, such as 1e30, it gets a record of its own.
func (t *totals) addRow(r *rows) error {
	if t.gather(&rowRange{r.values, len(r.values), 1, r.vectors, r.index}) {
		return t.collectIfFull()
	}
	values := append([]row.Value{}, r.values...)
	for _, slot := range t.Scan.Vectors {
		n, isNull := r.integer(slot)
		if values[slot] = (row.Value{}); !isNull {
			values[slot] = row.Value{Kind: t.Scan.source(slot).Kind(), Bytes: t.Scan.source(slot).AppendInteger(nil, n)}
		}
	}
	groupKey, err := r.appendKey(t.record[:0], t.Keys)
	if err != nil {
		return err
	}
	if t.record, err = t.appendStates(groupKey, values); err != nil {
		return err
	}
	return t.out.Collect(groupKey, t.record[len(groupKey):])
}

// gather adds the rows to those that wait to be collected. It adds none, and returns false, if one is bad or has a value
// that is no decimal.Term, or if their keys are too long.
func (t *totals) gather(some *rowRange) bool {
	for i := range t.columns {
		if c := &t.columns[i]; !c.gather(c.terms[len(t.keys):][:some.n], some) {
			return false
		}
	}
	keys, keyBytes := t.keys, t.keyBytes
	for i := range some.n {
		start := len(keyBytes)
		for k := range t.Keys {
			var err error
			switch f := &t.Keys[k]; {
			case f.Integers == nil:
				keyBytes, err = key.Append(keyBytes, some.values[i*some.width+f.Slot], f.As)
			case isNull(&some.vectors[f.Slot], some.index+i):
				keyBytes = append(keyBytes, nullInteger)
			default:
				keyBytes = sortkey.AppendInteger(keyBytes, some.vectors[f.Slot].Integers[some.index+i])
			}
			if err != nil || len(keyBytes) > 2*maxKeyBytes {
				return false
			}
		}
		keys = append(keys, keyBytes[start:])
	}
	t.keys, t.keyBytes = keys, keyBytes
	return true
}

func isNull(v *row.Vector, i int) bool { return v.Nulls != nil && v.Nulls[i] }

// gather sets a term for each of the rows, and reports whether it could.
func (c *termColumn) gather(terms []decimal.Term, some *rowRange) (ok bool) {
	switch slot := c.Of.Slot; {
	case slot < 0:
		for i := range terms {
			terms[i].Present = true
		}
	case c.vector != nil:
		v, scale := &some.vectors[slot], uint8(c.vector.Scale)
		for i, n := range v.Integers[some.index:][:len(terms)] {
			terms[i] = decimal.Term{Digits: n, Scale: scale, Present: !isNull(v, some.index+i)}
		}
	default:
		for i := range terms {
			values := some.values[i*some.width:]
			if kind := values[slot].Kind; kind == row.Null || c.Function == countFunction {
				terms[i].Present = c.counts(&values[slot])
			} else if terms[i], ok = decimal.ParseTerm(c.Of.value(values).Bytes); !ok {
				return false
			}
		}
	}
	return true
}

func (t *totals) collectIfFull() error {
	if len(t.keys) == shuffle.MaxInPlace || len(t.keyBytes) > maxKeyBytes {
		return t.collect()
	}
	return nil
}

// collect adds the gathered rows to their groups' records.
func (t *totals) collect() error {
	err := t.out.CollectInPlace(t.keys, t.size, func(records [][]byte) {
		for i := range t.columns {
			c := &t.columns[i]
			if c.Function == countFunction {
				addCounts(records, c.at, c.terms[:])
				continue
			}
			decimal.AddTerms(records, c.at, c.terms[:], func(n int) {
				// The term goes into a record of its own, which the general fold adds.
				t.record, _ = t.appendStates(t.record[:0], nil)
				c.terms[n].Append(t.record[:c.at])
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
