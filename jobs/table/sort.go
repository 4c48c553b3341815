package table

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/data/sortkey"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
	"github.com/shuffled/shuffled/shuffle"
)

// sorting shuffles each row, already in the form of the result, under its encoded key. The reducers take ranges of keys,
// so their parts are in one order. The shuffle keeps equal keys in the order of the input.
type sorting struct {
	Scan   scan
	Result encoding
	// The first Per of the Keys are the columns of --per.
	Keys []field
	Per  int
	// WholeRow ends the key with all of a row of JSON, or of a line.
	WholeRow bool
	// Limit is the most rows to keep, of each group if Per is above 0.
	Limit int64
	// Alphabets, if set, describe a sample of the keys, by which all keys are packed.
	Alphabets sortkey.Alphabets
	packer    *sortkey.Packer
	Ranges    hotRanges
	// Growth is the step's.
	Growth float64
}

const noLimit = math.MaxInt64

func planSort(p *planner) ([]stage, error) {
	s, err := p.scanInput()
	if err != nil {
		return nil, err
	}
	w := sorting{Per: len(p.Per), Limit: noLimit}
	if p.Limit != nil {
		w.Limit = *p.Limit
	}
	if w.Keys, err = s.groupFields(p.Per); err != nil {
		return nil, err
	}
	orderings, names := make([]ordering, len(p.By)), make([]string, len(p.By))
	for i, text := range p.By {
		orderings[i] = parseOrdering(text)
		names[i] = orderings[i].column
	}
	slots, err := s.slots(names)
	if w.WholeRow = p.By == nil && !s.hasFixedColumns(); p.By == nil && !w.WholeRow {
		slots = s.everySlot()
		orderings = make([]ordering, len(slots))
	}
	for i := 0; i < len(slots) && err == nil; i++ {
		var f field
		f, err = s.field(slots[i], orderings[i])
		w.Keys = append(w.Keys, f)
	}
	if err == nil {
		w.Result, err = p.planResult(s)
	}
	for _, f := range w.Keys {
		p.say("rows are ordered by %v", f)
	}
	if err != nil {
		return nil, err
	}
	w.orderByIntegers(s)
	w.Scan = s.scan
	if err = w.studyKeys(p, s); err == nil {
		err = w.measureGrowth(s)
	}
	return []stage{{work: w}}, err
}

// studyKeys learns from the input's sample how to pack the keys, and which are hot.
func (w *sorting) studyKeys(p *planner, s *scanner) (err error) {
	// Keys of integers alone are short already.
	share, packs := hotShare, !w.WholeRow && slices.ContainsFunc(w.Keys, func(f field) bool { return f.Integers == nil })
	if p.c.Job.Cache != nil { // A new file must seldom change what is learnt here, since no cached map can be used then.
		share, packs = dominantShare, false
	}
	if w.Limit != noLimit || !packs && s.in.size < hotBytes {
		return nil
	}
	var sortKey []byte
	var whole wholeRow
	keyOf := func(r *rows) (_ []byte, err error) {
		if sortKey, err = w.appendKey(sortKey[:0], r, &whole); err == nil && packs {
			w.Alphabets.Add(sortKey)
		}
		return sortKey, err
	}
	if w.sortsBareLines() {
		keyOf = lineKey
	}
	if w.Ranges, err = s.findHotRanges(share, keyOf); w.Ranges.Hot != nil {
		p.say("the rows of each very frequent key may be cut among reducers, in the order of the input")
	}
	return err
}

// appendKey appends the key of the current row, before it is packed.
func (w *sorting) appendKey(dst []byte, r *rows, whole *wholeRow) (_ []byte, err error) {
	if dst, err = r.appendKey(dst, w.Keys); err != nil || !w.WholeRow {
		return dst, err
	}
	return whole.appendKey(dst, r, func(members []row.Field) []row.Field { return members })
}

// measureGrowth finds out from a part of the sample how much sort buffer a byte of the input takes.
func (w *sorting) measureGrowth(s *scanner) error {
	const small, stride, parquetGrowth = 8 << 20, 8, 5
	switch {
	case s.in.size < small || w.Limit != noLimit || s.in.c.Job.Cache != nil:
		return nil
	case s.Form.isParquet(): // Its samples are costly, and do not tell what a row takes in the file.
		w.Growth = parquetGrowth
		return nil
	}
	few := slices.Clone(s.in.sample)
	for i, split := range few {
		few[i].Pieces = nil
		for pieces := range slices.Chunk(split.Pieces, stride) {
			few[i].Pieces = append(few[i].Pieces, pieces[0])
		}
	}
	var read, held int
	var sortKey []byte
	var whole wholeRow
	encoder := w.Result.startResult()
	err := s.in.read(&w.Scan, few, func(r *rows) (err error) {
		if sortKey, err = w.appendKey(sortKey[:0], r, &whole); err != nil {
			return err
		}
		encoded, err := encoder.encode(r)
		if w.sortsBareLines() {
			encoded = nil
		}
		read, held = read+len(r.bytes)+1, held+shuffle.RecordCost(sortKey, encoded)
		return err
	})
	w.Growth = float64(held) / float64(max(1, read))
	return err
}

// hasFixedColumns reports whether a whole row is a list of slots. If not, it is one value: JSON, or a line.
func (s *scan) hasFixedColumns() bool {
	return s.Form.isCSV() || s.Form.isParquet() || !s.Form.isJSON() && s.Sets != nil
}

// groupFields returns the fields of columns whose values are only told apart, and so may be anything.
func (s *scanner) groupFields(names []string) ([]field, error) {
	slots, err := s.slots(names)
	if err != nil {
		return nil, err
	}
	var fields []field
	for _, slot := range slots {
		fields = append(fields, field{Name: s.Slots[slot].Name, Slot: slot})
	}
	return fields, nil
}

func (w sorting) code(c *task.Context) (*task.Step, error) {
	step := &task.Step{Map: w.mapRows, Reduce: w.reduce, Ranged: true, RoughSample: true, Growth: w.Growth}
	if show := showKey(w.Keys); w.Alphabets != nil {
		w.packer = sortkey.NewPacker(w.Alphabets)
		step.ShowKey = func(packed []byte) string { return show(w.packer.Unpack(packed)) }
	} else if !w.WholeRow {
		step.ShowKey = show
	}
	w.Ranges.prepare(step)
	if w.Limit != noLimit {
		step.Group = w.group
		step.Combiner.Stream = func(_ context.Context, _ int, in *shuffle.Stream, emit func(key, value []byte) error) error {
			return w.keepFirst(in, emit)
		}
		if w.Per == 0 {
			step.Reducers = 1
		}
	}
	if w.sortsBareLines() {
		step.Map = w.mapLines
	}
	return w.Result.To.nameParts(c, step), nil
}

func (w *sorting) mapRows(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	encoder, top := w.Result.startResult(), threshold{limit: w.Limit}
	var sortKey, spare []byte
	var whole wholeRow
	scan := w.Scan
	scan.Whole = scan.Whole && !in.OnlyKeys
	return scan.run(c, in, func(r *rows) (err error) {
		if sortKey, err = w.appendKey(sortKey[:0], r, &whole); err != nil {
			return err
		}
		encoded, err := encoder.encode(r)
		if err != nil || w.Limit != noLimit && w.Per == 0 && !top.admits(sortKey) {
			return err
		}
		isHot := w.Ranges.Hot != nil && w.Ranges.Hot.has(sortKey)
		if w.packer != nil {
			sortKey, spare = w.packer.Append(spare[:0], sortKey), sortKey
		}
		if isHot {
			sortKey = w.Ranges.appendPosition(sortKey, in, r.piece, r.offset)
		}
		return out.Collect(sortKey, encoded)
	})
}

func (w *sorting) reduce(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	w.Result.To.begin(out)
	bare, hasHot := w.sortsBareLines(), w.Ranges.Hot != nil
	write := func(key, value []byte) error {
		switch {
		case bare && hasHot:
			return out.WriteLine(w.lineOf(key))
		case bare:
			return out.WriteLine(key)
		}
		return w.Result.writeRow(out, value)
	}
	if w.Limit != noLimit {
		return w.keepFirst(in, write)
	}
	for in.Next() {
		if err := write(in.Key(), in.Value()); err != nil {
			return err
		}
	}
	return nil
}

func (w *sorting) group(sortKey []byte) []byte { return key.Prefix(sortKey, w.Per) }

// keepFirst passes on the first rows of each group, up to the limit.
func (w *sorting) keepFirst(in *shuffle.Stream, emit func(key, value []byte) error) error {
	var group []byte
	for kept := int64(0); in.Next(); kept++ {
		if !bytes.HasPrefix(in.Key(), group) || group == nil {
			group, kept = append([]byte{}, w.group(in.Key())...), 0
		}
		if kept < w.Limit {
			if err := emit(in.Key(), in.Value()); err != nil {
				return err
			}
		}
	}
	return nil
}

// threshold lets a map drop most rows of a sort with a small limit. Once the map has collected limit keys, no later
// row with a key as great as the greatest of them can be in the result.
type threshold struct {
	limit int64
	least [][]byte
	bound []byte // nil until the limit has been reached
}

// A threshold is used only for a limit of up to thresholdKeys, and remembers only keys of up to thresholdKeyBytes.
const thresholdKeys, thresholdKeyBytes = 4096, 256

func (t *threshold) admits(sortKey []byte) bool {
	switch {
	case t.bound != nil && bytes.Compare(sortKey, t.bound) >= 0:
		return false
	case t.limit == 0 || t.limit > thresholdKeys || len(sortKey) > thresholdKeyBytes:
		return true
	}
	if t.least = append(t.least, bytes.Clone(sortKey)); int64(len(t.least)) == 2*t.limit {
		slices.SortFunc(t.least, bytes.Compare)
		t.least = t.least[:t.limit]
		t.bound = t.least[t.limit-1]
	}
	return true
}
