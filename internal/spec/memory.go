package spec

import "fmt"

const (
	// WorkerOverhead is what a worker process needs besides its buffers: its code, stacks and heap.
	WorkerOverhead = 24 << 20
	// MinBuffers is the least buffer memory that makes another slot worthwhile. An attempt that has a node to itself may have
	// this much more than --memory. That and its worker's overhead then come out of the fixed allowance that a node has.
	MinBuffers = 16 << 20
)

// Grant returns how many of a node's slots an attempt takes to have the memory that it needs, and what it gets for its buffers.
// That is less than the need if the node is too small.
func (r Resources) Grant(need int64) (slots int, buffers int64) {
	for slots = 1; ; slots++ {
		buffers = max(MinBuffers, r.Memory/int64(max(r.Slots, 1))*int64(slots)-WorkerOverhead)
		if buffers >= need || slots >= r.Slots {
			return slots, max(buffers, min(need, r.Memory+MinBuffers))
		}
	}
}

// SlotsFor returns how many of the node's slots an attempt takes to have that much memory. A need of 0 takes one.
func (r Resources) SlotsFor(need int64) int {
	if need == 0 {
		return 1
	}
	slots, _ := r.Grant(need)
	return slots
}

// HasRoomFor reports whether the node can give an attempt the memory that it needs.
func (r Resources) HasRoomFor(need int64) bool { return need <= r.Memory+MinBuffers }

// A Shortage ends an attempt that needs more memory than it was given. The scheduler gives the next one more, if a node has it.
type Shortage struct {
	Need int64
	// Purpose says what the memory is for.
	Purpose string
}

func (s *Shortage) Error() string {
	const mib = 1 << 20
	return fmt.Sprintf("a task needs more memory than a node has, for %s: raise --memory to %v", s.Purpose, Size((s.Need+mib-1)/mib*mib))
}

// Unwrap returns the failure that ends the job if no node has the memory.
func (s *Shortage) Unwrap() error { return Failf(CauseRequest, "%s", s.Error()) }
