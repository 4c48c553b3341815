package attempt

import (
	"runtime/debug"
	"runtime/metrics"
)

// workerHeap is what a worker's own bookkeeping may take from the Go heap, beside readers and codecs.
const workerHeap = 8 << 20

// ballast is never touched, so it takes no memory. It spaces a worker's collections while the heap is small.
var ballast []byte

const ballastSize = 48 << 20

// garbageAllowance is the part of an attempt's memory that goes to making collections rarer.
func garbageAllowance(memory int64) int64 {
	if memory < 256<<20 {
		return 0
	}
	return 16 << 20
}

// tuneGC keeps a worker's garbage to a few MiB and an eighth of its heap, plus what is spare, so that long
// records do not cost twice their size. Collecting so often is cheap only while there are few pointers to follow:
// a job whose own code builds a large structure gets Go's usual pace.
func tuneGC(spare int64) {
	if ballast == nil {
		ballast = make([]byte, ballastSize)
	}
	percent := 12 + int(100*spare/max(ballastSize, metric("/gc/heap/live:bytes")))
	if metric("/gc/scan/heap:bytes") > workerHeap {
		percent = 100
	}
	if metric("/gc/gogc:percent") != int64(percent) {
		debug.SetGCPercent(percent)
	}
}

// heapBytes is the size of this process's objects and stacks. The engine's arena is not among them.
func heapBytes() int64 {
	return metric("/memory/classes/heap/objects:bytes") + metric("/memory/classes/heap/stacks:bytes") - int64(len(ballast))
}

func metric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// ReleaseHeap gives a large heap back to the system between attempts of that much memory. Otherwise what one attempt
// needed for a long record or a large plan would be added to the next one's buffers.
func ReleaseHeap(memory int64) {
	if heapBytes() > 3*workerHeap+garbageAllowance(memory) {
		debug.FreeOSMemory()
	}
}
