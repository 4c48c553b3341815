package hadoop

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/sortkey"
	"github.com/shuffled/shuffled/internal/exec/command"
)

// keyFields is the -k options of KeyFieldBasedPartitioner or KeyFieldBasedComparator.
type keyFields = command.Order[keySpec]

// keySpec is one -k option. Positions count from 1. An endField of 0 is the key's end, and an endByte of 0 the field's.
type keySpec struct {
	separator             []byte
	startField, startByte int
	endField, endByte     int
	numeric, reverse      bool
}

var keySpecSyntax = pattern(`^(\d{1,9})(?:\.(\d{1,9}))?[nr]*(?:,(\d{1,9})(?:\.(\d{1,9}))?[nr]*)?$`)

// parseKeySpecs parses options such as "-k1,1 -k2nr". It also returns the words that Hadoop ignores.
func parseKeySpecs(text, separator string) (specs keyFields, ignored []string, err error) {
	whole := keySpec{separator: []byte(separator), startField: 1, startByte: 1}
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
			spec, err := parseKeySpec(word[2:], whole.separator)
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
		specs = keyFields{whole}
	}
	return specs, ignored, nil
}

func parseKeySpec(text string, separator []byte) (keySpec, error) {
	spec := keySpec{separator: separator, startByte: 1, numeric: strings.Contains(text, "n"), reverse: strings.Contains(text, "r")}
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

// field returns where Hadoop takes a field to begin and end. It copies a quirk: Hadoop skips one byte of each separator
// when it measures the fields, but the whole separator when it adds up their offsets. So with a separator of several
// bytes, the later fields are shifted.
func (spec keySpec) field(key []byte, number int) (begin, end int, ok bool) {
	for at := 0; ; number-- {
		length := bytes.Index(key[at:], spec.separator)
		last := length < 0
		if last {
			length = len(key) - at
		}
		if number <= 1 || last {
			return begin, begin + length, number <= 1
		}
		at, begin = at+length+1, begin+length+len(spec.separator)
	}
}

// pick returns the bytes that a spec selects, unless the key ends before them.
func (spec keySpec) pick(key []byte) (text []byte, ok bool) {
	begin, _, ok := spec.field(key, spec.startField)
	from, to := begin+spec.startByte-1, len(key)
	if !ok || from >= len(key) {
		return nil, false
	}
	if begin, end, ok := spec.field(key, spec.endField); ok && spec.endField > 0 {
		if spec.endByte > 0 {
			end = begin + spec.endByte
		}
		to = min(to, end)
	}
	return key[from:max(from, to)], true
}

// hashFields is KeyFieldBasedPartitioner's hash of a key.
func hashFields(specs keyFields, key []byte) (hash int32) {
	if len(specs) == 0 {
		return javaStringHash(key)
	}
	key = asJavaString(key)
	for _, spec := range specs {
		text, _ := spec.pick(key)
		hash = hashBytes(hash, text)
	}
	return hash
}

// pickFields returns the fields that hashFields reads, with a tab between those of different specs.
func pickFields(specs keyFields, key []byte) []byte {
	key = asJavaString(key)
	fields := make([][]byte, len(specs))
	for i, spec := range specs {
		fields[i], _ = spec.pick(key)
	}
	return bytes.Join(fields, []byte{'\t'})
}

// Append appends bytes that sort as KeyFieldBasedComparator sorts the field: 00 if the key lacks it, or else 01 and the field.
func (spec keySpec) Append(order, key []byte) ([]byte, error) {
	start := len(order)
	switch text, ok := spec.pick(key); {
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
	return order, nil
}

// appendNumber appends a number and then a byte that breaks ties as Hadoop does. Hadoop tells equal whole numbers apart
// by the byte after the digits, or by the first byte if there is none. Hence 007 < 7 < 7a. A number with a point, and -0,
// get the byte of their shortest spelling.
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

// Skip returns what follows the bytes that Append wrote.
func (spec keySpec) Skip(encoded []byte) []byte {
	switch mark := encoded[0]; {
	case mark == 0 || mark == 0xFF:
		return encoded[1:]
	case spec.numeric:
		return sortkey.SkipNumber(encoded[1:])[1:]
	}
	return sortkey.SkipText(encoded[1:], spec.reverse)
}

// keepsCombinerOrder reports whether the combiner's output must stay in the order in which it was printed.
//
// Hadoop does not sort a combiner's output again, so a record that is out of order stays behind the one before it,
// through every merge. Our shuffle would sort it. To prevent that, such a record gets a key that sorts where it stands:
//
//	the highest key so far | 00 LF | a count of such keys, in 16 hex digits | LF | its own key
//
// That works only for keys without LF. A key can hold one only if a Java mapper class reads records with another delimiter.
func (j *job) keepsCombinerOrder() bool {
	return j.combiner == pipeCombiner && (j.mapper == pipeMapper || j.read.Delimiter == "")
}

// inCombinerOrder returns an emitter that gives a combiner's records keys which sort in the order of the calls.
func (j *job) inCombinerOrder(emit command.Emitter) command.Emitter {
	var highest, last, placed []byte // last is the previous record's key, and placed the key that it was emitted under
	var count uint64
	return j.order.Encode(func(key, value []byte) error {
		switch {
		case len(placed) > 0 && bytes.Equal(key, last):
			return emit(placed, value)
		case bytes.Compare(key, placed) >= 0:
			highest, placed = append(highest[:0], key...), append(placed[:0], key...)
		default:
			count++
			placed = fmt.Appendf(placed[:0], "%s\x00\n%016x\n%s", highest, count, j.order.Decode(key))
		}
		last = append(last[:0], key...)
		return emit(placed, value)
	})
}

// decodeKey returns a record's key as the job wrote it, given the shuffle's.
func (j *job) decodeKey(key []byte) []byte {
	if key = j.order.Decode(key); j.keepsCombinerOrder() {
		return key[bytes.LastIndexByte(key, '\n')+1:]
	}
	return key
}
