package parquet

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/data/row"
)

const (
	// MaxColumns is the most columns that a survey finds in JSON rows.
	MaxColumns = 10_000
	// Objects with more names than maxFields are being used as maps. They, and what lies deeper than maxDepth, stay JSON.
	maxFields, maxDepth = 1000, 16
)

// sorts is a set of sorts of value.
type sorts uint16

const (
	integers sorts = 1 << iota // that fit in 64 bits
	otherNumbers
	// inexact numbers would change in a double, and endless ones are NaN and the infinities.
	inexact
	endless
	booleans
	dates
	localTimes
	utcTimes
	texts
	objects
	arrays
	// declared marks a string of JSON, which must stay apart from a number with the same text.
	declared
	overfull
	// Only typed JSON has these.
	clockTimes
	binaries
	uuids

	numbers = integers | otherNumbers | inexact | endless
)

// Survey gathers what all the values of a column are like, to find the narrowest type that changes none. It is plain data.
type Survey struct {
	Name string
	Seen sorts
	// Whole and Scale are the most digits that a number has before and after its point.
	Whole, Scale int
	// Fields are the members of objects, in the order in which they were first seen. Element surveys the elements of arrays.
	Fields  []*Survey
	Element *Survey

	byName map[string]*Survey
}

// Field returns the survey of a member, which it adds if it is new.
func (s *Survey) Field(name []byte) *Survey {
	if s.byName == nil {
		s.byName = map[string]*Survey{}
		for _, f := range s.Fields {
			s.byName[f.Name] = f
		}
	}
	f := s.byName[string(name)]
	if f == nil {
		f = &Survey{Name: string(name)}
		s.Fields, s.byName[f.Name] = append(s.Fields, f), f
	}
	return f
}

// Add notes a value.
func (s *Survey) Add(value row.Value) { s.add(value, 0, false) }

// AddTyped notes a value of typed JSON.
func (s *Survey) AddTyped(value row.Value) { s.add(value, 0, true) }

func (s *Survey) add(value row.Value, depth int, isTyped bool) {
	switch text := value.Bytes; {
	case value.Kind == row.Null || s.Seen&overfull != 0 || value.Kind == row.Text && s.Seen&texts != 0:
	case value.Kind == row.String && isTyped:
		s.Seen |= sortOfString(text)
	case value.Kind == row.String:
		s.Seen |= texts | declared
	case value.Kind == row.Nested:
		s.addNested(text, depth, isTyped)
	case value.Kind == row.Number || isPlainNumber(text):
		s.addNumber(text, isTyped && typed.IsDecimal(text))
	case value.Kind == row.Bool || string(text) == "true" || string(text) == "false":
		s.Seen |= booleans
	default:
		s.Seen |= sortOfText(text)
	}
}

func (s *Survey) addNested(text []byte, depth int, isTyped bool) {
	var scratch row.Batch
	if jsonl.IsObject(text) {
		s.Seen |= objects
		var room [16]row.Field
		for _, member := range jsonl.Fields(room[:0], text, &scratch) {
			if depth < maxDepth {
				s.Field(member.Name).add(member.Value, depth+1, isTyped)
			}
		}
	} else {
		if s.Seen |= arrays; s.Element == nil {
			s.Element = &Survey{}
		}
		for _, element := range jsonl.Fields(nil, text, &scratch) {
			if depth < maxDepth {
				s.Element.add(element.Value, depth+1, isTyped)
			}
		}
	}
	s.limit(depth)
}

func (s *Survey) limit(depth int) {
	if len(s.Fields) > MaxColumns || depth > 0 && len(s.Fields) > maxFields || depth >= maxDepth && s.Seen&(objects|arrays) != 0 {
		*s = Survey{Name: s.Name, Seen: s.Seen | overfull}
	}
}

// isPlainNumber reports whether text is a number and no code, as 007, +49 and 12E4 may be.
func isPlainNumber(text []byte) bool {
	at := bytes.IndexAny(text, "eE")
	if at < 0 {
		return row.IsPlainNumber(text)
	}
	return row.IsPlainNumber(text[:at]) && row.IsNumber(text) && bytes.ContainsAny(text[1:], ".+-") && text[len(text)-1] != ' '
}

func (s *Survey) addNumber(text []byte, isDecimal bool) {
	n, ok := row.ParseNumber(text)
	if !ok {
		s.Seen |= texts | declared
		return
	}
	s.Whole, s.Scale = max(s.Whole, len(n.Whole)+n.Exponent), max(s.Scale, len(n.Fraction)-n.Exponent)
	sort := otherNumbers
	if isDecimal {
		sort |= inexact
	} else if n.NaN || n.Infinite {
		sort = endless
	} else if len(n.Whole) >= len(text)-1 && len(n.Fraction) == 0 {
		if _, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			sort = integers
		}
	}
	// A double keeps any 15 digits. It keeps more only if they are the shortest that name it.
	if s.Seen |= sort; s.Seen&inexact == 0 && (len(n.Whole)+len(n.Fraction) > 15 || n.Exponent != 0) {
		f, err := strconv.ParseFloat(string(text), 64)
		shortest, _ := row.ParseNumber(strconv.AppendFloat(nil, f, 'e', -1, 64))
		if err != nil || !bytes.Equal(significant(n), significant(shortest)) {
			s.Seen |= inexact
		}
	}
}

func significant(n row.Numeral) []byte { return bytes.Trim(slices.Concat(n.Whole, n.Fraction), "0") }

// sortOfText finds dates, and times that lose neither digits nor an offset as microseconds.
func sortOfText(text []byte) sorts {
	if len(text) < len(time.DateOnly) || text[4] != '-' || len(text) > len("2006-01-02T15:04:05.000000000Z") {
		return texts
	}
	switch t, hasZone, ok := parseTime(text); {
	case !ok || t.Nanosecond()%1000 != 0:
	case len(text) == len(time.DateOnly):
		return dates
	case !hasZone:
		return localTimes
	case text[len(text)-1] == 'Z':
		return utcTimes
	}
	return texts
}

// Merge adds the survey of later values.
func (s *Survey) Merge(later *Survey) { s.merge(later, 0) }

func (s *Survey) merge(later *Survey, depth int) {
	if s.Seen |= later.Seen; s.Seen&overfull != 0 {
		s.Fields, s.byName, s.Element = nil, nil, nil
		return
	}
	s.Whole, s.Scale = max(s.Whole, later.Whole), max(s.Scale, later.Scale)
	for _, f := range later.Fields {
		s.Field([]byte(f.Name)).merge(f, depth+1)
	}
	if later.Element != nil {
		if s.Element == nil {
			s.Element = &Survey{}
		}
		s.Element.merge(later.Element, depth+1)
	}
	s.limit(depth)
}

// HasTooManyFields reports whether the objects had more names than the survey keeps.
func (s *Survey) HasTooManyFields() bool { return s.Seen&overfull != 0 }

// Column returns a column that holds every value that was added.
func (s *Survey) Column(name string) Column {
	c := Column{Name: name, Optional: true, Type: Type{Meaning: structure, Label: "struct"}}
	switch {
	case s.Seen == objects && len(s.Fields) > 0:
		for _, f := range s.Fields {
			c.Fields = append(c.Fields, f.Column(f.Name))
		}
	case s.Seen == arrays:
		element := s.Element
		if element == nil {
			element = &Survey{}
		}
		c.Fields = []Column{{Name: "list", Repeated: true, Type: c.Type, Fields: []Column{element.Column("element")}}}
		c.Type = typeOf(pq.List(pq.String()).Type(), false)
	default:
		c, _ = Typed(name, s.typeName()) // The name is valid.
	}
	return c
}

func (s *Survey) typeName() string {
	onlyNumbers := s.Seen != 0 && s.Seen&^numbers == 0
	switch {
	case s.Seen&^inexact == integers:
		return "int64"
	case onlyNumbers && s.Seen&inexact == 0 && (s.Scale > 0 || s.Seen&endless != 0 || s.Whole <= 15 || s.Whole > maxPrecision):
		return "double"
	case onlyNumbers && s.Seen&endless == 0 && s.Whole+s.Scale <= maxPrecision:
		return fmt.Sprintf("decimal(%d,%d)", maxPrecision, s.Scale)
	case s.Seen == booleans:
		return "bool"
	case s.Seen == clockTimes:
		return "time"
	case s.Seen == binaries:
		return "binary"
	case s.Seen == uuids:
		return "uuid"
	case s.Seen == dates:
		return "date"
	case s.Seen == localTimes:
		return "timestamp"
	case s.Seen == utcTimes:
		return "timestamptz"
	case s.Seen&(objects|arrays) != 0 || s.Seen&declared != 0 && s.Seen&(numbers|booleans) != 0:
		return "json"
	}
	return "string"
}
