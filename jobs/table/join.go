package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
)

// The kinds of join.
const (
	inner = "inner"
	left  = "left"
	right = "right"
	full  = "full"
	semi  = "semi"
	anti  = "anti"
)

// joining is the plan of a join. A joined row has the form of the left input, as a rule. It is a left row and then a tail: the right
// row without its keys, in that form. This file plans the join; join_rows.go puts rows together, and join_small.go and
// join_shuffle.go are the two ways to find the rows that match. join_spill.go holds the right rows of a shuffled key.
type joining struct {
	How         string
	Left, Right joinSide
	// Blank gives, for a right row, the left row that stands in if it has no match: nulls, except for the keys.
	Blank encoding
	// BlankPaths, if that row is JSON, lead to each of its keys.
	BlankPaths [][]string
	// Joined applies --set and --where to the joined rows, and Result writes them.
	Joined scan
	Result encoding
	// Small says that every map reads the whole right input, so that nothing is shuffled.
	Small bool
	// SpellsNulls gives an unmatched JSON row the other side's members, as null, where it would otherwise lack them.
	SpellsNulls bool
}

// joinSide is how one input is read.
type joinSide struct {
	Scan scan
	Keys []field
	// ReadAs gives, for each key that is text, the type that the other side's column has.
	ReadAs []row.Kind
	// Encoding gives the left row, or the right row's tail.
	Encoding encoding
	// Hot are the keys whose rows on this side are shared among the reducers. No key is hot on both sides.
	Hot hotKeys
}

func parseOn(text string) (left, right string) {
	left, right, _ = strings.Cut(text, "=")
	return left, cmp.Or(right, left)
}

func planJoin(p *planner) ([]stage, error) {
	w := joining{How: cmp.Or(p.How, inner), SpellsNulls: p.Python != nil}
	var leftKeys, rightKeys []string
	for _, text := range p.On {
		l, r := parseOn(text)
		leftKeys, rightKeys = append(leftKeys, l), append(rightKeys, r)
	}
	l, err := p.scanSide("", leftKeys, &w.Left)
	if err != nil {
		return nil, err
	}
	r, err := p.scanSide(With, rightKeys, &w.Right)
	if err != nil {
		return nil, err
	}
	if w.Left.ReadAs, err = typesOf(r, w.Right.Keys); err != nil {
		return nil, err
	}
	if w.Right.ReadAs, err = typesOf(l, w.Left.Keys); err != nil {
		return nil, err
	}
	for i, f := range w.Left.Keys {
		p.say("%q %s is matched with %q %s", f.Name, w.Left.keyType(&l.Form, i), w.Right.Keys[i].Name, w.Right.keyType(&r.Form, i))
	}
	joined, err := w.planRows(l, r, p.c.Step.Write.Kind)
	if err != nil {
		return nil, err
	}
	after, err := newScanner(joined, p.Options)
	if err != nil {
		return nil, err
	}
	if w.Result, err = p.planResult(after); err != nil {
		return nil, err
	}
	if p.Python != nil {
		// Rows that are joined as CSV are escaped afterwards, when they become JSON.
		after.Escapes = !joined.isJSON()
		early := joined.isJSON() || w.filters()
		l.Escapes, r.Escapes = early && !p.Python.Input.isTyped(l.in), early && !p.Python.With.isTyped(r.in)
	}
	w.Left.Scan, w.Right.Scan, w.Joined = l.scan, r.scan, after.scan
	if w.Small = r.in.size <= int64(p.c.Tuning.JoinSmall) && !w.keepsRight(); w.Small {
		p.say("%s is small, so every map holds all its rows, and nothing is shuffled", r.in.label)
	} else {
		p.say("both inputs are shuffled by their keys, and each reducer joins the rows of its keys")
		err = w.findHotKeys(p, l, r)
	}
	return []stage{{work: w}}, err
}

// keyType tells the user how one of the side's keys is read.
func (s *joinSide) keyType(f *form, i int) string {
	switch {
	case !f.isJSON() && s.ReadAs[i] == row.Number:
		return "as numbers"
	case !f.isJSON() && s.ReadAs[i] == row.Bool:
		return "as true or false"
	}
	return f.equality()
}

func (w *joining) keepsRight() bool { return w.How == right || w.How == full }

// filters reports whether this is a semi or an anti join, which keeps or drops left rows and adds no columns.
func (w *joining) filters() bool { return w.How == semi || w.How == anti }

func (p *planner) scanSide(name string, keys []string, side *joinSide) (*scanner, error) {
	in, err := p.open(name)
	if err != nil {
		return nil, err
	}
	s := &scanner{scan: scan{Form: in.form}, in: in}
	side.Keys, err = s.groupFields(keys)
	return s, err
}

// typesOf returns the type that most of a sample has, for each key. Text has none of its own, and counts as a string.
func typesOf(s *scanner, keys []field) ([]row.Kind, error) {
	kinds := slices.Repeat([]row.Kind{row.String}, len(keys))
	for i := 0; i < len(keys) && s.Form.isTyped(); i++ {
		c, err := s.census(keys[i].Slot)
		if err != nil {
			return nil, err
		}
		for _, kind := range []row.Kind{row.Number, row.Bool} {
			if c.kinds[kind] > c.kinds[kinds[i]] {
				kinds[i] = kind
			}
		}
	}
	return kinds, nil
}

// planRows plans the left rows and the tails, and returns what stands for the joined rows as an input.
func (w *joining) planRows(l, r *scanner, outputKind string) (_ *input, err error) {
	joined := &input{c: l.in.c, label: "the joined table", sides: []*input{l.in, r.in}}
	tabular := !l.Form.isJSON() || outputKind != "" && outputKind != spec.JSONL && outputKind != spec.Parquet
	for i := 0; i < 2 && tabular && err == nil; i++ {
		_, err = joined.sides[i].allNames()
	}
	if joined.form = l.in.form; err != nil {
		return nil, err
	}
	switch {
	case joined.isJSON() || w.filters():
	case joined.isParquet() || r.Form.isTyped() && outputKind == spec.Parquet:
		if joined.form, err = w.leftColumns(l, r); err != nil {
			return nil, err
		}
	case r.Form.isTyped() && outputKind == spec.JSONL: // On the way through CSV, the right rows would lose their types.
		joined.form = form{Kind: spec.JSONL, Header: csv.Header{Names: w.leftNames(l)}}
	case joined.Kind == spec.Text || joined.Names == nil:
		joined.form = form{Kind: spec.CSV, Header: csv.Header{Dialect: csv.Standard(","), Row: []byte{}}}
		if joined.form, err = joined.withNames(w.leftNames(l)); err != nil {
			return nil, err
		}
	}
	if w.Left.Encoding, err = l.encodeAll(joined.form); err != nil {
		return nil, err
	}
	if w.filters() {
		joined.sides = joined.sides[:1]
	} else if err := w.planTail(r, joined.form); err != nil {
		return nil, err
	}
	if err := w.planBlank(l, r, joined.form); err != nil {
		return nil, err
	}
	leftWidth := len(joined.Names)
	if joined.isParquet() && !w.filters() {
		joined.form = w.joinedColumns(joined.form, w.joinedNames(joined.Names))
	} else if joined.form, err = joined.withNames(w.joinedNames(joined.Names)); err != nil {
		return nil, err
	}
	if joined.isJSON() {
		joined.members = &members{rows: 1}
		joined.addMembers(l.in, joined.Names[:leftWidth], joined.Names[:leftWidth])
		joined.addMembers(r.in, joined.Names[leftWidth:], w.Right.Encoding.To.Names)
	} else if outputKind == spec.JSONL && !joined.isParquet() {
		joined.numbers, err = w.joinedNumbers(l, r)
	}
	return joined, err
}

// leftNames returns the left input's columns. One with no header at all is given its keys.
func (w *joining) leftNames(l *scanner) []string {
	names := l.in.Names
	for _, f := range w.Left.Keys {
		if l.in.Names == nil {
			names = append(names, f.Name)
		}
	}
	return names
}

// planTail plans the right row without its keys, in the left's form.
func (w *joining) planTail(r *scanner, to form) (err error) {
	var keys []string
	var picks []int
	var remove []removal
	to.Names = nil
	for i, name := range r.in.Names {
		isKey := func(f field) bool {
			c := r.Slots[f.Slot]
			return r.Form.isJSON() && slices.Equal(c.Path, []string{name}) || !r.Form.isJSON() && c.Position == i && c.Within == nil
		}
		if at := slices.IndexFunc(w.Right.Keys, isKey); at >= 0 {
			keys, remove = append(keys, name), append(remove, removal{Position: i, Slot: w.Right.Keys[at].Slot})
		} else if to.Names = append(to.Names, name); !r.Form.isJSON() {
			picks = append(picks, i)
		}
	}
	if to.isParquet() {
		var slots []int
		for _, at := range picks {
			slots = append(slots, r.add(column{Name: r.in.Names[at], Position: at}))
		}
		to = withColumns(r.columnsOf(to.Names, slots))
	}
	switch {
	case r.Form.isJSON():
		w.Right.Encoding = encoding{To: to, Method: fromFields, Omit: keys}
	case r.Form.spellsLike(&to):
		w.Right.Encoding = encoding{To: to, Method: fromFields, Remove: remove}
	default:
		for i, at := range picks {
			picks[i] = r.add(column{Name: r.in.Names[at], Position: at})
		}
		w.Right.Encoding, err = r.pick(to, picks)
	}
	w.Right.Encoding.Tail = true
	return err
}

// planBlank plans the left half of the output for a right row that has no match.
func (w *joining) planBlank(l, r *scanner, to form) (err error) {
	if !w.keepsRight() {
		return nil
	}
	picks := slices.Repeat([]int{-1}, len(to.Names))
	if to.isJSON() {
		to.Names, picks = nil, nil
	}
	for i, f := range w.Left.Keys {
		switch at := l.Slots[f.Slot].Position; {
		case to.isJSON() && !slices.Contains(to.Names, f.Name):
			to.Names, picks = append(to.Names, f.Name), append(picks, w.Right.Keys[i].Slot)
			path := l.Slots[f.Slot].Path
			if path == nil {
				path = []string{f.Name}
			}
			w.BlankPaths = append(w.BlankPaths, path)
		case to.isJSON():
		case at >= 0:
			picks[at] = w.Right.Keys[i].Slot
		default:
			picks[i] = w.Right.Keys[i].Slot
		}
	}
	for _, name := range l.in.Names {
		if to.isJSON() && w.SpellsNulls && !slices.ContainsFunc(w.BlankPaths, func(path []string) bool { return path[0] == name }) {
			to.Names, picks, w.BlankPaths = append(to.Names, name), append(picks, -1), append(w.BlankPaths, []string{name})
		}
	}
	w.Blank, err = r.pick(to, picks)
	return err
}

func (w *joining) joinedNames(names []string) []string {
	names = slices.Clone(names)
	for _, name := range w.Right.Encoding.To.Names {
		for slices.Contains(names, name) {
			name += rightSuffix
		}
		names = append(names, name)
	}
	return names
}

// rightSuffix is added to the name of a right column that the left has too.
const rightSuffix = "_right"

// addMembers notes that the joined JSON rows have some columns of one side, which calls them by its own names.
func (in *input) addMembers(side *input, joined, own []string) {
	for i, name := range joined {
		if side.isJSON() {
			in.members.put(name, side.members.within[own[i]])
		} else {
			in.members.put(name, &names{})
			if !side.isParquet() {
				in.untyped = append(in.untyped, name)
			}
		}
	}
}

// joinedNumbers says which columns of the joined CSV rows are written as JSON numbers.
func (w *joining) joinedNumbers(l, r *scanner) (numbers []jsonNumbers, err error) {
	// Copies of the scanners take the slots that only the sample needs.
	for i, s := range []scanner{*l, *r} {
		s.Slots, s.censuses = slices.Clone(s.Slots), nil
		names := [][]string{w.leftNames(l), w.Right.Encoding.To.Names}[i]
		var slots []int
		for _, name := range names {
			slots = append(slots, s.add(column{Name: name, Position: slices.Index(s.in.Names, name)}))
		}
		for _, slot := range slots {
			column, err := s.jsonNumbersOf(slot)
			if err != nil {
				return nil, err
			}
			numbers = append(numbers, column)
		}
	}
	return numbers, nil
}

func (w joining) code(c *task.Context) (*task.Step, error) {
	if w.Small {
		return w.Result.To.nameParts(c, w.smallStep()), nil
	}
	return w.Result.To.nameParts(c, w.shuffleStep()), nil
}

// appendKey appends the key of the current row. If any of its values is null, the row matches nothing.
func (s *joinSide) appendKey(dst []byte, values []row.Value) (_ []byte, null bool, err error) {
	for i := range s.Keys {
		f := &s.Keys[i]
		value := values[f.Slot]
		if value.Kind == row.Text && s.ReadAs[i] == row.String {
			value.Kind = row.String
		} else if value.Kind == row.Text {
			value = readAs(value.Bytes, s.ReadAs[i])
		}
		if dst, err = key.Append(dst, value, key.Own); err != nil {
			return dst, false, badRow{fmt.Errorf("the column %q holds a number whose exponent is past the limit of %d", f.Name, row.MaxExponent)}
		}
		null = null || value.Kind == row.Null
	}
	return dst, null, nil
}

// readAs converts text to the given type, if the text is a valid value of that type.
func readAs(text []byte, kind row.Kind) row.Value {
	switch {
	case kind == row.Number && row.IsNumber(text):
		return row.Value{Kind: row.Number, Bytes: text}
	case kind == row.Bool && (strings.EqualFold(string(text), "true") || strings.EqualFold(string(text), "false")):
		return row.Value{Kind: row.Bool, Bytes: []byte(strings.ToLower(string(text)))}
	}
	return row.Value{Kind: row.String, Bytes: text}
}
