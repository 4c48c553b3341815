package state

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// Sums is a step's counters. A winner may be discarded later, so each winner keeps its contribution, which can then be subtracted. A
// step has up to a million winners, so a contribution is packed as pairs of varints: a position in Sums, and the amount added there.
type Sums []Sum

type Sum struct {
	User  bool   `json:"user,omitempty"`
	Group string `json:"group,omitempty"`
	Name  string `json:"name"`
	Value int64  `json:"value"`
	// Overflowed says that Value has at some time overflowed, which fails the job.
	Overflowed bool `json:"overflowed,omitempty"`
}

func (s *Sum) add(n int64) {
	value, ok := spec.AddCounts(s.Value, n)
	s.Value, s.Overflowed = value, s.Overflowed || !ok
}

func (s *Sums) add(counters spec.Counters, user spec.UserCounters) (contribution []byte) {
	contribution = s.addGroup(contribution, Sum{}, counters)
	for _, group := range slices.Sorted(maps.Keys(user)) {
		contribution = s.addGroup(contribution, Sum{User: true, Group: group}, user[group])
	}
	return contribution
}

func (s *Sums) addGroup(contribution []byte, group Sum, counters spec.Counters) []byte {
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		at := slices.IndexFunc(*s, func(sum Sum) bool { return sum.Name == name && sum.Group == group.Group && sum.User == group.User })
		if at < 0 {
			at = len(*s)
			*s = append(*s, Sum{User: group.User, Group: group.Group, Name: name})
		}
		if n := counters[name]; n != 0 {
			(*s)[at].add(n)
			contribution = binary.AppendVarint(binary.AppendUvarint(contribution, uint64(at)), n)
		}
	}
	return contribution
}

func (s Sums) remove(contribution []byte) {
	for len(contribution) > 0 {
		at, width := binary.Uvarint(contribution)
		n, rest := binary.Varint(contribution[width:])
		s[at].add(-(n / 2)) // in halves, since the least int64 has no opposite
		s[at].add(-(n - n/2))
		contribution = contribution[width+rest:]
	}
}

// Value returns one of the engine's counters.
func (s Sums) Value(id string) int64 {
	for _, sum := range s {
		if !sum.User && sum.Name == id {
			return sum.Value
		}
	}
	return 0
}

func (s Sums) addTo(totals *spec.Totals) {
	for _, sum := range s {
		if sum.User {
			_ = totals.UserCounters.Add(spec.UserCounters{sum.Group: {sum.Name: sum.Value}}) // an overflow is reported by CounterOverflow
		} else {
			totals.Counters[sum.Name] += sum.Value
		}
	}
}

// UserCounters is the number of different counters that the job's own code has made.
func (j *Job) UserCounters() int {
	seen := map[[2]string]bool{}
	for _, step := range j.Progress {
		for _, sum := range step.Sums {
			if sum.User {
				seen[[2]string{sum.Group, sum.Name}] = true
			}
		}
	}
	return len(seen)
}

// CounterOverflow returns a failure if a user counter overflows, in one step or in the total over all steps.
func (j *Job) CounterOverflow() *spec.Failure {
	safe := math.MaxInt64 / int64(max(1, len(j.Progress))) // if every step's sum is within this, the total cannot overflow
	for _, step := range j.Progress {
		for _, sum := range step.Sums {
			if (sum.Overflowed || sum.Value > safe || sum.Value < -safe) && sum.User && j.total(sum).Overflowed {
				return spec.CounterOverflow(sum.Group, sum.Name)
			}
		}
	}
	return nil
}

// total adds up a user counter over all steps.
func (j *Job) total(counter Sum) (total Sum) {
	for _, step := range j.Progress {
		for _, sum := range step.Sums {
			if sum.User && sum.Group == counter.Group && sum.Name == counter.Name {
				total.add(sum.Value)
				total.Overflowed = total.Overflowed || sum.Overflowed
			}
		}
	}
	return total
}
