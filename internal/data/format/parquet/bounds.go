package parquet

import (
	"bytes"
	"cmp"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shuffled/shuffled/internal/data/row"
)

// Bound is a comparison of a column with a constant, which a row must pass to be of use. Null passes none.
type Bound struct {
	// Column is a position in the rows' schema.
	Column int
	// Operator is ==, <, <=, > or >=, with the column on its left.
	Operator string
	Constant row.Value
}

// MayMeet reports whether a row group's statistics allow it a row that passes all the selection's bounds.
func (f *File) MayMeet(g Group) bool {
	return !slices.ContainsFunc(f.selection.Bounds, func(b Bound) bool {
		n, orders, chunks := f.columns[b.Column].node, f.file.Metadata().ColumnOrders, f.groups()[g.Index].Columns
		if n == nil || !n.IsScalar() || n.Type != f.selection.Like.Columns[b.Column].Type || n.first >= min(len(orders), len(chunks)) {
			return false
		}
		if _, isKnown := orders[n.first].Value.(*format.TypeDefinedOrder); !isKnown {
			return false
		}
		statistics := &chunks[n.first].MetaData.Statistics
		low, hasLow := n.compare(statistics.MinValue, b.Constant)
		high, hasHigh := n.compare(statistics.MaxValue, b.Constant)
		return hasLow && (low > 0 && b.Operator[0] != '>' || low == 0 && b.Operator == "<") ||
			hasHigh && (high < 0 && b.Operator[0] != '<' || high == 0 && b.Operator == ">")
	})
}

// compare compares a statistic with a constant as an expression would, if that is sure. It is not for floating-point
// numbers, whose statistics leave out NaN.
func (c *Column) compare(statistic []byte, constant row.Value) (order int, ok bool) {
	width := map[pq.Kind]int{pq.Int32: 4, pq.Int64: 8}[c.Physical]
	switch {
	case len(statistic) == 0 || constant.Kind != c.Kind():
	case c.IsText():
		return bytes.Compare(statistic, constant.Bytes), true
	case len(statistic) != width:
	case c.Meaning == date || c.Meaning == timestamp:
		// They are compared as text, which is in the order of time only for years of four digits.
		text := c.appendText(nil, statistic)
		return bytes.Compare(text, constant.Bytes), bytes.IndexByte(text, '-') == 4 && text[0] != '9' && text[0] != '0'
	case c.Meaning == physical || c.Meaning == decimal:
		wanted, ok := c.parseInteger(constant.Bytes)
		return cmp.Compare(wordOf(statistic), wanted), ok
	}
	return 0, false
}
