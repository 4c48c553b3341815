package describe

import (
	"cmp"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// fillDelimiters passes record delimiters from step to step. A step that reads an earlier step's text splits it at the delimiter that the
// earlier step wrote. The jobs that output their input records unchanged write the input's delimiter, and a join that of its left input.
func fillDelimiters(d *Draft) error {
	earlier := map[string]*spec.Step{}
	for i := range d.Job.Steps {
		step := &d.Job.Steps[i]
		var delimiters []string
		for j := range step.Inputs {
			read := &step.Inputs[j].Format
			if from := earlier[step.Inputs[j].From]; from != nil && isText(from.Write.Kind) && isText(read.Kind) && read.Encoding == "" {
				read.Delimiter, read.Verbatim = cmp.Or(read.Delimiter, delimiterOf(from)), true
			}
			if step.Program.Builtin != "join" || step.Inputs[j].Name != "with" {
				delimiters = append(delimiters, cmp.Or(read.Delimiter, "\n"))
			}
		}
		if job := step.Program.Builtin; slices.Contains([]string{"sort", "grep", "distinct", "copy", "join"}, job) && isText(step.Write.Kind) {
			switch delimiters = slices.Compact(delimiters); {
			case len(delimiters) > 1:
				return refuse("step %s: %s ends its records as its inputs do, but one has %q and another %q: give them one delimiter",
					step.Name, job, delimiters[0], delimiters[1])
			case len(delimiters) == 1 && delimiters[0] != "\n":
				step.Write.Delimiter = delimiters[0]
			}
		}
		if step.Name != "" {
			earlier[step.Name] = step
		}
	}
	return nil
}

// delimiterOf returns the delimiter that a step writes. It is "" for a streaming step, whose commands may write LF or CRLF.
func delimiterOf(step *spec.Step) string {
	if step.Program.Builtin == "stream" {
		return ""
	}
	return cmp.Or(step.Write.Delimiter, "\n")
}

func isText(kind string) bool { return kind == "" || kind == spec.Text || kind == spec.BySuffix }
