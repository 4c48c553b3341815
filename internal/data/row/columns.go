package row

import "strings"

// Find returns the positions of a name among a header's names. If it is not there, it returns those of the names that
// differ from it only in case, spaces, hyphens and underscores. More than one position means that the name is ambiguous.
func Find(names []string, name string) []int {
	var exact, alike []int
	for i, candidate := range names {
		if candidate == name {
			exact = append(exact, i)
		} else if strings.EqualFold(bare(candidate), bare(name)) {
			alike = append(alike, i)
		}
	}
	if exact != nil {
		return exact
	}
	return alike
}

var bare = strings.NewReplacer(" ", "", "_", "", "-", "").Replace
