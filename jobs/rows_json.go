package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/internal/codec"
)

// readObjects yields *record after each line that parse accepts. The input has checked that each line is JSON.
// It fails on a file in which isField holds for no member, since every record of that file would be zero.
func readObjects[T any](a *attempt, record *T, parse func(line []byte) error, isField func(member string) bool, yield func(T) bool) {
	matched := make([]bool, len(a.input.Pieces))
	for block := range a.blocks {
		for block.Next() {
			line := block.Bytes()
			a.at(block.Offset())
			matched[block.Piece] = matched[block.Piece] || slices.ContainsFunc(memberNames(line), isField)
			if half := loneSurrogate(line); half != nil {
				a.reject(fmt.Errorf("%s is half of a surrogate pair, and so no character", half))
			} else if err := parse(line); err != nil {
				a.reject(fmt.Errorf("not the JSON that the job reads: %w", err))
			} else if !yield(*record) {
				return
			}
		}
	}
	for i, piece := range a.input.Pieces {
		if !matched[i] && piece.Start == 0 {
			a.must(requireField[T](a, piece, isField))
		}
	}
}

// requireField fails if the piece's file has members, but none that is a field. It looks beyond the piece,
// so that the outcome does not depend on how the file was split.
func requireField[T any](a *attempt, piece format.Piece, isField func(member string) bool) error {
	file := a.input.WholeFile(piece)
	defer file.Close()
	var example []string
	block, err := file.Next()
	for ; err == nil; block, err = file.Next() {
		for block.Next() {
			a.input.At(block.Offset()) // keeps the task from timing out
			names := memberNames(block.Bytes())
			if slices.ContainsFunc(names, isField) {
				return nil
			} else if example == nil {
				example = names
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	} else if example == nil {
		return nil
	}
	return spec.Failf(spec.CauseData, "%s has no member that matches a field of %v: its first object has %.60q. "+
		"Name the members in json tags", piece.Path, reflect.TypeFor[T](), example[:min(len(example), 30)])
}

// memberNames returns the names of an object's members, and nil for any other JSON.
func memberNames(line []byte) (names []string) {
	if jsonl.IsObject(line) {
		for _, member := range jsonl.Fields(nil, line, new(row.Batch)) {
			names = append(names, string(member.Name))
		}
	}
	return names
}

// escapes matches a whole surrogate pair, half of one (as the group), or the start of any other escape.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// loneSurrogate returns the first escape that json.Unmarshal would turn into U+FFFD, or nil.
// Python writes such escapes for the bytes that it could not decode.
func loneSurrogate(line []byte) []byte {
	if !bytes.Contains(line, []byte(`\ud`)) && !bytes.Contains(line, []byte(`\uD`)) {
		return nil
	}
	for _, match := range escapes.FindAllSubmatch(line, -1) {
		if match[1] != nil {
			return match[1]
		}
	}
	return nil
}

// readValues reads JSON Lines for [JSONLines].
func readValues[T any](a *attempt, yield func(T) bool) {
	var record T
	readObjects(a, &record, func(line []byte) error { return codec.UnmarshalJSON(line, &record) }, codec.IsJSONField[T], yield)
}

// readMembers reads JSON Lines for [CSV]. It matches members to fields as CSV's columns are matched, whatever their case,
// which neither json.Unmarshal nor a format.Selection does.
func readMembers[T any](a *attempt, yield func(T) bool) {
	var record T
	cells := cellsOf(a, &record)
	var fields []string // with Address as well as Address.City
	for _, cell := range cells {
		outer, _, _ := strings.Cut(cell.Name, ".")
		fields = append(fields, cell.Name, outer)
	}
	isField := func(member string) bool { return fields == nil || row.Find(fields, member) != nil }
	var header []string
	var columns [][]int
	readObjects(a, &record, func(line []byte) error {
		if !jsonl.IsObject(line) {
			return fmt.Errorf("%.40q is not an object", line)
		}
		texts := map[string]string{}
		flatten(texts, "", line, maxNesting)
		if names := slices.Sorted(maps.Keys(texts)); columns == nil || !slices.Equal(names, header) {
			header, columns = names, columns[:0]
			for _, cell := range cells {
				columns = append(columns, row.Find(header, cell.Name))
			}
		}
		for i, cell := range cells {
			if err := parseMember(cell, columns[i], header, texts); err != nil {
				return fmt.Errorf("member %s: %w", cell.Name, err)
			}
		}
		return nil
	}, isField, yield)
}

func parseMember(cell codec.Cell, found []int, header []string, texts map[string]string) error {
	switch len(found) {
	case 0:
		return cell.Parse("")
	case 1:
		return cell.Parse(texts[header[found[0]]])
	}
	return fmt.Errorf("it could be %q or %q", header[found[0]], header[found[1]])
}

// maxNesting bounds how often flatten parses the same bytes.
const maxNesting = 16

// flatten adds the text of each of an object's members. Those of an inner object are added too, as in Address.City.
func flatten(texts map[string]string, prefix string, object []byte, depth int) {
	members := map[string]row.Value{}
	for _, member := range jsonl.Fields(nil, object, new(row.Batch)) {
		members[prefix+string(member.Name)] = member.Value
	}
	// In order, so that "a.b" always overrides the b within "a".
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := members[name]
		if texts[name] = string(value.Bytes); value.Kind == row.Nested && jsonl.IsObject(value.Bytes) && depth > 0 {
			flatten(texts, name+".", value.Bytes, depth-1)
		}
	}
}
