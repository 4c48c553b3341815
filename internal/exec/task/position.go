package task

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// position is where an attempt stands. It lies in a page of memory that a worker shares with its node, so a program
// can keep it up for each record by a plain store, and the node can still read it after the worker has died.
// Other goroutines only ever take what they read of it as a hint. The layout is part of the worker protocol.
type position struct {
	offset  int64 // of the latest block
	record  int64 // the offset of the record in hand, or noRecord, or reading
	written int64 // records

	// The program has been given the records from first up to end, counted from the start of that share of the plan.
	mapIndex, first, end int64

	keyLength int64 // -1 if no key is in hand
	length    int64 // of the path
	key       [keyBytes]byte
	path      [positionBytes - keyBytes - 64]byte
}

const (
	positionBytes = 8192
	keyBytes      = 1024

	// noRecord says that the program has not named a record since its latest block, or is past its last one.
	noRecord = -1
	// reading says that the program waits for its next block.
	reading = -2
)

// mapPosition maps the start of a file, or memory of the process's own if the descriptor is -1.
func mapPosition(descriptor int) (*position, error) {
	flags := syscall.MAP_SHARED
	if descriptor < 0 {
		flags = syscall.MAP_PRIVATE | syscall.MAP_ANON
	}
	page, err := syscall.Mmap(descriptor, 0, positionBytes, syscall.PROT_READ|syscall.PROT_WRITE, flags)
	if err != nil {
		return nil, fmt.Errorf("mapping a page of memory: %w", err)
	}
	return (*position)(unsafe.Pointer(&page[0])), nil
}

// sharePosition makes a position, and the file through which another process can map it.
func sharePosition() (*position, *os.File, error) {
	file, err := namelessFile()
	if err != nil {
		return nil, nil, err
	}
	var shared *position
	if _, err = file.Write(make([]byte, positionBytes)); err == nil {
		shared, err = mapPosition(int(file.Fd()))
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return shared, file, nil
}

func (p *position) unmap() {
	_ = syscall.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(p)), positionBytes)) // fails only for a wrong address
}

// enter moves to a block at an offset in a file. With no path, nothing is to blame for a failure from here on.
func (p *position) enter(path string, offset int64) {
	p.length, p.offset, p.record, p.keyLength = int64(copy(p.path[:], path)), offset, noRecord, -1
}

func (p *position) current() int64 {
	if record := atomic.LoadInt64(&p.record); record >= 0 {
		return record
	}
	return atomic.LoadInt64(&p.offset)
}

// location returns what a failure at this moment would be blamed on.
func (p *position) location() location {
	record := atomic.LoadInt64(&p.record)
	s := location{
		Exact: record >= 0, Reading: record == reading,
		MapIndex: int(atomic.LoadInt64(&p.mapIndex)), First: atomic.LoadInt64(&p.first), End: atomic.LoadInt64(&p.end),
	}
	s.File, s.Offset = p.fileOffset()
	if length := atomic.LoadInt64(&p.keyLength); length >= 0 && length <= keyBytes {
		s.Key = append([]byte{}, p.key[:length]...)
	}
	return s
}

// fileOffset returns the file and the offset. The file is "" if none has been entered.
func (p *position) fileOffset() (string, int64) {
	length := atomic.LoadInt64(&p.length)
	if length <= 0 || length > int64(len(p.path)) {
		return "", 0
	}
	return string(p.path[:length]), p.current()
}

// activity changes when a record is read or written.
func (p *position) activity() uint64 { return uint64(p.current() + atomic.LoadInt64(&p.written)) }
