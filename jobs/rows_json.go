package jobs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/jobs/internal/codec"
)

// readObjects yields *record after each line that parse accepts.
func readObjects[T any](a *attempt, record *T, parse func(line []byte) error, yield func(T) bool) {
	for block := range a.blocks {
		for block.Next() {
			line := bytes.TrimSpace(block.Bytes())
			if len(line) == 0 {
				continue
			}
			a.at(block.Offset())
			if !utf8.Valid(line) {
				a.reject(jsonl.ErrNotUTF8)
			} else if half := loneSurrogate(line); half != nil {
				a.reject(fmt.Errorf("%s is half of a surrogate pair, and so no character", half))
			} else if err := parse(line); err != nil {
				a.reject(fmt.Errorf("not the JSON that the job reads: %w", err))
			} else if !yield(*record) {
				return
			}
		}
	}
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
	var record, zero T
	readObjects(a, &record, func(line []byte) error {
		record = zero
		return json.Unmarshal(line, &record)
	}, yield)
}

// readMembers reads JSON Lines for [CSV]. json.Unmarshal would match other names, and leave a field zero without a word.
func readMembers[T any](a *attempt, yield func(T) bool) {
	var record T
	cells := cellsOf(a, &record)
	var header []string
	var columns [][]int
	readObjects(a, &record, func(line []byte) error {
		texts := map[string]string{}
		if err := flatten(texts, "", line, maxNesting); err != nil {
			return err
		}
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
	}, yield)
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
func flatten(texts map[string]string, prefix string, object []byte, depth int) error {
	if object[0] != '{' {
		return fmt.Errorf("%.40q is not an object", object)
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return err
	}
	// In order, so that "a.b" always beats the b within "a".
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		var err error
		switch value := members[name]; {
		case value[0] == '"' || value[0] == 'n': // or null
			err = json.Unmarshal(value, &text)
		case value[0] == '{' && depth > 0:
			text, err = string(value), flatten(texts, prefix+name+".", value, depth-1)
		default:
			text = string(value)
		}
		if err != nil {
			return err
		}
		texts[prefix+name] = text
	}
	return nil
}
