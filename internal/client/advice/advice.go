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

// step is a step's totals, and one successful attempt of each of its tasks, in task order.
type step struct {
	spec.StepStatus
	maps, reduces []spec.Attempt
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

// For returns the advice for a job, step by step. Attempts may be missing, such as those of a dead node.
func For(status spec.Status, attempts []spec.Attempt) []Advice {
	var all []Advice
	for i, stepStatus := range status.Steps {
		s := step{stepStatus, Successes(attempts, status.TaskStep(i), spec.KindMap), Successes(attempts, status.TaskStep(i), spec.KindReduce)}
		for _, rule := range rules {
			if text := rule.find(s); text != "" {
				all = append(all, Advice{rule.kind, s.Name, text})
			}
		}
	}
	return all
}

// Successes returns one successful attempt of each task of a step and a kind, in task order.
func Successes(attempts []spec.Attempt, step int, kind spec.Kind) []spec.Attempt {
	var found []spec.Attempt
	for _, a := range attempts {
		if a.State == spec.Succeeded && a.ID.Task.Step == step && a.ID.Task.Kind == kind {
			found = append(found, a)
		}
	}
	slices.SortStableFunc(found, func(a, b spec.Attempt) int { return cmp.Compare(a.ID.Task.Index, b.ID.Task.Index) })
	return slices.CompactFunc(found, func(a, b spec.Attempt) bool { return a.ID.Task == b.ID.Task })
}

// FrequentKey is a key with its estimated share, from 0 to 1, of all that some maps emitted.
type FrequentKey struct {
	spec.HotKey
	Share float64
}

// FrequentKeys adds up the maps' hot keys, and returns them with the most frequent first.
func FrequentKeys(mappers []spec.Attempt) []FrequentKey {
	var emitted int64
	sums := map[string]spec.HotKey{}
	for _, m := range mappers {
		emitted += m.Counters[spec.MapOutputRecords]
		for _, hot := range m.Profile.HotKeys {
			hot.Records += sums[hot.Key].Records
			sums[hot.Key] = hot
		}
	}
	var keys []FrequentKey
	for _, hot := range sums {
		keys = append(keys, FrequentKey{hot, min(1, float64(hot.Records)/float64(max(1, emitted)))})
	}
	slices.SortFunc(keys, func(a, b FrequentKey) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Key, b.Key))
	})
	return keys
}

// median returns the lower of two middle values, so that with two tasks the larger is compared with the smaller.
func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}
