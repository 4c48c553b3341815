package state

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/shuffled/shuffled/internal/api"
)

// Sums is a step's counters. A winner may be unseated, so each keeps its share of them. A step has up to
// a million winners, so a share is packed: pairs of varints, a position in Sums and the amount added there.
type Sums []Sum

// Sum is one counter.
type Sum struct {
	User  bool   `json:"user,omitempty"`
	Group string `json:"group,omitempty"`
	Name  string `json:"name"`
	Value int64  `json:"value"`
}

func (s *Sums) add(counters api.Counters, user api.UserCounters) (share []byte) {
	share = s.addGroup(share, Sum{}, counters)
	for _, group := range slices.Sorted(maps.Keys(user)) {
		share = s.addGroup(share, Sum{User: true, Group: group}, user[group])
	}
	return share
}

func (s *Sums) addGroup(share []byte, group Sum, counters api.Counters) []byte {
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		at := slices.IndexFunc(*s, func(sum Sum) bool { return sum.Name == name && sum.Group == group.Group && sum.User == group.User })
		if at < 0 {
			at = len(*s)
			*s = append(*s, Sum{User: group.User, Group: group.Group, Name: name})
		}
		if n := counters[name]; n != 0 {
			(*s)[at].Value += n
			share = binary.AppendVarint(binary.AppendUvarint(share, uint64(at)), n)
		}
	}
	return share
}

func (s Sums) remove(share []byte) {
	for len(share) > 0 {
		at, width := binary.Uvarint(share)
		n, rest := binary.Varint(share[width:])
		s[at].Value -= n
		share = share[width+rest:]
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

func (s Sums) addTo(totals *api.Totals) {
	for _, sum := range s {
		if sum.User {
			totals.UserCounters.Add(api.UserCounters{sum.Group: {sum.Name: sum.Value}})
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
