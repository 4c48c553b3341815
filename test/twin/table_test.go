package twin

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

type kind int

const (
	null kind = iota
	// field is a CSV field or a line, which has no type of its own.
	field
	// text and number are JSON's, and must keep their type and spelling.
	text
	number
	// computed is a number that may be spelt in any way, and rounded one that need only be close.
	computed
	rounded
)

type cell struct {
	kind kind
	text string
}

var numeral = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// value returns the cell's number, or nil.
func (c cell) value() *big.Rat {
	if c.kind == null || c.kind == text || !numeral.MatchString(c.text) {
		return nil
	}
	value, _ := new(big.Rat).SetString(c.text)
	return value
}

func exactly(value *big.Rat) cell { return cell{computed, value.FloatString(40)} }
func whole(n int) cell            { return cell{computed, fmt.Sprint(n)} }

// record is a row. A column that it lacks is null.
type record struct {
	cells map[string]cell
	// raw is the row as its file spells it, if the result must spell it alike.
	raw string
}

type table struct {
	// format is csv, tsv, jsonl or text.
	format, separator string
	names             []string
	rows              []record
}

// dice makes all random choices.
type dice struct {
	*rand.Rand
	// tame keeps to the values that SQL's types can hold: each number has one spelling, and no text looks like a number.
	tame bool
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// some returns between one and most of the choices, in a random order.
func (d dice) some(most int, choices []string) []string {
	choices = slices.Clone(choices)
	d.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return choices[:1+d.IntN(min(most, len(choices)))]
}

var (
	plainPieces   = []string{"a", "b", "B", "ab", " ", ",", ";", "|", `"`, `""`, "'", "é", "e\u0301", "日本", "😀", "\u2028", "null", "#", "{", "x=y"}
	awkwardPieces = slices.Concat(plainPieces, []string{"\n", "\r\n", "\r", "\t", `\`, `\"`, `\n`, "\n\n", "\",\"", "\x01"})
)

func (d dice) words(most int, pieces []string) string {
	var words strings.Builder
	for range 1 + d.IntN(most) {
		words.WriteString(pick(d, pieces...))
	}
	return words.String()
}

func (d dice) digits(n int) string {
	return fmt.Sprint(1+d.IntN(9)) + d.words(n, strings.Split("0123456789", ""))
}

func (d dice) amount() string {
	sign := pick(d, "", "", "-")
	switch d.IntN(6) {
	case 0:
		return fmt.Sprint(sign, int64(1<<53)+d.Int64N(4)) // These differ by less than a float64 can tell.
	case 1:
		return sign + d.digits(2) + "." + pick(d, "5", "25", "001", "1")
	case 2:
		if !d.tame {
			return sign + pick(d, d.digits(45), d.digits(25)+"."+d.digits(20), d.digits(1)+"e"+pick(d, "3", "-3", "+30"), "1.50", "1.5")
		}
	}
	return fmt.Sprint(d.IntN(20) - 5)
}

// cell returns a value for a column. The columns are id, a row's number; k and key, text with one hot value;
// g, a few small numbers; n, any number; t, any text; and line, which is k in a file of lines.
func (d dice) cell(format, name string, row int) cell {
	c := cell{number, fmt.Sprint(row)}
	switch name {
	case "line":
		return cell{field, pick(d, "hot", "hot", "", d.words(2, plainPieces), d.words(2, plainPieces))}
	case "k", "key":
		if c = (cell{text, pick(d, "hot", d.words(2, awkwardPieces), d.words(2, plainPieces))}); !d.tame && d.oneIn(15) {
			c.text = pick(d, "7", "007", "10", "-1", "a\x00")
		}
	case "g":
		if c.text = fmt.Sprint(1 + d.IntN(12)); d.oneIn(5) && (!d.tame || format == "jsonl") {
			c.text += pick(d, ".0", "e0")
		}
	case "n":
		c.text = d.amount()
	case "t":
		c = cell{text, d.words(pick(d, 1, 4, 30), awkwardPieces)}
	}
	switch {
	case name != "id" && d.oneIn(7):
		return cell{}
	case format != "jsonl":
		c.kind = field
	case c.kind == text && d.oneIn(20):
		c.text = ""
	}
	return c
}

// table returns a table in a random format, in which some rows repeat.
func (d dice) table(rows int, names ...string) table {
	t := table{format: pick(d, "csv", "csv", "csv", "tsv", "jsonl", "jsonl", "jsonl"), separator: pick(d, ",", ",", ",", ";"), names: names}
	if !d.tame && d.oneIn(8) {
		t.format, t.names = "text", []string{"line"}
	} else if t.format == "tsv" {
		t.separator = "\t"
	}
	for i := range rows {
		r := record{cells: map[string]cell{}}
		for _, name := range t.names {
			r.cells[name] = d.cell(t.format, name, i)
		}
		if i > 0 && d.oneIn(8) {
			r = pick(d, t.rows...)
		}
		t.rows = append(t.rows, r)
	}
	return t
}
