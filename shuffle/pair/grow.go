package pair

import (
	"runtime/debug"
	"slices"
)

// Long is the size from which a buffer for a record is too large to be left to the garbage collector's own pace.
const Long = 4 << 20

// Grow is slices.Grow for a buffer that may have to hold a long record. A long buffer costs only the pages that are written to,
// and the one that it replaces goes back to the system at once, unless something else refers to it.
func Grow(buffer *[]byte, n int) {
	switch size := len(*buffer) + n; {
	case size <= cap(*buffer):
	case size <= Long:
		*buffer = slices.Grow(*buffer, n)
	case len(*buffer) == 0:
		*buffer = nil
		debug.FreeOSMemory() // Go clears memory that it has kept, which would touch every page.
		*buffer = make([]byte, 0, size+size/8)
	default:
		debug.FreeOSMemory()
		*buffer = append(make([]byte, 0, size), *buffer...)
		debug.FreeOSMemory()
	}
}
