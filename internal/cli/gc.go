package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneGC sets the garbage collector's percentage from the size of the live heap, and does so again after each collection. A large heap may
// grow by an eighth, so that a node with a full queue of jobs stays within its allowance above --memory. A small heap may grow to minHeap,
// or it would be collected all the time.
func tuneGC() {
	const (
		minHeap = 16 << 20
		// Go's own minimum heap is 4 MiB for each 100 percent, so a higher percentage would exceed minHeap.
		maxPercent = 100 * minHeap / (4 << 20)
	)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(12, min(maxPercent, 100*minHeap/int(live[0].Value.Uint64()+1)-100)))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneGC() }, struct{}{}) // after the next collection
}
