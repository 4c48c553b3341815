package stream

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/sortkey"
	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/spec"
)

var tab = []byte{'\t'}

// layout says how a line becomes a record of the shuffle:
//
//	key:   the encoding of each field of order | the line's key fields
//	value: the rest of the line, with the tab that follows the key
//
// So the key's own bytes break ties, as in sort(1), and the key fields and the value joined are the original line.
type layout struct {
	keyFields int
	order     command.Order[sortField]
	partition fields // if zero, the whole key chooses the reducer
}

// fields is a range of a key's fields, counted from 1. If last is 0, the range goes to the end of the key.
type fields struct{ first, last int }

// sortField is one --sort option.
type sortField struct {
	fields
	numeric, reverse bool
}

func (o Options) layout() (l layout, err error) {
	if l.partition, err = parsePartitionFields(o.PartitionFields); err != nil {
		return l, err
	}
	if l.order, err = parseOrder(o.Sort); err != nil {
		return l, err
	}
	named := max(1, l.partition.last)
	for _, field := range l.order {
		named = max(named, field.first, field.last)
	}
	switch l.keyFields = max(o.KeyFields, named); {
	case o.KeyFields < 0:
		return l, fmt.Errorf("--key-fields %d: give a number from 1", o.KeyFields)
	case o.KeyFields > 0 && o.KeyFields < named:
		return l, fmt.Errorf("--key-fields is %d, but --sort or --partition-fields names field %d: "+
			"only the key's fields order and place a line", o.KeyFields, named)
	}
	if o.TotalOrder && l.partition != (fields{}) {
		err = l.sortByPartitionFirst()
	}
	return l, err
}

// sortByPartitionFirst makes sure that keys are sorted by the partition's fields before any others. With --total-order,
// the reducers' key ranges are cut by that first sort field alone, which keeps a partition's lines together.
func (l *layout) sortByPartitionFirst() error {
	if len(l.order) == 0 {
		l.order = []sortField{{fields: l.partition}}
	}
	if l.order[0].fields != l.partition {
		return fmt.Errorf("with --total-order, the first --sort must be by the fields of --partition-fields: %d,%d",
			l.partition.first, l.partition.last)
	}
	return nil
}

var fieldsSyntax = regexp.MustCompile(`^([1-9]\d{0,5})[nr]*(?:,([1-9]\d{0,5})[nr]*)?$`)

func parseFields(text string) (f fields, ok bool) {
	match := fieldsSyntax.FindStringSubmatch(text)
	if match == nil {
		return f, false
	}
	f.first, _ = strconv.Atoi(match[1])
	f.last, _ = strconv.Atoi(match[2]) // 0 if absent
	return f, f.last == 0 || f.last >= f.first
}

func parsePartitionFields(text string) (fields, error) {
	f, ok := parseFields(text)
	switch {
	case text == "":
	case !ok || strings.ContainsAny(text, "nr"):
		return f, fmt.Errorf("--partition-fields %q: give N for the first N fields, or F,G for fields F to G", text)
	case f.last == 0:
		f = fields{1, f.first}
	}
	return f, nil
}

// parseOrder also takes several specs in one text, and the -k before each, as they are written for sort(1).
func parseOrder(texts []string) (order []sortField, err error) {
	for _, spec := range strings.Fields(strings.Join(texts, " ")) {
		if spec == "-k" {
			continue
		}
		f, ok := parseFields(strings.TrimPrefix(spec, "-k"))
		if !ok {
			return nil, fmt.Errorf("--sort %q: give F[,G] for fields F to G, then n for numbers or r for reverse, as in 2,2nr", spec)
		}
		order = append(order, sortField{f, strings.Contains(spec, "n"), strings.Contains(spec, "r")})
	}
	return order, nil
}

// of returns the part of key that the range covers. It is empty if the key has too few fields.
func (f fields) of(key []byte) []byte {
	if f.last > 0 {
		key = key[:command.KeyEnd(key, tab, f.last)]
	}
	if f.first > 1 {
		key = key[min(command.KeyEnd(key, tab, f.first-1)+1, len(key)):]
	}
	return key
}

// Append appends the field of key, encoded to sort as the option asks.
func (o sortField) Append(encoded, key []byte) ([]byte, error) {
	start := len(encoded)
	if o.numeric {
		var ok bool
		if encoded, ok = sortkey.AppendPrinted(encoded, o.of(key)); !ok {
			return nil, spec.Failf(spec.CauseData, "--sort reads field %d as a number, but it is %.60q in the key %.200q: "+
				"print numbers such as 1200, -0.5 or 6e-11, and leave the field empty where there is none",
				o.first, fields{o.first, o.first}.of(key), key)
		}
	} else {
		encoded = sortkey.AppendText(encoded, o.of(key))
	}
	if o.reverse {
		sortkey.Reverse(encoded[start:])
	}
	return encoded, nil
}

// Skip returns what follows the bytes that Append wrote.
func (o sortField) Skip(encoded []byte) []byte {
	if o.numeric {
		return sortkey.SkipNumber(encoded)
	}
	return sortkey.SkipText(encoded, o.reverse)
}

// emitLines returns a collector that emits each line of a command's output as a record.
func (l *layout) emitLines(emit command.Emitter) command.Collector {
	return command.LineFormat{Separator: tab, KeyFields: l.keyFields, KeepSeparator: true}.Records(l.order.Encode(emit))
}
