package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

// Projector takes the values of some columns out of rows.
type Projector struct {
	paths    []Path
	columns  []*Column
	contents [][]byte
}

// NewProjector returns a projector of the columns at those paths.
func NewProjector(s *Schema, paths []Path) *Projector {
	p := &Projector{paths: paths, columns: make([]*Column, len(paths))}
	for i, path := range paths {
		if len(path) > 0 {
			p.columns[i] = s.At(path)
		}
	}
	return p
}

// Add appends a row and its values to a batch.
func (p *Projector) Add(batch *row.Batch, segments []byte, offset int64) {
	values := batch.Add(segments, offset)
	if len(values) > 0 {
		p.contents = Split(p.contents[:0], segments)
	}
	for i, path := range p.paths {
		values[i] = p.columns[i].value(path.Find(p.contents), batch)
	}
}

// Kind returns the kind of the column's values, or row.Null if they may differ in that.
func (c *Column) Kind() row.Kind {
	switch {
	case c.Repeated || c.Meaning >= structure:
		return row.Nested
	case c.Meaning == undecided || c.Meaning == document || c.Meaning == null:
		return row.Null
	case c.Meaning == physical && c.Physical == pq.Boolean:
		return row.Bool
	case c.Meaning == unsigned || c.Meaning == decimal || c.Meaning == half || c.Meaning == physical && c.Physical != pq.Int96 && c.Physical < pq.ByteArray:
		return row.Number
	}
	return row.String
}

// IsText reports whether the column's values are strings or binary.
func (c *Column) IsText() bool {
	return c.Meaning == physical && c.Physical >= pq.ByteArray && !c.Repeated
}

// value returns the value of a segment's content. It borrows from the content or from the batch.
func (c *Column) value(content []byte, batch *row.Batch) row.Value {
	switch {
	case content == nil:
		return row.Value{}
	case c.IsText():
		return row.Value{Kind: row.String, Bytes: content}
	case c.Meaning == undecided:
		return UndecidedValue(content)
	case c.Meaning == document && !c.Repeated:
		return jsonl.ValueOf(batch.Unescape(content, c.appendJSON), batch)
	case c.IsScalar():
		return row.Value{Kind: c.Kind(), Bytes: batch.Unescape(content, c.appendText)}
	}
	return row.Value{Kind: row.Nested, Bytes: batch.Unescape(content, c.appendJSON)}
}

// UndecidedValue returns the value of an undecided column's content.
func UndecidedValue(content []byte) row.Value {
	if content == nil {
		return row.Value{}
	}
	return row.Value{Kind: row.Kind(content[0]), Bytes: content[1:]}
}

// AppendJSON appends a row as a JSON object.
func (s *Schema) AppendJSON(dst, segments []byte) []byte {
	return appendObject(dst, s.Columns, segments)
}

func appendObject(dst []byte, fields []Column, segments []byte) []byte {
	dst = append(dst, '{')
	for i := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		var content []byte
		content, segments = cut(segments)
		dst = fields[i].appendJSON(append(jsonl.AppendString(dst, Printable([]byte(fields[i].Name))), ':'), content)
	}
	return append(dst, '}')
}

func (c *Column) appendJSON(dst, content []byte) []byte {
	if content != nil && c.Repeated {
		return appendEach(dst, "[]", content, c.appendElement)
	}
	return c.appendElement(dst, content)
}

func appendEach(dst []byte, brackets string, segments []byte, appendOne func(dst, content []byte) []byte) []byte {
	for dst = append(dst, brackets[0]); len(segments) > 0; {
		var content []byte
		content, segments = cut(segments)
		if dst = appendOne(dst, content); len(segments) > 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, brackets[1])
}

func (c *Column) appendElement(dst, content []byte) []byte {
	switch {
	case content == nil:
		return append(dst, "null"...)
	case c.Meaning > structure && len(c.Fields) == 1 && c.Fields[0].Repeated:
		elements, _ := cut(content)
		return c.appendCollection(dst, elements)
	case c.Meaning >= structure:
		return appendObject(dst, c.Fields, content)
	case c.Meaning == document:
		if compact := bytes.NewBuffer(dst); utf8.Valid(content) && json.Compact(compact, content) == nil {
			return compact.Bytes()
		}
		fallthrough
	case c.Meaning == physical && c.Physical >= pq.ByteArray:
		return jsonl.AppendString(dst, Printable(content))
	case (&Column{Type: c.Type}).Kind() == row.String:
		return append(c.appendText(append(dst, '"'), content), '"')
	}
	return c.appendText(dst, content)
}

// appendCollection appends a list as an array, and a map as an object.
func (c *Column) appendCollection(dst, elements []byte) []byte {
	switch entry := &c.Fields[0]; {
	case c.Meaning == mapping && len(entry.Fields) == 2:
		return appendEach(dst, "{}", elements, func(dst, pair []byte) []byte {
			key, rest := cut(pair)
			value, _ := cut(rest)
			start := len(dst)
			if dst = entry.Fields[0].appendJSON(dst, key); dst[start] != '"' {
				dst = jsonl.AppendString(dst[:start], bytes.Clone(dst[start:]))
			}
			return entry.Fields[1].appendJSON(append(dst, ':'), value)
		})
	case len(entry.Fields) == 1 && entry.Meaning == structure && entry.Name != "array" && entry.Name != c.Name+"_tuple":
		return appendEach(dst, "[]", elements, func(dst, wrapped []byte) []byte {
			element, _ := cut(wrapped)
			return entry.Fields[0].appendJSON(dst, element)
		})
	default: // In the lists of older writers, the repeated field is the element itself.
		return appendEach(dst, "[]", elements, entry.appendElement)
	}
}

// Printable returns text as it is if it is UTF-8. Otherwise it writes each backslash, and each byte that is not printable ASCII, as \xNN.
func Printable(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	var escaped []byte
	for _, b := range text {
		if b < ' ' || b > '~' || b == '\\' {
			escaped = fmt.Appendf(escaped, `\x%02X`, b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return escaped
}

const (
	secondsPerDay = 24 * 60 * 60
	// julianEpoch is the Julian day of 1970-01-01. An INT96 is nanoseconds within a day, and then a Julian day.
	julianEpoch = 2440588
)

var powersOfTen = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// appendText appends a leaf's value. A time has all the digits of its unit, so that the order of its text is that of time.
func (c *Column) appendText(dst, content []byte) []byte {
	switch {
	case c.isWord():
		return c.AppendInteger(dst, wordOf(content))
	case c.Meaning == decimal:
		wide := new(big.Int).SetBytes(content)
		if len(content) > 0 && content[0] >= 0x80 {
			wide.Sub(wide, new(big.Int).Lsh(big.NewInt(1), uint(8*len(content))))
		}
		return c.appendDecimal(dst, wide.Append(nil, 10))
	case c.Meaning == half:
		return appendFloat(dst, fromHalf(binary.LittleEndian.Uint16(content)), 32)
	case c.Meaning == uuid:
		return fmt.Appendf(dst, "%x-%x-%x-%x-%x", content[:4], content[4:6], content[6:8], content[8:10], content[10:])
	case c.Meaning == interval:
		months, days, millis := binary.LittleEndian.Uint32(content), binary.LittleEndian.Uint32(content[4:]), binary.LittleEndian.Uint32(content[8:])
		return fmt.Appendf(dst, "P%dM%dDT%d.%03dS", months, days, millis/1000, millis%1000)
	default: // an INT96
		return c.appendTime(dst, time.Unix((wordOf(content[8:])-julianEpoch)*secondsPerDay, wordOf(content[:8])), 9)
	}
}

// AppendInteger appends the text of a value that is stored as an integer, or as any other word.
func (c *Column) AppendInteger(dst []byte, n int64) []byte {
	switch {
	case c.Physical == pq.Boolean:
		return strconv.AppendBool(dst, n != 0)
	case c.Physical == pq.Float:
		return appendFloat(dst, c.float(n), 32)
	case c.Physical == pq.Double:
		return appendFloat(dst, c.float(n), 64)
	case c.Meaning == unsigned && c.Physical == pq.Int32:
		return strconv.AppendUint(dst, uint64(uint32(n)), 10)
	case c.Meaning == unsigned:
		return strconv.AppendUint(dst, uint64(n), 10)
	case c.Meaning == decimal:
		var room [20]byte
		return c.appendDecimal(dst, strconv.AppendInt(room[:0], n, 10))
	case c.Meaning == date:
		return time.Unix(n*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly)
	case c.Meaning == timeOfDay || c.Meaning == timestamp:
		unit := powersOfTen[c.Scale]
		return c.appendTime(dst, time.Unix(n/unit, n%unit*(1e9/unit)), c.Scale)
	}
	return strconv.AppendInt(dst, n, 10)
}

// float returns the floating-point number whose bits are in a word.
func (t *Type) float(word int64) float64 {
	if t.Physical == pq.Float {
		return float64(math.Float32frombits(uint32(word)))
	}
	return math.Float64frombits(uint64(word))
}

func (c *Column) appendTime(dst []byte, t time.Time, digits int) []byte {
	start := len(dst)
	dst = t.UTC().AppendFormat(dst, time.RFC3339)
	point := len(dst) - 1 // in place of the Z
	dst = strconv.AppendInt(dst[:point], 1e9+int64(t.Nanosecond()), 10)[:point+1+digits]
	if dst[point] = '.'; c.Meaning == timeOfDay {
		return append(dst[:start], dst[point-len(time.TimeOnly):]...)
	} else if c.UTC {
		return append(dst, 'Z')
	}
	return dst
}

// appendDecimal appends a decimal, given the digits of its unscaled value.
func (c *Column) appendDecimal(dst, digits []byte) []byte {
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := len(digits) - c.Scale
	switch {
	case c.Scale <= 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	return append(append(append(dst, "0."...), bytes.Repeat([]byte("0"), min(-whole, row.MaxExponent))...), digits...)
}

// appendFloat appends the shortest text that gives the number back.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func fromHalf(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		f = math.Inf(1)
	case exponent == 31:
		f = math.NaN()
	}
	return math.Copysign(f, float64(int16(bits)))
}
