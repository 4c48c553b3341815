package table

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
)

// field is a slot, and how its values are compared.
type field struct {
	Name       string
	Slot       int
	As         key.Type
	Descending bool
	Notation   notation
	// Integers is the field's column of Parquet, if its key is made of the integers that are stored there.
	Integers *parquet.Column
}

// field chooses from the input's sample whether a column is compared as text or as numbers, unless the user has said which.
func (s *scanner) field(slot int, o ordering) (field, error) {
	f := field{Name: s.Slots[slot].Name, Slot: slot, As: o.as, Descending: o.descending}
	if o.as == key.Text {
		return f, nil
	}
	c, err := s.census(slot)
	switch isMost := func(n int) bool { return 2*n > c.values }; {
	case err != nil:
		return f, err
	case s.notationOf(&c) != plainNotation && (o.as == key.Number || isMost(c.numbers+c.commas)):
		f.As, f.Notation = key.Number, s.notationOf(&c)
	case o.as == key.Number:
	case c.odd != "" && isMost(c.numbers+c.commas+c.dressed):
		return f, refuse("the column %q holds numbers such as %q, which are not in a form that can be ordered safely: %s, or order them as text with %[1]s:text",
			f.Name, c.odd, numberRemedy(f.Name, c.odd))
	case c.dates > 0 && isMost(c.dates+c.isoDates):
		return f, refuse("the column %q holds dates such as %q, whose text is not in the order of time: say how they are spelt, as in "+
			`--set '%[1]s=date(%[1]s, "%%d/%%m/%%Y")', or order them as text with %[1]s:text`, f.Name, c.date)
	case isMost(c.numbers):
		f.As = key.Number
	case c.kinds[row.Text] > 0:
		f.As = key.Text
	}
	return f, nil
}

// numberRemedy says how to turn a column with such a value into numbers.
func numberRemedy(name, value string) string {
	if thousands.MatchString(value) || strings.LastIndexByte(value, ',') <= strings.LastIndexByte(value, '.') {
		return fmt.Sprintf(`read them with --set '%s=number(%[1]s, ".")' if their decimal sign is a point`, name)
	}
	return fmt.Sprintf(`read them with --set '%s=number(%[1]s, ",")' if their decimal sign is a comma`, name)
}

// String says how the field is ordered.
func (f field) String() string {
	text := fmt.Sprintf("%q %s", f.Name, [...]string{key.Own: "by its values", key.Text: "as text", key.Number: "as numbers"}[f.As])
	text += [...]string{commaNotation: " with a decimal comma", groupedNotation: " with commas between thousands"}[f.Notation]
	if f.Descending {
		text += ", descending"
	}
	return text
}

// value returns the field's value in a row, in the plain notation.
func (f *field) value(values []row.Value) row.Value {
	if f.Notation == plainNotation {
		return values[f.Slot]
	}
	return f.Notation.read(values[f.Slot])
}

// isOddNumber reports whether a value is a number in a notation that row.ParseNumber rejects, such as 1,5 or $12.
func isOddNumber(text []byte) bool {
	return decimalComma.Match(text) || thousands.Match(text) || dressedNumber.Match(text)
}

// stray returns the error for a value that is not a number, in a column of numbers.
func (f *field) stray(values []row.Value, remedy string) error {
	value := values[f.Slot].Bytes
	if values[f.Slot].Kind != row.Text && !isOddNumber(value) { // Only CSV and TSV take --null.
		return badRow{fmt.Errorf("the column %q holds %.40q, which is not a number: leave out such rows with --where, or change them with --set%s", f.Name, value, remedy)}
	}
	if isOddNumber(value) {
		return badRow{fmt.Errorf("the column %q holds %.40q, which is not a plain number: %s", f.Name, value, numberRemedy(f.Name, string(value)))}
	}
	return badRow{fmt.Errorf("the column %q holds %.40q, which is not a number: if that stands for no value, give --null %.40[2]q%s", f.Name, value, remedy)}
}

// appendKey appends the key of some fields of a row.
func appendKey(dst []byte, fields []field, values []row.Value) (_ []byte, err error) {
	for i := range fields {
		f, start := &fields[i], len(dst)
		if f.Notation == plainNotation { // Passing the value through f.value costs as much as encoding it.
			dst, err = key.Append(dst, values[f.Slot], f.As)
		} else {
			dst, err = key.Append(dst, f.value(values), f.As)
		}
		if err != nil {
			return dst, f.stray(values, "; to order the column as text, write "+f.Name+":text")
		}
		if f.Descending {
			key.Descend(dst[start:])
		}
	}
	return dst, nil
}

// showKey returns a function that gives a key of those fields by its columns' values.
func showKey(fields []field) func([]byte) string {
	return func(encoded []byte) string {
		var shown []string
		for _, f := range fields {
			if len(encoded) == 0 {
				break // The key of a group is only the first fields.
			}
			var value row.Value
			if f.Integers != nil {
				value, encoded = f.cutIntegerKey(nil, encoded)
			} else {
				value, encoded = key.DecodeInOrder(encoded, f.Descending)
			}
			if value.Kind == row.Null {
				value.Bytes = []byte("null")
			}
			shown = append(shown, f.Name+"="+string(value.Bytes))
		}
		return strings.Join(shown, ", ")
	}
}

// wholeRow makes keys of whole rows of JSON, or of whole lines.
type wholeRow struct {
	members []row.Field
	scratch row.Batch
}

// appendKey appends the key of the current row. arrange chooses which of an object's members are in the key, and their order.
func (w *wholeRow) appendKey(dst []byte, r *rows, arrange func([]row.Field) []row.Field) (_ []byte, err error) {
	switch w.scratch.Reset(0); {
	case !r.Form.isJSON():
		dst, err = key.Append(dst, row.Value{Kind: row.Text, Bytes: r.bytes}, key.Text)
	case !jsonl.IsObject(r.bytes) && r.Sets == nil:
		dst, err = key.Append(dst, jsonl.ValueOf(bytes.TrimSpace(r.bytes), &w.scratch), key.Own)
	default:
		if w.members, err = r.fields(w.members[:0], &w.scratch); err != nil {
			return dst, err
		}
		dst, err = key.AppendObject(dst, arrange(w.members))
	}
	if err != nil {
		return dst, badRow{fmt.Errorf("a number's exponent is past the limit of %d", row.MaxExponent)}
	}
	return dst, nil
}
