package attempt

import (
	"runtime/debug"
	"runtime/metrics"
)

// workerHeap is what a worker's own bookkeeping may take from the Go heap, beside readers and codecs.
const workerHeap = 8 << 20

// ballast makes a small heap look larger to the garbage collector, so that it runs less often. It is never touched, so it
// takes no memory.
var ballast []byte

const ballastSize = 48 << 20

// garbageAllowance is the part of an attempt's memory that garbage may fill, so that the garbage collector runs less
// often.
func garbageAllowance(memory int64) int64 {
	if memory < 256<<20 {
		return 0
	}
	return 16 << 20
}

// tuneGC sets GOGC so that a worker's garbage stays below a few MiB, plus an eighth of its heap, plus spare. Long records
// then do not cost twice their size. Collecting so often is cheap only while there are few pointers to follow, so a job
// whose own code builds a large structure gets Go's default.
func tuneGC(spare int64) {
	if metric("/gc/scan/heap:bytes") > workerHeap {
		setGCPercent(100)
	} else {
		allowGarbage(spare)
	}
}

func allowGarbage(spare int64) {
	if ballast == nil {
		ballast = make([]byte, ballastSize)
	}
	setGCPercent(12 + int(100*spare/max(ballastSize, metric("/gc/heap/live:bytes"))))
}

func setGCPercent(percent int) {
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
	if heapBytes()+metric("/memory/classes/heap/free:bytes") > 3*workerHeap+garbageAllowance(memory) {
		debug.FreeOSMemory()
	}
}
