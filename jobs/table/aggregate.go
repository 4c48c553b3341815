package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/jobs/table/internal/decimal"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
)

// maxAggregates lets one byte of a key say which aggregate a value belongs to.
const maxAggregates = 255

// function is what an aggregate computes. Nulls are left out of all.
type function uint8

// Each function keeps a state of some rows, as bytes:
//
//	count, distinct, median   the number of values (8 bytes); the values of the last two are shuffled by themselves
//	sum, mean                 a sum of package decimal
//	min, max, first, last     length of the rest (uvarint) | length of the key (uvarint) | key | kind | value; or 0 for none
const (
	countFunction function = iota
	distinctFunction
	medianFunction
	sumFunction
	meanFunction
	minFunction
	maxFunction
	firstFunction
	lastFunction
)

var functionNames = []string{"count", "distinct", "median", "sum", "mean", "min", "max", "first", "last"}

// aggregate is one column of a group's result.
type aggregate struct {
	Name     string
	Function function
	// Of is the column that it reads. A count of rows has a negative slot.
	Of field
	// Only, if set, makes a count take just the numbers that typed JSON spells as that type.
	Only typed.Type
}

// counts reports whether a count takes the value.
func (a *aggregate) counts(value *row.Value) bool {
	return value.Kind != row.Null && (a.Only == "" || isNumberOf(a.Only, value))
}

// parseAggregate reads [NAME=]FUNC[:COL]. It leaves the name empty unless one is given.
func parseAggregate(text string) (a aggregate, of ordering, err error) {
	call := text
	if name, rest, ok := strings.Cut(text, "="); ok && !strings.Contains(name, ":") {
		a.Name, call = name, rest
	}
	name, column, _ := strings.Cut(call, ":")
	at := slices.Index(functionNames, strings.ToLower(name))
	switch a.Function, of.column = function(at), column; {
	case at < 0:
		return a, of, fmt.Errorf("--agg %s: write it as [NAME=]FUNC[:COL], where FUNC is count, sum, mean, min, max, first, last, distinct or median", text)
	case column == "" && a.Function != countFunction:
		return a, of, fmt.Errorf("--agg %s needs a column, as in %s:amount", text, name)
	case a.Function == minFunction || a.Function == maxFunction:
		if of = parseOrdering(column); of.descending {
			return a, of, fmt.Errorf("--agg %s: min and max take :text or :number, but not :desc", text)
		}
	}
	return a, of, nil
}

// aggregate completes the plan of an aggregate whose column is in the given slot.
func (s *scanner) aggregate(a aggregate, slot int, of ordering) (_ aggregate, err error) {
	a.Of = field{Slot: slot}
	if slot < 0 {
		a.Name = cmp.Or(a.Name, "count")
		return a, nil
	}
	a.Of.Name = s.Slots[slot].Name
	a.Name = cmp.Or(a.Name, functionNames[a.Function]+"_"+a.Of.Name)
	switch a.Function {
	case sumFunction, meanFunction, medianFunction:
		a.Of, err = s.field(slot, ordering{as: key.Number})
	case minFunction, maxFunction:
		a.Of, err = s.field(slot, of)
	default:
	}
	return a, err
}

// shufflesValues reports whether the function needs every different value of a group, which may not fit in memory.
func (f function) shufflesValues() bool { return f == distinctFunction || f == medianFunction }

// appendState appends the state of one row, or of none if values is nil.
func (a *aggregate) appendState(dst []byte, values []row.Value) ([]byte, error) {
	if a.Of.Slot < 0 {
		return binary.LittleEndian.AppendUint64(dst, uint64(count(values != nil))), nil
	}
	var value row.Value
	if values != nil {
		value = a.Of.value(values)
	}
	switch {
	case a.Function < sumFunction:
		return binary.LittleEndian.AppendUint64(dst, uint64(count(a.counts(&value)))), nil
	case a.Function < minFunction && value.Kind == row.Null:
		return decimal.AppendEmpty(dst), nil
	case a.Function < minFunction:
		if dst, ok := decimal.AppendTerm(dst, value.Bytes); ok {
			return dst, nil
		}
		return dst, a.Of.stray(values, "")
	case value.Kind == row.Null:
		return append(dst, 0), nil
	}
	return a.appendCandidate(dst, value, values)
}

// appendCandidate appends the state of min, max, first or last for one value that is not null.
func (a *aggregate) appendCandidate(dst []byte, value row.Value, values []row.Value) ([]byte, error) {
	var room [64]byte
	order := room[:0]
	if a.Function < firstFunction {
		var err error
		if order, err = key.Append(order, value, a.Of.As); err != nil {
			return dst, a.Of.stray(values, "; to order the column as text, write "+functionNames[a.Function]+":"+a.Of.Name+":text")
		}
	}
	value = values[a.Of.Slot]
	var length [binary.MaxVarintLen64]byte
	prefix := binary.AppendUvarint(length[:0], uint64(len(order)))
	dst = binary.AppendUvarint(dst, uint64(len(prefix)+len(order)+1+len(value.Bytes)))
	return append(append(append(append(dst, prefix...), order...), byte(value.Kind)), value.Bytes...), nil
}

// cut returns the state at the start of data, and what follows it.
func (f function) cut(data []byte) (state, rest []byte) {
	length := 8
	if f >= minFunction {
		size, n := binary.Uvarint(data)
		length = n + int(size)
	} else if f >= sumFunction {
		length = decimal.Length(data)
	}
	return data[:length], data[length:]
}

// merge appends the state of the rows of a and the later rows of b.
func (f function) merge(dst, a, b []byte) []byte {
	switch {
	case f < sumFunction:
		return binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64(a)+binary.LittleEndian.Uint64(b))
	case f < minFunction:
		return decimal.Add(dst, a, b)
	case len(a) == 1:
		return append(dst, b...)
	case len(b) == 1:
		return append(dst, a...)
	}
	earlier, _ := candidate(a)
	later, _ := candidate(b)
	if order := bytes.Compare(later, earlier); f == lastFunction || f == minFunction && order < 0 || f == maxFunction && order > 0 {
		return append(dst, b...)
	}
	return append(dst, a...)
}

// mergeInPlace merges the state at the start of b into that at the start of a, if that is quick, and returns their length.
// Otherwise it changes nothing, and returns 0.
func (f function) mergeInPlace(a, b []byte) int {
	if f < sumFunction {
		binary.LittleEndian.PutUint64(a, binary.LittleEndian.Uint64(a)+binary.LittleEndian.Uint64(b))
		return 8
	}
	if f < minFunction {
		return decimal.AddInPlace(a, b)
	}
	return 0
}

// candidate unpacks the state of min, max, first or last.
func candidate(state []byte) (order []byte, value row.Value) {
	if len(state) == 1 {
		return nil, row.Value{}
	}
	_, n := binary.Uvarint(state)
	size, m := binary.Uvarint(state[n:])
	order, rest := state[n+m:n+m+int(size)], state[n+m+int(size):]
	return order, row.Value{Kind: row.Kind(rest[0]), Bytes: rest[1:]}
}

// result returns the value of a state, whose bytes it appends to dst. Those of min, max, first and last lie in the state instead.
func (f function) result(dst, state []byte) row.Value {
	switch {
	case f < sumFunction:
		return row.Value{Kind: row.Number, Bytes: strconv.AppendUint(dst, binary.LittleEndian.Uint64(state), 10)}
	case f >= minFunction:
		_, value := candidate(state)
		return value
	case decimal.IsEmpty(state):
		return row.Value{Bytes: dst}
	case f == sumFunction:
		return row.Value{Kind: row.Number, Bytes: decimal.AppendSum(dst, state)}
	}
	return row.Value{Kind: row.Number, Bytes: decimal.AppendMean(dst, state)}
}

// tally computes distinct or median from a group's different values, which it is given in their order.
type tally struct {
	// total is the number of the group's values, and seen how many of them it has been given.
	total, seen, different uint64
	// middle is the sum of the two values in the middle, or twice the middle value if the total is odd.
	middle []byte
}

func (t *tally) add(f function, encoded []byte, times uint64) {
	t.different++
	for _, rank := range [2]uint64{(t.total - 1) / 2, t.total / 2} {
		if f == medianFunction && t.seen <= rank && rank < t.seen+times {
			value, _ := key.Decode(nil, encoded)
			term, _ := decimal.AppendTerm(nil, value.Bytes) // The key was made of a number.
			t.middle = decimal.Add(nil, t.middle, term)
		}
	}
	t.seen += times
}

func (t *tally) result(f function, dst []byte) row.Value {
	switch {
	case f == distinctFunction:
		return row.Value{Kind: row.Number, Bytes: strconv.AppendUint(dst, t.different, 10)}
	case t.total == 0:
		return row.Value{Bytes: dst}
	}
	return row.Value{Kind: row.Number, Bytes: decimal.AppendHalf(dst, t.middle)}
}
