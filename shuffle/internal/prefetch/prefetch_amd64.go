package prefetch

// Each starts to fetch size bytes, at least 1, at each offset. Those that lie beyond memory do no harm.
//
//go:noescape
func Each(memory []byte, offsets []uint32, size int)
