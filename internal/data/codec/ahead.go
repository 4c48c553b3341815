package codec

import "sync"

const (
	// ReadAheadAfter is how much of a file is unpacked before a goroutine takes that work over. A small file or a sample is
	// not worth the goroutine's buffers.
	ReadAheadAfter = 4 << 20

	aheadChunks, aheadChunkSize = 3, 512 << 10
	aheadMemory                 = aheadChunks * aheadChunkSize
)

// readAhead reads its source on a goroutine, so that a second core can unpack a file while the first parses it.
type readAhead struct {
	filled  chan chunk
	emptied chan []byte // closed to stop the goroutine
	running sync.WaitGroup
	current chunk
	read    int // how much of current
}

// A chunk is some bytes of the source, and the error that follows them.
type chunk struct {
	data []byte
	err  error
}

func startReadAhead(source func([]byte) (int, error)) *readAhead {
	r := &readAhead{filled: make(chan chunk, aheadChunks), emptied: make(chan []byte, aheadChunks)}
	for range aheadChunks {
		r.emptied <- make([]byte, 0, aheadChunkSize)
	}
	r.running.Go(func() {
		for buffer := range r.emptied {
			c := chunk{data: buffer[:0]}
			for len(c.data) < cap(c.data) && c.err == nil {
				n, err := source(c.data[len(c.data):cap(c.data)])
				c = chunk{c.data[:len(c.data)+n], err}
			}
			if r.filled <- c; c.err != nil {
				return
			}
		}
	})
	return r
}

func (r *readAhead) Read(into []byte) (int, error) {
	for r.read == len(r.current.data) {
		if r.current.err != nil {
			return 0, r.current.err
		}
		if r.current.data != nil {
			r.emptied <- r.current.data
		}
		r.current, r.read = <-r.filled, 0
	}
	n := copy(into, r.current.data[r.read:])
	r.read += n
	return n, nil
}

// stop returns once the goroutine has ended, which is after at most aheadChunks more chunks.
func (r *readAhead) stop() {
	close(r.emptied)
	r.running.Wait()
}
