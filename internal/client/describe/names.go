package describe

import (
	"path/filepath"
	"regexp"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

var namedInput = regexp.MustCompile(`^([\pL\pN_-]+)=.`)

// openGivenNames lets the user name the inputs of streaming steps, which declare no input names. It replaces each such step's unnamed open
// input by one open input for each NAME in -i NAME=PATH.
func (f *Flags) openGivenNames(steps []spec.Step) {
	isUnnamed := func(input spec.Input) bool { return IsOpen(input) && input.Name == "" }
	for _, step := range steps {
		if step.Program.Builtin != "stream" && slices.ContainsFunc(step.Inputs, isUnnamed) {
			return // Another kind of step reads the unnamed input too, and would miss the inputs that were given a name.
		}
	}
	names := f.undeclaredNames(OpenNames(steps))
	if len(names) == 0 {
		return
	}
	for i := range steps {
		var inputs []spec.Input
		for _, input := range steps[i].Inputs {
			if !isUnnamed(input) {
				inputs = append(inputs, input)
				continue
			}
			for _, input.Name = range names {
				inputs = append(inputs, input)
			}
		}
		steps[i].Inputs = inputs
	}
}

// undeclaredNames returns the names in -i NAME=PATH that the job does not declare. An input without a name adds "".
func (f *Flags) undeclaredNames(declared []string) []string {
	var names []string
	for _, text := range f.Inputs {
		if name, _ := cutName(text, declared); name != "" {
			continue
		}
		if name := nameOf(text); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// checkDelimiterNames refuses a mistyped NAME in --delimiter NAME=TEXT, which would otherwise become part of a
// delimiter for all inputs. The other format flags have no value that looks like that.
func (f *Flags) checkDelimiterNames(names []string) error {
	if slices.Equal(names, []string{""}) {
		return nil
	}
	for _, text := range f.delimiters {
		if match := namedInput.FindStringSubmatch(text); match != nil && !slices.Contains(names, match[1]) {
			return refuse(`--delimiter %s: no input is named %s; if the = is part of the delimiter, write it as \x3d`, text, match[1])
		}
	}
	return nil
}

// nameOf returns the NAME of NAME=PATH, or "" if the whole text is a path. Folders such as day=1 are common, so the text counts as a path
// or a glob if anything in the working folder starts with the same NAME=.
func nameOf(text string) string {
	match := namedInput.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	if alike, _ := filepath.Glob(match[1] + "=*"); len(alike) > 0 {
		return ""
	}
	return match[1]
}
