package spec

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

// SlotsFor returns the slots of Grant.
func (r Resources) SlotsFor(need int64) int {
	if need == 0 {
		return 1
	}
	slots, _ := r.Grant(need)
	return slots
}

// HasRoomFor reports whether the node can give an attempt the memory that it needs.
func (r Resources) HasRoomFor(need int64) bool { return need <= r.Memory+MinBuffers }
