package twin

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// naive works out a query's result in memory, with none of the product's code.
func (q *query) naive() table {
	t := q.input
	if q.job == "join" {
		t = q.join()
	}
	t = q.setAndFilter(t)
	switch q.job {
	case "sort":
		t.rows = q.sort(t.rows)
	case "group":
		t = q.group(t)
	case "distinct":
		t.rows = q.distinct(t)
	}
	if q.output != "" {
		t.format, t.separator = q.output, map[string]string{"csv": ",", "tsv": "\t"}[q.output]
	}
	if q.selected != nil {
		t.names = q.selected
	}
	if q.selected != nil || q.set != nil || t.format != q.input.format || t.hasHeader() && t.separator != q.input.separator {
		for i := range t.rows {
			t.rows[i].raw = ""
		}
	}
	return t
}

func (q *query) setAndFilter(t table) table {
	all := t.rows
	if t.rows = nil; q.set != nil && !slices.Contains(t.names, q.set.name) {
		t.names = append(slices.Clip(t.names), q.set.name)
	}
	for _, r := range all {
		if r.cells = maps.Clone(r.cells); q.set != nil {
			r.cells[q.set.name] = q.set.eval(r.cells)
		}
		if q.where == nil || q.where.eval(r.cells).kind != null {
			t.rows = append(t.rows, r)
		}
	}
	return t
}

// compareKeys is the order of a group's keys: numbers, then text, then null. It gives 0 only for equal values.
func compareKeys(a, b cell) int {
	x, y := a.value(), b.value()
	switch {
	case a.kind == null || b.kind == null:
		return rank(a.kind == null) - rank(b.kind == null)
	case x == nil || y == nil:
		return cmp.Or(rank(x == nil)-rank(y == nil), strings.Compare(a.text, b.text))
	case a.kind == field && b.kind == field:
		return cmp.Or(x.Cmp(y), len(a.text)-len(b.text), strings.Compare(a.text, b.text))
	}
	return x.Cmp(y)
}

func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}

func byKeys(columns []string) func(a, b record) int {
	return func(a, b record) (order int) {
		for i := 0; i < len(columns) && order == 0; i++ {
			order = compareKeys(a.cells[columns[i]], b.cells[columns[i]])
		}
		return order
	}
}

// compareBy is the order of --by COL[:text|:number][:desc].
func compareBy(by string, a, b record) int {
	column, _, _ := strings.Cut(by, ":")
	x, y := a.cells[column], b.cells[column]
	if x.kind == null || y.kind == null {
		return compareKeys(x, y)
	}
	if strings.HasSuffix(by, ":desc") {
		x, y = y, x
	}
	if isNumeric(column) {
		return x.value().Cmp(y.value())
	}
	return strings.Compare(x.text, y.text)
}

// groups returns the rows that agree in some columns, in the order of those.
func groups(rows []record, columns []string) (groups [][]record) {
	compare := byKeys(columns)
	for i, r := range slices.SortedStableFunc(slices.Values(rows), compare) {
		if i == 0 || compare(groups[len(groups)-1][0], r) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

func (q *query) sort(rows []record) (sorted []record) {
	by := q.by
	if by == nil {
		by = q.input.names
	}
	for _, group := range groups(rows, q.per) {
		slices.SortStableFunc(group, func(a, b record) (order int) {
			for i := 0; i < len(by) && order == 0; i++ {
				order = compareBy(by[i], a, b)
			}
			return order
		})
		if q.limit >= 0 {
			group = group[:min(q.limit, len(group))]
		}
		sorted = append(sorted, group...)
	}
	return sorted
}

func (q *query) group(t table) table {
	all := groups(t.rows, q.by)
	if all == nil && q.by == nil {
		all = [][]record{nil}
	}
	t.names, t.rows = slices.Clone(q.by), nil
	for _, agg := range q.agg {
		name, _, _ := strings.Cut(agg, "=")
		t.names = append(t.names, name)
	}
	for _, group := range all {
		cells := map[string]cell{}
		for _, column := range q.by {
			if cells[column] = group[0].cells[column]; cells[column].kind == number {
				cells[column] = exactly(cells[column].value())
			}
		}
		for _, agg := range q.agg {
			name, call, _ := strings.Cut(agg, "=")
			cells[name] = aggregate(call, group)
		}
		t.rows = append(t.rows, record{cells: cells})
	}
	return t
}

func aggregate(call string, rows []record) cell {
	function, by, _ := strings.Cut(call, ":")
	column, _, _ := strings.Cut(by, ":")
	rows = slices.DeleteFunc(slices.Clone(rows), func(r record) bool { return column != "" && r.cells[column].kind == null })
	order := func(a, b record) int { return compareBy(by, a, b) }
	switch {
	case function == "count":
		return whole(len(rows))
	case function == "distinct":
		return whole(len(groups(rows, []string{column})))
	case len(rows) == 0:
		return cell{}
	case function == "first":
		return rows[0].cells[column]
	case function == "last":
		return rows[len(rows)-1].cells[column]
	case function == "min":
		return slices.MinFunc(rows, order).cells[column]
	case function == "max":
		return slices.MaxFunc(rows, order).cells[column]
	case function == "median":
		slices.SortFunc(rows, order)
		rows = rows[(len(rows)-1)/2 : len(rows)/2+1]
	}
	total := new(big.Rat)
	for _, r := range rows {
		total.Add(total, r.cells[column].value())
	}
	if function != "sum" {
		total.Quo(total, big.NewRat(int64(len(rows)), 1))
	}
	if function == "mean" {
		nearest, _ := total.Float64()
		return cell{computed, strconv.FormatFloat(nearest, 'e', -1, 64)}
	}
	return exactly(total)
}

func (q *query) distinct(t table) (kept []record) {
	columns := q.by
	if columns == nil {
		columns = t.names
	}
	if q.keep == "last" {
		slices.Reverse(t.rows)
		defer func() { slices.Reverse(kept) }()
	}
	var seen []record
	for _, r := range t.rows {
		if at, found := slices.BinarySearchFunc(seen, r, byKeys(columns)); !found {
			seen, kept = slices.Insert(seen, at, r), append(kept, r)
		}
	}
	return kept
}

// keys returns the columns of a join's keys.
func (q *query) keys() (left, right []string) {
	for _, on := range q.on {
		l, r, _ := strings.Cut(on, "=")
		left, right = append(left, l), append(right, cmp.Or(r, l))
	}
	return left, right
}

// added maps the names that a join adds to the left columns, in order, to the right columns that they come from.
func (q *query) added() (names, from []string) {
	_, keys := q.keys()
	for _, name := range q.with.names {
		if q.how == "semi" || q.how == "anti" || slices.Contains(keys, name) {
			continue
		}
		if from = append(from, name); slices.Contains(q.input.names, name) {
			name += "_right"
		}
		names = append(names, name)
	}
	return names, from
}

func joins(a, b cell) bool {
	if a.kind == number || b.kind == number {
		return a.kind != null && b.kind != null && a.value().Cmp(b.value()) == 0
	}
	return a.kind != null && b.kind != null && a.text == b.text
}

func (q *query) join() table {
	leftKeys, rightKeys := q.keys()
	added, from := q.added()
	t := q.input
	t.names, t.rows = slices.Concat(t.names, added), nil
	pair := func(left map[string]cell, right record) {
		cells := maps.Clone(left)
		for i, name := range added {
			cells[name] = right.cells[from[i]]
		}
		t.rows = append(t.rows, record{cells: cells})
	}
	used := map[int]bool{}
	for _, left := range q.input.rows {
		matched := false
		for at, right := range q.with.rows {
			equal := true
			for i := range leftKeys {
				equal = equal && joins(left.cells[leftKeys[i]], right.cells[rightKeys[i]])
			}
			if equal && q.how != "semi" && q.how != "anti" {
				pair(left.cells, right)
			}
			matched, used[at] = matched || equal, used[at] || equal
		}
		if q.how == "semi" && matched || q.how == "anti" && !matched {
			t.rows = append(t.rows, left)
		} else if !matched && (q.how == "left" || q.how == "full") {
			pair(left.cells, record{})
		}
	}
	for at, right := range q.with.rows {
		if !used[at] && (q.how == "right" || q.how == "full") {
			keys := map[string]cell{}
			for i, name := range leftKeys {
				keys[name] = right.cells[rightKeys[i]]
			}
			pair(keys, right)
		}
	}
	return t
}
