// Package nearest finds the names that a user may have meant by a mistyped one. It is this one file.
package nearest

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Names returns up to three of the names, best first, or nil if none is near. Case is ignored.
// A name is near if it starts with what was typed, or is at most two edits from it. Text of under four characters,
// not counting a flag's dashes, is allowed fewer edits, since every short name would be near it.
func Names(typed string, names []string) []string {
	typed = strings.ToLower(typed)
	allowed := min(2, len([]rune(strings.TrimLeft(typed, "-")))/2)
	edits := func(name string) int {
		name = strings.ToLower(name)
		if name != typed && strings.HasPrefix(name, typed) {
			return 1
		}
		return levenshtein.ComputeDistance(typed, name)
	}
	var near []string
	for _, name := range names {
		if edits(name) <= allowed && !slices.Contains(near, name) {
			near = append(near, name)
		}
	}
	slices.SortStableFunc(near, func(a, b string) int { return edits(a) - edits(b) })
	return near[:min(3, len(near))]
}
