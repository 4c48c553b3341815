package python

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/data/row"
)

// errShort says that the data ends within a pickle.
var errShort = errors.New("the pickle is incomplete")

// unpickler turns the pickle of a row into typed JSON. Python writes a pickle several times faster than JSON, and a pickle
// tells a tuple from a list, and the key 1 from "1". This reads what _values.py writes: protocol 3 with no memo, of
// built-in types alone.
//
// A pickle is a program for a stack machine. The values on the stack lie one after another in json, each behind a comma.
// So to put values into their container, it is enough to move a bracket and to turn some commas into colons.
type unpickler struct {
	json []byte
	// starts has the position of each value's comma, and marks the height of the stack at each MARK.
	starts, marks []int
	// functions are the names that GLOBAL has given, and that REDUCE has not yet called.
	functions []string
	data      []byte
	short     bool
}

// next returns the first pickle of data as JSON, which is valid until the next call, and the rest of data.
func (u *unpickler) next(data []byte) (json, rest []byte, err error) {
	u.json, u.starts, u.marks, u.functions, u.data, u.short = u.json[:0], u.starts[:0], u.marks[:0], u.functions[:0], data, false
	for len(u.data) > 0 && !u.short {
		op := u.data[0]
		switch u.data = u.data[1:]; op {
		case 0x80: // PROTO
			u.take(1)
		case 'X': // BINUNICODE
			u.json = jsonl.AppendString(u.push(), typed.EscapeText(u.take(u.number(4))))
		case 'K': // BININT1
			u.json = strconv.AppendInt(u.push(), int64(u.number(1)), 10)
		case 'M': // BININT2
			u.json = strconv.AppendInt(u.push(), int64(u.number(2)), 10)
		case 'J': // BININT
			u.json = strconv.AppendInt(u.push(), int64(int32(u.number(4))), 10)
		case 0x8a: // LONG1
			u.json = appendLong(u.push(), u.take(u.number(1)))
		case 0x8b: // LONG4
			u.json = appendLong(u.push(), u.take(u.number(4)))
		case 'G': // BINFLOAT
			if bits := u.take(8); !u.short {
				u.json = appendFloat(u.push(), math.Float64frombits(binary.BigEndian.Uint64(bits)))
			}
		case 'C': // SHORT_BINBYTES
			u.json = typed.Append(u.push(), typed.Bytes, row.Value{Kind: row.String, Bytes: u.take(u.number(1))})
		case 'B': // BINBYTES
			u.json = typed.Append(u.push(), typed.Bytes, row.Value{Kind: row.String, Bytes: u.take(u.number(4))})
		case 'N': // NONE
			u.json = append(u.push(), "null"...)
		case 0x88: // NEWTRUE
			u.json = append(u.push(), "true"...)
		case 0x89: // NEWFALSE
			u.json = append(u.push(), "false"...)
		case '}': // EMPTY_DICT
			u.json = append(u.push(), "{}"...)
		case ']': // EMPTY_LIST
			u.json = append(u.push(), "[]"...)
		case '(': // MARK
			u.marks = append(u.marks, len(u.starts))
		case 'a': // APPEND
			u.insert(len(u.starts) - 1)
		case 'e': // APPENDS
			u.insert(u.popMark())
		case 's': // SETITEM
			u.setItems(len(u.starts) - 2)
		case 'u': // SETITEMS
			u.setItems(u.popMark())
		case ')': // EMPTY_TUPLE
			u.tuple(len(u.starts))
		case 0x85, 0x86, 0x87: // TUPLE1 to TUPLE3
			u.tuple(len(u.starts) - int(op-0x84))
		case 't': // TUPLE
			u.tuple(u.popMark())
		case 'c': // GLOBAL
			u.line()
			u.functions = append(u.functions, string(u.line()))
		case '.': // STOP
			if len(u.functions) > 0 {
				return nil, nil, fmt.Errorf("a row holds the class %s, which is no value", u.functions[0])
			}
			return u.json[1:], u.data, nil
		default:
			return nil, nil, fmt.Errorf("a row's pickle has the unknown opcode %#x", op)
		}
	}
	return nil, data, errShort
}

func (u *unpickler) take(n int) (taken []byte) {
	if u.short = u.short || n < 0 || n > len(u.data); u.short {
		return nil
	}
	taken, u.data = u.data[:n], u.data[n:]
	return taken
}

func (u *unpickler) line() []byte {
	line := u.take(bytes.IndexByte(u.data, '\n'))
	u.take(1)
	return line
}

// number takes an unsigned little-endian number of so many bytes.
func (u *unpickler) number(size int) (n int) {
	for i, b := range u.take(size) {
		n |= int(b) << (8 * i)
	}
	return n
}

// push begins a value, and returns the buffer to append it to.
func (u *unpickler) push() []byte {
	u.starts = append(u.starts, len(u.json))
	return append(u.json, ',')
}

func (u *unpickler) popMark() (height int) {
	height, u.marks = u.marks[len(u.marks)-1], u.marks[:len(u.marks)-1]
	return height
}

// insert moves the values from that height upwards into the list or the object below them.
func (u *unpickler) insert(height int) {
	if height == len(u.starts) {
		return
	}
	at := u.starts[height]
	closer, from := u.json[at-1], at
	if at == u.starts[height-1]+len(",[]") { // The first element needs no comma.
		from++
	}
	u.json, u.starts = append(append(u.json[:at-1], u.json[from:]...), closer), u.starts[:height]
}

func (u *unpickler) setItems(height int) {
	for i := len(u.starts) - 2; i >= height; i -= 2 { // From the end, since a longer name moves what follows it.
		name, value := u.starts[i]+1, u.starts[i+1]
		if u.json[value] = ':'; u.json[name] != '"' {
			u.json = slices.Replace(u.json, name, value, typed.AppendTagged(nil, typed.Key, u.json[name:value])...)
		}
	}
	u.insert(height)
}

// tuple replaces the values from that height upwards by their tuple or, if REDUCE follows, by a function's result on them.
func (u *unpickler) tuple(height int) {
	at := len(u.json)
	if height < len(u.starts) {
		at = u.starts[height]
	}
	u.starts = append(u.starts[:height], at)
	if len(u.data) == 0 || u.data[0] != 'R' {
		u.json = append(slices.Insert(u.json, at, typed.AppendTagged([]byte(",["), typed.Tuple, nil)...), ']')
		return
	}
	function := u.functions[len(u.functions)-1]
	u.data, u.functions = u.data[1:], u.functions[:len(u.functions)-1]
	switch argument := u.json[at:]; {
	case function == "Decimal":
		number := row.Value{Kind: row.Number, Bytes: bytes.Clone(bytes.Trim(argument, `,"`))}
		u.json = typed.Append(u.json[:at+1], typed.Decimal, number)
	case function == "_tagged": // Its argument is a type's name, a colon and the text.
		t, text, _ := bytes.Cut(bytes.Clone(bytes.Trim(argument, `,"`)), []byte(":"))
		u.json = typed.AppendTagged(u.json[:at+1], typed.Type(t), text)
	case function == "set" || function == "frozenset":
		// Equal sets must have equal spellings, so the elements are sorted.
		elements := jsonl.Fields(nil, bytes.Clone(argument[1:]), new(row.Batch))
		slices.SortFunc(elements, func(a, b row.Field) int { return bytes.Compare(a.Raw, b.Raw) })
		u.json = typed.AppendTagged(append(u.json[:at], ",["...), typed.Type(function), nil)
		for _, element := range elements {
			u.json = append(append(u.json, ','), element.Raw...)
		}
		u.json = append(u.json, ']')
	case len(argument) == 0: // bytearray()
		u.json = typed.AppendTagged(append(u.json, ','), typed.Bytes, nil)
	default: // The other functions stand for their one argument.
	}
}

// appendLong appends an integer that is given in two's complement, with its least significant byte first.
func appendLong(dst, little []byte) []byte {
	if size := len(little); size <= 8 {
		var padded [8]byte
		copy(padded[8-size:], little)
		return strconv.AppendInt(dst, int64(binary.LittleEndian.Uint64(padded[:]))>>(64-8*size), 10)
	}
	digits := slices.Clone(little)
	slices.Reverse(digits)
	n := new(big.Int).SetBytes(digits)
	if digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return n.Append(dst, 10)
}

// appendFloat appends the shortest text that gives a number back. A whole one gets a point, up to the size from which Parquet has
// no decimal that it could be taken for.
func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-4 || size >= 1e38):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, 64), ".0"...)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
