package hadoop

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/sortkey"
)

// keyFields is the -k options of KeyFieldBasedPartitioner or KeyFieldBasedComparator.
type keyFields struct {
	separator []byte
	specs     []keySpec
}

// keySpec is one -k option. Positions count from 1; an end of 0 is that of the key, or of the field.
type keySpec struct {
	startField, startByte int
	endField, endByte     int
	numeric, reverse      bool
}

var keySpecSyntax = pattern(`^(\d{1,9})(?:\.(\d{1,9}))?[nr]*(?:,(\d{1,9})(?:\.(\d{1,9}))?[nr]*)?$`)

// parseKeySpecs also returns the words that mean nothing to Hadoop, which ignores them.
func parseKeySpecs(text string) (specs []keySpec, ignored []string, err error) {
	whole := keySpec{startField: 1, startByte: 1}
	for words := strings.Fields(text); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-k" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		switch {
		case word == "-n" || word == "-r" || word == "-nr":
			whole.numeric = whole.numeric || word != "-r"
			whole.reverse = whole.reverse || word != "-n"
		case strings.HasPrefix(word, "-k") && word != "-k":
			spec, err := parseKeySpec(word[2:])
			if err != nil {
				return nil, nil, err
			}
			specs = append(specs, spec)
		default:
			ignored = append(ignored, word)
		}
	}
	for i, spec := range specs {
		if !spec.numeric && !spec.reverse {
			specs[i].numeric, specs[i].reverse = whole.numeric, whole.reverse
		}
	}
	if len(specs) == 0 && text != "" {
		specs = []keySpec{whole}
	}
	return specs, ignored, nil
}

func parseKeySpec(text string) (keySpec, error) {
	spec := keySpec{startByte: 1, numeric: strings.Contains(text, "n"), reverse: strings.Contains(text, "r")}
	if match := keySpecSyntax().FindStringSubmatch(text); match != nil {
		for i, position := range []*int{&spec.startField, &spec.startByte, &spec.endField, &spec.endByte} {
			if match[i+1] != "" {
				*position, _ = strconv.Atoi(match[i+1])
			}
		}
		if spec.startByte > 0 {
			return spec, nil
		}
	}
	return spec, fmt.Errorf("invalid -k argument %q: the form is -kF[.C][nr][,F[.C][nr]]", text)
}

// field returns where Hadoop takes a field to begin and end. It steps over one byte of each separator when it
// measures fields, but over all of it when it adds them up, so a longer separator shifts the later fields.
func (k keyFields) field(key []byte, number int) (begin, end int, ok bool) {
	for at := 0; ; number-- {
		length := bytes.Index(key[at:], k.separator)
		last := length < 0
		if last {
			length = len(key) - at
		}
		if number <= 1 || last {
			return begin, begin + length, number <= 1
		}
		at, begin = at+length+1, begin+length+len(k.separator)
	}
}

// pick returns the bytes that a spec selects, unless the key ends before them.
func (k keyFields) pick(key []byte, spec keySpec) (text []byte, ok bool) {
	begin, _, ok := k.field(key, spec.startField)
	from, to := begin+spec.startByte-1, len(key)
	if !ok || from >= len(key) {
		return nil, false
	}
	if begin, end, ok := k.field(key, spec.endField); ok && spec.endField > 0 {
		if spec.endByte > 0 {
			end = begin + spec.endByte
		}
		to = min(to, end)
	}
	return key[from:max(from, to)], true
}

func (k keyFields) hash(key []byte) (hash int32) {
	if len(k.specs) == 0 {
		return javaStringHash(key)
	}
	key = asJavaString(key)
	for _, spec := range k.specs {
		text, _ := k.pick(key, spec)
		hash = hashBytes(hash, text)
	}
	return hash
}

// picked returns the fields that hash reads, with a tab between those of different specs.
func (k keyFields) picked(key []byte) []byte {
	key = asJavaString(key)
	fields := make([][]byte, len(k.specs))
	for i, spec := range k.specs {
		fields[i], _ = k.pick(key, spec)
	}
	return bytes.Join(fields, []byte{'\t'})
}

// appendOrder appends bytes that sort as the comparator sorts key. Each spec gives 00 for an absent field,
// and otherwise 01 and the field.
func (k keyFields) appendOrder(order, key []byte) []byte {
	for _, spec := range k.specs {
		start := len(order)
		switch text, ok := k.pick(key, spec); {
		case !ok:
			order = append(order, 0)
		case spec.numeric:
			order = appendNumber(append(order, 1), text)
		default:
			order = sortkey.AppendText(append(order, 1), text)
		}
		if spec.reverse {
			sortkey.Reverse(order[start:])
		}
	}
	return order
}

// appendNumber adds to a number the byte by which Hadoop tells equal whole numbers apart: the one after the digits,
// or else the very first. Hence 007 < 7 < 7a. A number with a point, and -0, count as if plainly written.
func appendNumber(order, text []byte) []byte {
	n, rest := sortkey.CutNumber(text)
	written := text[:len(text)-len(rest)]
	tie := byte('0')
	switch point := bytes.IndexByte(written, '.') >= 0; {
	case n.Negative && (point || len(rest) == 0):
		tie = '-'
	case point && len(n.Whole) > 0:
		tie = n.Whole[0]
	case point || len(text) == 0 || text[0] == '-' && !n.Negative:
	case len(rest) > 0:
		tie = rest[0]
	default:
		tie = text[0]
	}
	tie ^= 0x80 // Java's bytes are signed
	if n.Negative {
		tie = ^tie
	}
	return append(sortkey.AppendNumber(order, n), tie)
}

// ordering returns an emitter that puts each key's order before it. The key's own bytes then break the ties that
// Hadoop leaves to chance, which keeps equal keys together.
func (k keyFields) ordering(emit emitter) emitter {
	if len(k.specs) == 0 {
		return emit
	}
	var ordered []byte
	return func(key, value []byte) error {
		ordered = append(k.appendOrder(ordered[:0], key), key...)
		return emit(ordered, value)
	}
}

// plain takes off what ordering put before a key.
func (k keyFields) plain(ordered []byte) []byte {
	for _, spec := range k.specs {
		switch mark := ordered[0]; {
		case mark == 0 || mark == 0xFF:
			ordered = ordered[1:]
		case spec.numeric:
			ordered = sortkey.SkipNumber(ordered[1:])[1:]
		default:
			ordered = sortkey.SkipText(ordered[1:], spec.reverse)
		}
	}
	return ordered
}
