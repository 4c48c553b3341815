//go:build !amd64

package prefetch

// Each fetches size bytes, at least 1, at each offset. Those that lie beyond memory do no harm.
func Each(memory []byte, offsets []uint32, size int) { load(memory, offsets, size) }
