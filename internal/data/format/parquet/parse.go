package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

const maxPrecision = 38

var namedTypes = map[string]pq.Node{
	"string": pq.String(), "binary": pq.Leaf(pq.ByteArrayType), "json": pq.JSON(), "uuid": pq.UUID(), "bool": pq.Leaf(pq.BooleanType),
	"int8": pq.Int(8), "int16": pq.Int(16), "int32": pq.Int(32), "int64": pq.Int(64),
	"uint8": pq.Uint(8), "uint16": pq.Uint(16), "uint32": pq.Uint(32), "uint64": pq.Uint(64),
	"float": pq.Leaf(pq.FloatType), "double": pq.Leaf(pq.DoubleType), "date": pq.Date(), "time": pq.TimeAdjusted(pq.Microsecond, false),
	"timestamp": pq.TimestampAdjusted(pq.Microsecond, false), "timestamptz": pq.TimestampAdjusted(pq.Microsecond, true),
}

// Typed returns an optional column of the type that a user has named, such as int32 or decimal(9,2).
func Typed(name, typeName string) (Column, error) {
	typeName = strings.ToLower(strings.ReplaceAll(typeName, " ", ""))
	if node := namedTypes[typeName]; node != nil {
		return Column{Name: name, Optional: true, Type: typeOf(node.Type(), true)}, nil
	}
	var precision, scale int
	_, _ = fmt.Sscanf(typeName, "decimal(%d,%d)", &precision, &scale) // The next line finds what it could not read.
	if typeName != fmt.Sprintf("decimal(%d,%d)", precision, scale) || precision < 1 || precision > maxPrecision || scale < 0 || scale > precision {
		return Column{}, fmt.Errorf("unknown type %q: use string, binary, json, uuid, bool, int8 to int64, uint8 to uint64, float, double, "+
			"decimal(DIGITS,SCALE) with at most %d digits, date, time, timestamp or timestamptz", typeName, maxPrecision)
	}
	storage := pq.FixedLenByteArrayType(16)
	if precision <= 18 {
		storage = pq.Int64Type
	}
	return Column{Name: name, Optional: true, Type: typeOf(pq.Decimal(scale, precision, storage).Type(), true)}, nil
}

// CanParse reports whether AppendValue takes the text of every value of the column.
func (c *Column) CanParse() bool {
	return c.IsScalar() && c.Meaning != half && c.Meaning != interval
}

// AppendValue appends a value's segment. It fails if the column cannot hold the value without changing it, except that
// a floating-point column takes the nearest number.
func (c *Column) AppendValue(dst []byte, value row.Value) (_ []byte, err error) {
	if value.Kind == row.Null {
		return append(dst, 0), nil
	} else if c.TakesTyped && (value.Kind == row.String || c.Meaning == document) {
		value = c.untyped(value)
	}
	start, ok := len(dst), true
	switch dst = append(dst, 0); c.Meaning {
	case undecided:
		dst = append(append(dst, byte(value.Kind)), value.Bytes...)
	case structure:
		dst, err = AppendObject(dst, c.Fields, value.Bytes)
	case list:
		dst, err = c.Fields[0].Fields[0].appendList(dst, value.Bytes)
	case document:
		if value.Kind == row.Text && json.Valid(value.Bytes) {
			value.Kind = row.Nested
		}
		dst, ok = jsonl.AppendValue(dst, value), utf8.Valid(value.Bytes)
	default:
		dst, ok = c.appendScalar(dst, value.Bytes)
	}
	if !ok && !utf8.Valid(value.Bytes) {
		err = fmt.Errorf("the column %q holds %.40q, which is not UTF-8: give --encoding, or --types %[1]s=binary", c.Name, value.Bytes)
	} else if !ok {
		err = fmt.Errorf("the column %q holds %.40q, which is no %s", c.Name, value.Bytes, c.Label)
	}
	if err != nil {
		return dst[:start], err
	}
	return endSegment(dst, start), nil
}

// AppendObject appends a segment for each column, from the members of a JSON object.
func AppendObject(dst []byte, columns []Column, object []byte) (_ []byte, err error) {
	var scratch row.Batch
	var room [16]row.Field
	members, values, at := jsonl.Fields(room[:0], object, &scratch), make([]row.Value, len(columns)), 0
	for _, member := range members {
		if at >= len(columns) || columns[at].Name != string(member.Name) { // Members mostly come in one order.
			at = slices.IndexFunc(columns, func(c Column) bool { return c.Name == string(member.Name) })
		}
		if at < 0 {
			return dst, fmt.Errorf("there is no column for the member %.60q", member.Name)
		}
		values[at], at = member.Value, at+1
	}
	for i := 0; i < len(columns) && err == nil; i++ {
		dst, err = columns[i].AppendValue(dst, values[i])
	}
	return dst, err
}

// appendList appends the content of a list whose elements are of this column.
func (c *Column) appendList(dst, array []byte) (_ []byte, err error) {
	start := len(dst)
	dst = append(dst, 0)
	for _, element := range jsonl.Fields(nil, array, new(row.Batch)) {
		wrapper := len(dst)
		if dst, err = c.AppendValue(append(dst, 0), element.Value); err != nil {
			return dst, err
		}
		dst = endSegment(dst, wrapper)
	}
	return endSegment(dst, start), nil
}

func (c *Column) appendScalar(dst, text []byte) (_ []byte, ok bool) {
	var n int64
	switch {
	case c.Meaning == uuid:
		id, err := hex.DecodeString(strings.ReplaceAll(string(text), "-", ""))
		return append(dst, id...), err == nil && len(id) == 16
	case c.IsText():
		return append(dst, text...), (c.Annotation == "" || utf8.Valid(text)) && (c.Length == 0 || len(text) == c.Length)
	case c.Physical == pq.Boolean && bytes.EqualFold(text, []byte("true")):
		return append(dst, 1), true
	case c.Physical == pq.Boolean:
		return append(dst, 0), bytes.EqualFold(text, []byte("false"))
	case c.Physical == pq.Float:
		f, err := strconv.ParseFloat(string(bytes.TrimSpace(text)), 32)
		n, ok = int64(math.Float32bits(float32(f))), err == nil && row.IsNumber(text)
	case c.Physical == pq.Double:
		f, err := strconv.ParseFloat(string(bytes.TrimSpace(text)), 64)
		n, ok = int64(math.Float64bits(f)), err == nil && row.IsNumber(text)
	case c.Physical == pq.Int96:
		t, _, ok := parseTime(text)
		day := t.Truncate(24 * time.Hour)
		return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(dst, uint64(t.Sub(day))), uint32(day.Unix()/secondsPerDay+julianEpoch)), ok
	case c.Meaning == date || c.Meaning == timeOfDay || c.Meaning == timestamp:
		n, ok = c.parseTicks(text)
	case c.Physical >= pq.ByteArray:
		return c.appendWide(dst, text)
	default:
		n, ok = c.parseInteger(text)
	}
	if c.Physical == pq.Int32 || c.Physical == pq.Float {
		n = int64(int32(n))
	}
	var segment [maxWordSegment]byte
	return append(dst, segment[1:putWord(&segment, n)]...), ok
}

// parseTime reads an ISO date, with or without a time and a zone.
func parseTime(text []byte) (t time.Time, hasZone, ok bool) {
	layout, iso := time.DateOnly, string(text)
	if len(iso) > len(layout) {
		layout, iso = "2006-01-02T15:04:05", strings.Replace(iso, " ", "T", 1)
		if hasZone = strings.ContainsAny(iso[len(time.DateOnly):], "Z+-"); hasZone {
			layout = time.RFC3339
		}
	}
	t, err := time.Parse(layout, iso)
	return t, hasZone, err == nil
}

// parseTicks returns a date or a time as a number of the column's units.
func (c *Column) parseTicks(text []byte) (int64, bool) {
	if c.Meaning == timeOfDay {
		text = append([]byte("1970-01-01T"), text...)
	}
	t, hasZone, ok := parseTime(text)
	if c.Meaning == date {
		return t.Unix() / secondsPerDay, ok && t.Unix()%secondsPerDay == 0 && t.Nanosecond() == 0
	}
	unit := powersOfTen[c.Scale]
	ticks := t.Unix()*unit + int64(t.Nanosecond())/(1e9/unit)
	return ticks, ok && (c.UTC || !hasZone) && time.Unix(ticks/unit, ticks%unit*(1e9/unit)).Equal(t)
}

// unscaled returns the digits of a number times ten to the column's scale, if that is a whole number that the column has digits for.
func (c *Column) unscaled(text []byte) (string, bool) {
	n, ok := row.ParseNumber(text)
	digits, shift := strings.TrimLeft(string(n.Whole)+string(n.Fraction), "0"), n.Exponent-len(n.Fraction)+c.Scale
	significant := strings.TrimRight(digits, "0")
	switch shift += len(digits) - len(significant); {
	case !ok || n.NaN || n.Infinite:
		return "", false
	case significant == "":
		return "0", true
	case shift < 0 || c.Meaning == decimal && len(significant)+shift > c.Precision:
		return "", false
	case n.Negative:
		significant = "-" + significant
	}
	return significant + strings.Repeat("0", shift), true
}

func (c *Column) parseInteger(text []byte) (int64, bool) {
	bits := 64
	if c.Meaning != decimal && c.Precision > 0 {
		bits = c.Precision
	} else if c.Physical == pq.Int32 {
		bits = 32
	}
	if c.Meaning == physical {
		if n, err := strconv.ParseInt(string(text), 10, bits); err == nil {
			return n, true
		}
	}
	digits, ok := c.unscaled(text)
	if c.Meaning == unsigned {
		n, err := strconv.ParseUint(digits, 10, bits)
		return int64(n), ok && err == nil
	}
	n, err := strconv.ParseInt(digits, 10, bits)
	return n, ok && err == nil
}

// appendWide appends a decimal in two's complement, with its most significant byte first.
func (c *Column) appendWide(dst, text []byte) ([]byte, bool) {
	digits, _ := c.unscaled(text)
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil && c.Length == 16 {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(n>>63)), uint64(n)), true
	}
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok || c.Length > 0 && n.BitLen() >= 8*c.Length {
		return dst, false
	}
	size := max(c.Length, n.BitLen()/8+1)
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return append(dst, n.FillBytes(make([]byte, size))...), true
}
