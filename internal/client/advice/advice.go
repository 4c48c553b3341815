// Package advice reads a job's measurements and says what would make it faster. Start with advice.go; rules.go has a function for each kind
// of advice. It is pure, and safe for concurrent use. Its texts contain users' keys and file names, so escape them for display.
package advice

import (
	"cmp"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// Kind names what was found.
type Kind string

const (
	HotKey       Kind = "hot-key"
	Skew         Kind = "skew"
	MergePasses  Kind = "merge-passes"
	IdleCombiner Kind = "idle-combiner"
	Unsplit      Kind = "unsplit"
	SlowNode     Kind = "slow-node"
)

// Advice is one finding, and what to do about it.
type Advice struct {
	Kind Kind   `json:"kind"`
	Step string `json:"step"`
	Text string `json:"text"`
}

// step is a step's totals, and the summary of its successful attempts.
type step struct {
	spec.StepStatus
	spec.StepSummary
}

// editable reports whether the step runs the user's own code or commands. Users cannot act on advice to change a built-in job.
func (s step) editable() bool {
	return s.Builtin == "" || s.Builtin == "stream" || s.Builtin == "hadoop"
}

// rules lists the kinds of advice. Each find function returns "" if its advice does not apply.
var rules = []struct {
	kind Kind
	find func(step) string
}{
	{HotKey, hotKey}, {Skew, skew}, {MergePasses, mergePasses},
	{IdleCombiner, idleCombiner}, {Unsplit, unsplit}, {SlowNode, slowNode},
}

// For returns the advice for a job, step by step. The summary may lack attempts, such as those of a dead node.
func For(status spec.Status, attempts spec.Summary) []Advice {
	var all []Advice
	for i, stepStatus := range status.Steps {
		s := step{stepStatus, attempts.Steps[status.TaskStep(i)]}
		for _, rule := range rules {
			if text := rule.find(s); text != "" {
				all = append(all, Advice{rule.kind, s.Name, text})
			}
		}
	}
	return all
}

// median returns the lower of two middle values, so that with two tasks the larger is compared with the smaller.
func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}
