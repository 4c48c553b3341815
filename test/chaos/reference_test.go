//go:build linux

package chaos

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// randomLines returns lines of two fields. Both repeat, so the order of a key's values shows in the output.
func randomLines(random *rand.Rand, lines int) string {
	var text strings.Builder
	for range lines {
		fmt.Fprintf(&text, "left%d\tright%d\n", random.IntN(500), random.IntN(200))
	}
	return text.String()
}

func partName(index int) string { return fmt.Sprintf("part-r-%05d", index) }

// randomMatches returns some of the lines, with their fields in either order.
func randomMatches(random *rand.Rand, input string) string {
	var text strings.Builder
	for line := range strings.Lines(input) {
		if fields := strings.Fields(line); random.IntN(4) > 0 {
			fmt.Fprintf(&text, "%s\t%s\n%[2]s\t%[1]s\n", fields[0], fields[1])
		}
	}
	return text.String()
}

// reference works out the job's output folder and counters with none of the product's code.
func (j *job) reference(input, with string) {
	parts := []string{input}
	for step, count := range j.reducers {
		lines := slices.Collect(strings.Lines(strings.Join(parts, "")))
		if j.tables && step == len(j.reducers)-1 {
			unique := slices.Compact(slices.Sorted(slices.Values(lines)))
			j.removed = len(lines) - len(unique)
			lines = slices.DeleteFunc(unique, func(line string) bool { return !strings.Contains(with, line) })
		}
		j.read, parts = append(j.read, len(lines)), swapAndSort(strings.Join(lines, ""), count)
	}
	j.want = map[string]string{"_SUCCESS": ""}
	for i, part := range parts {
		j.want[partName(i)] = part
	}
}

func swapAndSort(input string, reducers int) []string {
	var records [][]string
	for line := range strings.Lines(input) {
		records = append(records, strings.Fields(line))
	}
	slices.SortStableFunc(records, func(a, b []string) int { return strings.Compare(a[1], b[1]) })
	texts := make([]strings.Builder, reducers)
	for _, record := range records {
		hash := int32(1) // Hadoop's, for Text
		for _, b := range []byte(record[1]) {
			hash = 31*hash + int32(b)
		}
		fmt.Fprintf(&texts[int(hash&math.MaxInt32)%reducers], "%s\t%s\n", record[1], record[0])
	}
	parts := make([]string, reducers)
	for i := range texts {
		parts[i] = texts[i].String()
	}
	return parts
}
