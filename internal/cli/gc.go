package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector keeps a node's garbage to an eighth of its heap, which must fit the allowance beside --memory also with
// a full queue. A small heap would be collected all the time at that pace, so it may grow to a fixed size.
func paceCollector() {
	const (
		least = 16 << 20
		// Go's own least heap is 4 MiB for each 100 percent.
		slowest = 100 * least / (4 << 20)
	)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(12, min(slowest, 100*least/int(live[0].Value.Uint64()+1)-100)))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{}) // after the next collection
}
