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

// reference works out a job's output folder with none of the product's code.
func reference(input string, reducers []int) map[string]string {
	parts := []string{input}
	for _, count := range reducers {
		parts = swapAndSort(strings.Join(parts, ""), count)
	}
	files := map[string]string{"_SUCCESS": ""}
	for i, part := range parts {
		files[partName(i)] = part
	}
	return files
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
