package describe

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// checkText refuses parameters and environment variables that are not UTF-8. A job's description is JSON, whose encoder would silently
// replace such bytes. The errors never quote a value, which may be a secret.
func checkText(d *Draft) error {
	const advice = "has bytes that are not UTF-8: write it in UTF-8 and give the input's --encoding, or ship the bytes with --file"
	for _, entry := range d.Job.Env {
		if name, _, _ := strings.Cut(entry, "="); !utf8.ValidString(entry) {
			return refuse("the variable %q %s", name, advice)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Job.Params)) {
		if !utf8.ValidString(name) || !utf8.ValidString(d.Job.Params[name]) {
			return refuse("the parameter %q %s", name, advice)
		}
	}
	return nil
}
