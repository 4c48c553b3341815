package shuffle

import (
	"cmp"
	"slices"
)

// A pool is the reducer's memory for copied segments. It allocates first-fit from the lowest address, to touch few pages.
type pool struct {
	memory []byte
	free   []extent // sorted by address, with adjacent extents joined
}

type extent struct{ start, end int }

func newPool(memory []byte) pool { return pool{memory, []extent{{0, len(memory)}}} }

// allocate returns size bytes, or nil if no free extent is that large. The size must be positive. The slice's capacity
// reaches to the end of the pool's memory, which is how release finds its offset.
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

// release frees a slice that allocate returned, or a prefix or suffix of one.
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
