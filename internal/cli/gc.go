package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneGC keeps a node's garbage to an eighth of its heap, which must fit the allowance beside --memory also with
// a full queue. A small heap would be collected all the time at that pace, so it may grow to a fixed size.
func tuneGC() {
	const (
		minHeap = 16 << 20
		// Go's own least heap is 4 MiB for each 100 percent.
		maxPercent = 100 * minHeap / (4 << 20)
	)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(12, min(maxPercent, 100*minHeap/int(live[0].Value.Uint64()+1)-100)))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneGC() }, struct{}{}) // after the next collection
}
