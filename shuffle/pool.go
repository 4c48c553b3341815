package shuffle

import (
	"cmp"
	"slices"
)

// A pool hands out stretches of its memory, the lowest that fits first, so that it touches no more pages than it must.
type pool struct {
	memory []byte
	free   []extent // in order, and never adjacent
}

type extent struct{ start, end int }

func newPool(memory []byte) pool { return pool{memory, []extent{{0, len(memory)}}} }

// take returns size bytes, which must be more than 0, or nil. They keep the capacity that tells where they lie.
func (p *pool) allocate(size int) []byte {
	for i, s := range p.free {
		if s.end-s.start < size {
			continue
		}
		if p.free[i].start += size; p.free[i].start == s.end {
			p.free = slices.Delete(p.free, i, i+1)
		}
		return p.memory[s.start : s.start+size]
	}
	return nil
}

// give takes back what take returned, or an end of it.
func (p *pool) release(taken []byte) {
	if len(taken) == 0 {
		return
	}
	start := cap(p.memory) - cap(taken)
	s := extent{start, start + len(taken)}
	from, _ := slices.BinarySearchFunc(p.free, start, func(s extent, start int) int { return cmp.Compare(s.start, start) })
	to := from
	if from > 0 && p.free[from-1].end == s.start {
		from--
		s.start = p.free[from].start
	}
	if to < len(p.free) && p.free[to].start == s.end {
		s.end = p.free[to].end
		to++
	}
	p.free = slices.Replace(p.free, from, to, s)
}
