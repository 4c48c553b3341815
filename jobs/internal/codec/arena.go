package codec

import "strings"

// Blocks are small because keeping one string alive keeps its whole block alive.
const blockSize = 8 << 10

// Arena makes lasting copies of borrowed bytes, at one allocation per block. It never reuses a block.
type Arena struct {
	text  strings.Builder
	bytes []byte
}

// String returns a copy of data.
func (a *Arena) String(data []byte) string {
	if len(data) > a.text.Cap()-a.text.Len() {
		if len(data) > blockSize/4 {
			return string(data)
		}
		a.text.Reset()
		a.text.Grow(blockSize)
	}
	start := a.text.Len()
	a.text.Write(data)
	return a.text.String()[start:]
}

// Bytes returns a copy of data that has no spare capacity, so that appending to it cannot overwrite another copy. Empty data
// always gives nil, so that a job never sees nil in one run and an empty slice in another.
func (a *Arena) Bytes(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	if len(data) > len(a.bytes) {
		if len(data) > blockSize/4 {
			return append([]byte(nil), data...)
		}
		a.bytes = make([]byte, blockSize)
	}
	n := copy(a.bytes, data)
	kept := a.bytes[:n:n]
	a.bytes = a.bytes[n:]
	return kept
}
