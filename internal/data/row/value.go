// Package row is what all formats of records have in common: a value, a batch of rows, and the lookup of a column.
// A row is passed around as the bytes that its format gave it, and only the columns in use are parsed into values.
// Read batch.go first. Everything here is plain data.
package row

type Kind uint8

const (
	// Null is an empty CSV field, a JSON null, or a member that an object lacks.
	Null Kind = iota
	// Text is a CSV field or a line. It has no type of its own, so a job may read it as a number.
	Text
	// String is text that its format declares to be text. It is never read as a number.
	String
	// Number is a decimal number with an optional exponent, or NaN, Infinity or -Infinity.
	Number
	// Bool is true or false.
	Bool
	// Nested is an object or an array, as JSON.
	Nested
)

// Value is the content of one field, as text with no quotes or escapes. The zero Value is null.
// Its bytes are borrowed from whatever parsed it.
type Value struct {
	Kind  Kind
	Bytes []byte
}

// Field is one value of a row, under its column's name.
type Field struct {
	Name []byte
	Value
	// Raw is the value as its row spelt it, with quotes and escapes. A writer of the same format and dialect copies
	// it, so that what a job does not change keeps its bytes. It is nil in a field that a job has made or changed.
	Raw []byte
}
