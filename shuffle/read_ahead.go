package shuffle

import (
	"sync"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

const (
	// windowSize is the most bytes of frames in a window, and maxWindows the most windows that a node holds.
	windowSize = 8 << 10
	maxWindows = 1024
)

// readAhead saves a node most of the reads of tiny segments. Reducers start in the order of their partitions, so the segments
// after a requested one are soon requested too. They are read with it, and kept as a window. It is safe for concurrent use.
type readAhead struct {
	mu      sync.Mutex
	windows map[outputID]window
}

type outputID struct {
	dir      string
	indexSum uint32
}

// A window holds the frames of some adjacent partitions of one map's output.
type window struct {
	first  int
	frames []byte
	starts []uint16 // of each frame, and then the end of the last
}

// frame returns the whole frame of a partition, or nil if that has not been read ahead.
func (r *readAhead) frame(output outputID, partition int) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.windows[output]
	if i := partition - w.first; i >= 0 && i+1 < len(w.starts) {
		return w.frames[w.starts[i]:w.starts[i+1]]
	}
	return nil
}

// fill reads a window that starts at a partition, if several segments fit it and the output has no later window. It ignores
// errors, which are met again when a segment is read by itself.
func (r *readAhead) fill(output outputID, partition int, file File, index *run.Index) {
	const header = 1 + run.EntrySize
	r.mu.Lock()
	isLate := partition <= r.windows[output].first
	r.mu.Unlock()
	var segments []run.Segment
	var size int64
	for !isLate && partition+len(segments) < index.Partitions {
		segment, err := index.Segment(partition + len(segments))
		if err != nil || size+header+segment.Length > windowSize {
			break
		}
		segments, size = append(segments, segment), size+header+segment.Length
	}
	if len(segments) < 3 {
		return
	}
	stored := make([]byte, size-header*int64(len(segments)))
	if run.ReadAt(file, stored, segments[0].Offset) != nil {
		return
	}
	w := window{first: partition, frames: make([]byte, 0, size), starts: make([]uint16, 1, len(segments)+1)}
	for _, segment := range segments {
		w.frames, stored = append(appendFound(w.frames, segment), stored[:segment.Length]...), stored[segment.Length:]
		w.starts = append(w.starts, uint16(len(w.frames)))
	}
	r.keep(output, w)
}

func (r *readAhead) keep(output outputID, w window) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.windows, output)
	for other := range r.windows { // in random order
		if len(r.windows) < maxWindows {
			break
		}
		delete(r.windows, other)
	}
	r.windows[output] = w
}
