// Package parquet reads and writes Parquet files as rows of bytes. It works on many rows at once, a column at a time.
// parquet-go reads footers and pages, and supplies the encodings and the codecs.
//
// A row is one segment for each column of its [Schema]. A segment is its content's length plus one, as a uvarint, and
// then the content; the single byte 0 is null. A group's content is a segment for each field, and a repeated column's is a
// segment for each element. A leaf's content is its physical value. A boolean, an integer or the bits of a floating-point
// number are a word: a signed number of 64 bits, of which the content has as few of the lowest bytes as give it back,
// least significant first. So rows keep every value exactly, and can be cut and joined without being parsed.
//
// Read schema.go and segment.go first. reader.go, cursor.go, column.go and batch.go turn files into rows. writer.go,
// chunk.go, dictionary.go and statistics.go turn rows into files. text.go and parse.go turn segments into the values that
// jobs work with, and back. survey.go finds types for values that came from another format.
// A Schema is plain data, which gob can encode. Everything else belongs to one goroutine.
package parquet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Schema is the columns of a row.
type Schema struct {
	Columns []Column
	// Arrow is Arrow's own description of the same columns, which has such things as the names of time zones.
	Arrow string
}

const arrowKey = "ARROW:schema"

// Column is a leaf that holds values, or a group of fields.
type Column struct {
	Name               string
	ID                 int
	Optional, Repeated bool
	Fields             []Column
	Type
	// TakesTyped says that the values given to AppendValue come from typed JSON.
	TakesTyped bool
}

// Type is what a column holds. Two columns of equal Types, and with equal fields, have the same segments.
type Type struct {
	Meaning  meaning
	Physical pq.Kind
	// Length is the size of a fixed-length byte array.
	Length int
	// Scale is the number of digits after the point, of a decimal or of the seconds of a time.
	Scale int
	// Precision is the most digits of a decimal, or the bits of an integer.
	Precision int
	UTC       bool
	// Annotation is the logical type in Thrift's encoding, and Label describes the type to users.
	Annotation, Label string
	// Converted is the annotation that readers older than logical types go by.
	Converted thrift.Null[deprecated.ConvertedType]
}

// isWord reports whether a leaf's values are held as words.
func (t *Type) isWord() bool {
	return t.Meaning > undecided && t.Meaning < structure && t.Physical != pq.Int96 && t.Physical < pq.ByteArray
}

// meaning is how a column's physical values are understood.
type meaning uint8

const (
	// undecided columns hold a row.Kind and then the value's text, until a Survey has given them a type.
	undecided meaning = iota
	physical
	unsigned
	decimal
	date
	timeOfDay
	timestamp
	half
	uuid
	document // JSON
	interval
	null
	structure
	list
	mapping
)

// Undecided returns a column that can hold any value. It cannot be written to a file.
func Undecided(name string) Column { return Column{Name: name, Optional: true} }

// IsUndecided reports whether the column still needs a type.
func (c *Column) IsUndecided() bool { return c.Meaning == undecided }

// IsScalar reports whether the column has a type, and at most one value in a row.
func (c *Column) IsScalar() bool { return !c.IsUndecided() && c.Meaning < structure && !c.Repeated }

// IsFloat reports whether the column holds floating-point numbers.
func (c *Column) IsFloat() bool {
	return c.IsScalar() && (c.Physical == pq.Float || c.Physical == pq.Double || c.Meaning == half)
}

// IsInteger reports whether the column's values are stored as signed integers, whose order is that of the values.
func (c *Column) IsInteger() bool {
	return c.IsScalar() && c.Meaning != unsigned && c.Meaning != null && (c.Physical == pq.Int32 || c.Physical == pq.Int64)
}

func typeOf(t pq.Type, isLeaf bool) Type {
	own := Type{Meaning: structure, Label: "struct"}
	if isLeaf {
		own = Type{Meaning: physical, Physical: pq.Kind(*t.PhysicalType()), Label: t.String()}
		if own.Physical == pq.FixedLenByteArray {
			own.Length = t.Length()
		}
	}
	if converted := t.ConvertedType(); converted != nil {
		if own.Converted.Set(*converted); *converted == deprecated.Interval {
			own.Meaning = interval
		}
	}
	logical := t.LogicalType()
	if logical == nil || logical.Value == nil {
		return own
	}
	digits := map[time.Duration]int{time.Millisecond: 3, time.Microsecond: 6, time.Nanosecond: 9}
	switch l := logical.Value.(type) {
	case *format.IntType:
		if l.IsSigned && l.BitWidth >= 32 { // It says no more than the physical type.
			return Type{Meaning: physical, Physical: own.Physical, Label: own.Physical.String()}
		}
		if own.Precision = int(l.BitWidth); !l.IsSigned {
			own.Meaning = unsigned
		}
	case *format.DecimalType:
		own.Meaning, own.Scale, own.Precision = decimal, int(l.Scale), int(l.Precision)
	case *format.DateType:
		own.Meaning = date
	case *format.TimeType:
		own.Meaning, own.Scale, own.UTC = timeOfDay, digits[l.Unit.Value.Duration()], l.IsAdjustedToUTC
	case *format.TimestampType:
		own.Meaning, own.Scale, own.UTC = timestamp, digits[l.Unit.Value.Duration()], l.IsAdjustedToUTC
	case *format.Float16Type:
		own.Meaning = half
	case *format.UUIDType:
		own.Meaning = uuid
	case *format.JsonType:
		own.Meaning = document
	case *format.NullType:
		own.Meaning = null
	case *format.ListType:
		own.Meaning, own.Label = list, "list"
	case *format.MapType:
		own.Meaning, own.Label = mapping, "map"
	}
	annotation, _ := thrift.Marshal(new(thrift.CompactProtocol), logical) // The library made it, so it is valid.
	own.Annotation = string(annotation)
	return own
}

func columnsOf(fields []pq.Field) []Column {
	var columns []Column
	for _, f := range fields {
		c := Column{Name: f.Name(), ID: f.ID(), Optional: f.Optional(), Repeated: f.Repeated(), Fields: columnsOf(f.Fields())}
		c.Type = typeOf(f.Type(), f.Type().PhysicalType() != nil)
		columns = append(columns, c)
	}
	return columns
}

// Describe gives the column's type, for a message.
func (c *Column) Describe() string {
	text := c.Label
	if c.Meaning == decimal {
		text += " stored as " + c.Physical.String()
	}
	if c.Fields != nil {
		var fields []string
		for _, f := range c.Fields {
			fields = append(fields, f.Name+" "+f.Describe())
		}
		text += "<" + strings.Join(fields, ", ") + ">"
	}
	if c.Repeated {
		return "repeated " + text
	}
	return text
}

// Holds reports whether the segments of another column are segments of this one.
func (c *Column) Holds(other *Column) bool { return c.holds(other, 0) }

// holds ignores the names of so many levels of fields: writers name the parts of a list or a map as they like.
func (c *Column) holds(other *Column, unnamed int) bool {
	if other.Meaning == null && !other.Repeated && !c.Repeated {
		return true
	}
	if c.Type != other.Type || c.Repeated != other.Repeated || len(c.Fields) != len(other.Fields) {
		return false
	}
	if c.Meaning == mapping || c.Meaning == list && len(c.Fields) == 1 && len(c.Fields[0].Fields) == 1 {
		unnamed = 2
	} else if c.Meaning == list {
		unnamed = 1
	}
	for i := range c.Fields {
		if unnamed <= 0 && c.Fields[i].Name != other.Fields[i].Name || !c.Fields[i].holds(&other.Fields[i], unnamed-1) {
			return false
		}
	}
	return true
}

// relax makes optional whatever is optional in another column, which it holds.
func (c *Column) relax(other *Column) {
	c.Optional = c.Optional || other.Optional
	for i := range other.Fields {
		c.Fields[i].relax(&other.Fields[i])
	}
}

// Names returns the names of the columns.
func (s *Schema) Names() []string { return namesOf(s.Columns) }

func namesOf(columns []Column) []string {
	var names []string
	for i := range columns {
		names = append(names, columns[i].Name)
	}
	return names
}

// Union joins the schemas of files by their columns' names.
type Union struct {
	Schema
	// origins names, for each column, the file that gave it its type.
	origins []string
}

// Add adds a file's columns. A column that some file lacks becomes optional. A clash of types is an error.
func (u *Union) Add(path string, s Schema) error {
	isFirst, names, own := u.origins == nil, u.Names(), s.Names()
	if isFirst {
		u.Arrow = s.Arrow
	} else if u.Arrow != s.Arrow || !slices.Equal(names, own) {
		u.Arrow = ""
	}
	for i := range u.Columns {
		if c := &u.Columns[i]; !c.Repeated && !c.Optional && !slices.Contains(own, c.Name) {
			c.Optional = true
		}
	}
	for i, c := range s.Columns {
		at := slices.Index(names, c.Name)
		switch {
		case slices.Index(own, c.Name) < i:
			return fmt.Errorf("%s has two columns named %q", path, c.Name)
		case at < 0:
			c.Optional = c.Optional || !isFirst && !c.Repeated
			u.Columns, u.origins = append(u.Columns, c), append(u.origins, path)
		case u.Columns[at].Holds(&c):
			u.Columns[at].relax(&c)
		case c.Holds(&u.Columns[at]):
			c.relax(&u.Columns[at])
			u.Columns[at], u.origins[at] = c, path
		default:
			return fmt.Errorf("the column %q is %s in %s, but %s in %s", c.Name, u.Columns[at].Describe(), u.origins[at], c.Describe(), path)
		}
	}
	return nil
}

// Path leads to a column: its position in the row, and then in each struct that it lies within. An empty one leads to null.
type Path []int

// At returns the column at a path.
func (s *Schema) At(path Path) *Column {
	c := &s.Columns[path[0]]
	for _, i := range path[1:] {
		c = &c.Fields[i]
	}
	return c
}

// Members returns the names of a struct's fields, or nothing if the column is not one struct.
func (c *Column) Members() []string {
	if c.Meaning != structure || c.Repeated {
		return nil
	}
	return namesOf(c.Fields)
}

// appendElements appends the column as a file's footer describes it.
func (c *Column) appendElements(elements []format.SchemaElement) (_ []format.SchemaElement, err error) {
	e := format.SchemaElement{Name: c.Name, FieldID: int32(c.ID), RepetitionType: thrift.New(format.Required), ConvertedType: c.Converted}
	if c.Repeated {
		e.RepetitionType.Set(format.Repeated)
	} else if c.Optional {
		e.RepetitionType.Set(format.Optional)
	}
	if c.Meaning >= structure {
		e.NumChildren.Set(int32(len(c.Fields)))
	} else {
		e.Type.Set(format.Type(c.Physical))
		e.TypeLength = thrift.Null[int32]{V: int32(c.Length), Valid: c.Length > 0}
	}
	if c.Meaning == decimal {
		e.Scale, e.Precision = thrift.New(int32(c.Scale)), thrift.New(int32(c.Precision))
	}
	if c.Meaning != interval && c.Annotation != "" {
		err = thrift.Unmarshal(new(thrift.CompactProtocol), []byte(c.Annotation), &e.LogicalType)
	}
	elements = append(elements, e)
	for i := 0; i < len(c.Fields) && err == nil; i++ {
		elements, err = c.Fields[i].appendElements(elements)
	}
	return elements, err
}

// node is a column with its levels and its leaves, as reading and writing need it.
type node struct {
	*Column
	fields []node
	// definition and repetition are the levels of a value that is present in this column.
	definition, repetition int
	// The column's leaves are those from first up to end, among all leaves of the file.
	first, end int
}

// isFlat reports whether a column of the row itself is a leaf with one value, or null, in each row.
func (n *node) isFlat() bool { return n.Meaning < structure && !n.Repeated }

// eachLeaf calls visit with each of the column's leaves, and the names that lead to it after those of path.
func (n *node) eachLeaf(path []string, visit func(leaf *node, path []string)) {
	if path = append(slices.Clip(path), n.Name); n.Meaning < structure {
		visit(n, path)
	}
	for i := range n.fields {
		n.fields[i].eachLeaf(path, visit)
	}
}

func nodesOf(columns []Column, parent node) []node {
	nodes, next := make([]node, len(columns)), parent.first
	for i := range columns {
		n := node{Column: &columns[i], definition: parent.definition, repetition: parent.repetition, first: next, end: next + 1}
		if n.Optional || n.Repeated {
			n.definition++
		}
		if n.Repeated {
			n.repetition++
		}
		if n.Meaning >= structure {
			n.fields, n.end = nodesOf(n.Fields, n), next
			for _, f := range n.fields {
				n.end = f.end
			}
		}
		nodes[i], next = n, n.end
	}
	return nodes
}
