package command

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// VariableName replaces each character that may not be in the name of a shell variable with an underscore.
func VariableName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

// Variable returns a variable's value in an environment. If it is set several times, the last counts.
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
