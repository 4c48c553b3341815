package command

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// VariableName turns every character of name that a shell would not take in a variable's into an underscore.
func VariableName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

// Variable returns a variable's value in an environment, where the last of a name counts.
func Variable(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// SearchPath returns the folders in which a command with that environment looks for programs.
func SearchPath(env []string) []string {
	return filepath.SplitList(cmp.Or(Variable(env, "PATH"), "/usr/local/bin:/usr/bin:/bin"))
}
