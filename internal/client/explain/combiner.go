package explain

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/task"
)

// findCombinerFault returns a small example of a combiner that changes keys or is not associative, or "".
// It tries few values of each key before it tries many.
func (e engine) findCombinerFault(ctx context.Context, code *task.Step, records []record) (string, error) {
	given := map[string]bool{}
	for _, r := range records {
		given[string(r.key)] = true
	}
	for _, limit := range []int{3, 8, math.MaxInt} {
		few := firstValues(records, limit)
		once, err := e.combineEach(ctx, code, [][]record{few})
		if err != nil {
			return "", err
		}
		for _, r := range once {
			if !given[string(r.key)] {
				return fmt.Sprintf("The combiner changes keys: it wrote %s, and was given no such key.\n", showRecord(code, r)), nil
			}
		}
		halves, err := e.combineEach(ctx, code, firstValuesApart(few))
		if err != nil {
			return "", err
		}
		twice, err := e.combineEach(ctx, code, [][]record{halves})
		if err != nil {
			return "", err
		}
		for i, r := range once {
			if i == len(twice) || !nearlySameRecord(code, r, twice[i]) {
				show := func(records []record) string {
					return strings.Join(recordList("", code, withKey(records, r.key)).abridge(textWidth), " ")
				}
				return fmt.Sprintf("The combiner is not associative:\n  given             %s\n  in one pass       %s\n"+
					"  in two spills     %s\n  and those again   %s\n", show(few), show(once), show(halves), show(twice)), nil
			}
		}
	}
	return "", nil
}

func firstValues(records []record, limit int) []record {
	seen := map[string]int{}
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool {
		seen[string(r.key)]++
		return seen[string(r.key)] > limit
	})
}

func withKey(records []record, key []byte) []record {
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return !bytes.Equal(r.key, key) })
}
