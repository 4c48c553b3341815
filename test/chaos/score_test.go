//go:build linux

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
)

// score counts the jobs that gave the right output. Only add is safe for concurrent use.
type score struct {
	mu              sync.Mutex
	hits, disrupted map[cell]int
	further, bySort map[string]int
	bySize          map[int]int

	overwriting, untouched int
}

type cell struct {
	kind  string
	phase phase
}

func newScore() *score {
	return &score{hits: map[cell]int{}, disrupted: map[cell]int{}, further: map[string]int{}, bySort: map[string]int{}, bySize: map[int]int{}}
}

func (s *score) add(o order, size int, result outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !result.hit {
		s.untouched++
		return
	}
	at := cell{o.kind.name, o.phase}
	s.hits[at]++
	s.bySize[size]++
	s.bySort[result.job.sort]++
	s.further[result.further]++
	if result.disrupted {
		s.disrupted[at]++
	}
	if result.job.old != nil {
		s.overwriting++
	}
}

func (s *score) counted() (jobs int) {
	for _, n := range s.hits {
		jobs += n
	}
	return jobs
}

func (s *score) missed(kinds []kind) (cells []cell) {
	for _, k := range kinds {
		for _, p := range phases {
			if s.hits[cell{k.name, p}] == 0 {
				cells = append(cells, cell{k.name, p})
			}
		}
	}
	return cells
}

func (s *score) table(usable []kind) string {
	var text strings.Builder
	fmt.Fprintln(&text, "Jobs hit, and in brackets those that then saw an election or ran a map or reducer again:")
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, p := range phases {
		fmt.Fprint(table, "\t", p)
	}
	fmt.Fprintln(table, "\tas a second fault")
	for _, k := range usable {
		fmt.Fprint(table, k.name)
		for _, p := range phases {
			fmt.Fprintf(table, "\t%d (%d)", s.hits[cell{k.name, p}], s.disrupted[cell{k.name, p}])
		}
		fmt.Fprintf(table, "\t%d\n", s.further[k.name])
	}
	_ = table.Flush()
	if len(usable) < len(kinds) {
		fmt.Fprintln(&text, "Partitions were skipped: network namespaces need root and iproute2.")
	}
	fmt.Fprintf(&text, "%d jobs were hit and gave the right output:", s.counted())
	for _, size := range sizes {
		fmt.Fprintf(&text, " %d on %d nodes,", s.bySize[size], size)
	}
	fmt.Fprintf(&text, " %d with --overwrite. %d more were missed by their fault, and do not count.", s.overwriting, s.untouched)
	for _, sort := range slices.Sorted(maps.Keys(s.bySort)) {
		fmt.Fprintf(&text, "\n%5d  %s", s.bySort[sort], sort)
	}
	return text.String()
}
