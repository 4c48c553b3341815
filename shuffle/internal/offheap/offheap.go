// Package offheap owns memory that the garbage collector neither scans nor counts. Read offheap.go first. Its functions are
// safe for concurrent use.
package offheap

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Map reserves zeroed memory, of which a page costs nothing until it is touched.
func Map(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err == nil {
		advise(memory, false) // use small pages until PreferHuge is called, whatever the system's default
	}
	return memory, err
}

// Unmap returns what Map gave.
func Unmap(memory []byte) error { return unix.Munmap(memory) }

// Slice views memory, which must be aligned for T, as values of T, which must hold no pointers.
func Slice[T any](memory []byte) []T {
	var one T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/int(unsafe.Sizeof(one)))
}

// Bytes undoes Slice.
func Bytes[T any](values []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(one)))
}

const (
	hugePage = 2 << 20
	// smallPageBytes is how much of a buffer's start keeps small pages, so that a tiny job never pays for zeroing a huge
	// page.
	smallPageBytes = 256 << 10
)

// PreferHuge asks for huge pages in all but the start of a buffer. They save most page faults and TLB misses.
func PreferHuge(buffer []byte) {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))
	if skip := smallPageBytes + int(-(address+smallPageBytes)%hugePage); len(buffer) >= skip+hugePage {
		buffer = buffer[skip:]
		advise(buffer[:len(buffer)/hugePage*hugePage], true)
	}
}
