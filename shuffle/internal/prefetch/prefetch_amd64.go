package prefetch

// Each prefetches size bytes at each offset. Size must be at least 1. Offsets beyond memory do no harm.
//
//go:noescape
func Each(memory []byte, offsets []uint32, size int)
