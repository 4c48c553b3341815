package task

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/shuffled/shuffled/internal/spec"
)

// Position is where an attempt stands. It lies in a page of memory that a worker shares with its node, so a program
// can keep it up for each record by a plain store, and the node can still read it after the worker has died.
// Other goroutines only ever take what they read of it as a hint. The layout is part of the worker protocol.
type Position struct {
	offset  int64 // of the latest block
	record  int64 // the offset of the record in hand, or noRecord, or reading
	written int64 // records

	// The program has been given the records from first up to end, counted from the start of that share of the plan.
	mapIndex, first, end int64

	keyLength int64 // -1 if no key is in hand
	length    int64 // of the path
	key       [keyBytes]byte
	path      [PositionBytes - keyBytes - 64]byte
}

const (
	PositionBytes = 8192
	keyBytes      = 1024

	// noRecord says that the program has not named a record since its latest block, or is past its last one.
	noRecord = -1
	// reading says that the program waits for its next block.
	reading = -2
)

// MapPosition maps the start of a file, or memory of the process's own if the descriptor is -1.
func MapPosition(descriptor int) (*Position, error) {
	flags := syscall.MAP_SHARED
	if descriptor < 0 {
		flags = syscall.MAP_PRIVATE | syscall.MAP_ANON
	}
	page, err := syscall.Mmap(descriptor, 0, PositionBytes, syscall.PROT_READ|syscall.PROT_WRITE, flags)
	if err != nil {
		return nil, fmt.Errorf("mapping a page of memory: %w", err)
	}
	return (*Position)(unsafe.Pointer(&page[0])), nil
}

func (p *Position) Unmap() {
	_ = syscall.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(p)), PositionBytes)) // fails only for a wrong address
}

// Enter moves to a block at an offset in a file. With no path, nothing is to blame for a failure from here on.
func (p *Position) Enter(path string, offset int64) {
	p.length, p.offset, p.record, p.keyLength = int64(copy(p.path[:], path)), offset, noRecord, -1
}

func (p *Position) Current() int64 {
	if record := atomic.LoadInt64(&p.record); record >= 0 {
		return record
	}
	return atomic.LoadInt64(&p.offset)
}

// Location returns what a failure at this moment would be blamed on.
func (p *Position) Location() Location {
	record := atomic.LoadInt64(&p.record)
	s := Location{
		Exact: record >= 0, Reading: record == reading,
		MapIndex: int(atomic.LoadInt64(&p.mapIndex)), First: atomic.LoadInt64(&p.first), End: atomic.LoadInt64(&p.end),
	}
	s.File, s.Offset = p.FileOffset()
	if length := atomic.LoadInt64(&p.keyLength); length >= 0 && length <= keyBytes {
		s.Key = append([]byte{}, p.key[:length]...)
	}
	return s
}

// FileOffset returns the file and the offset. The file is "" if none has been entered.
func (p *Position) FileOffset() (string, int64) {
	length := atomic.LoadInt64(&p.length)
	if length <= 0 || length > int64(len(p.path)) {
		return "", 0
	}
	return string(p.path[:length]), p.Current()
}

// Activity changes when a record is read or written.
func (p *Position) Activity() uint64 { return uint64(p.Current() + atomic.LoadInt64(&p.written)) }

// Location is what a failure is blamed on, as the attempt's position has it.
type Location struct {
	File   string `json:"file,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// Exact says that the program had the record at Offset in hand, and Reading that it waited for the block after Offset.
	Exact   bool `json:"exact,omitempty"`
	Reading bool `json:"reading,omitempty"`
	// The program had been given the records from First up to End, counted from the start of that share of the plan.
	MapIndex int   `json:"share,omitempty"`
	First    int64 `json:"first,omitempty"`
	End      int64 `json:"end,omitempty"`
	// Key is nil unless a reducer had a key in hand.
	Key []byte `json:"key"`
}

// SetOffset gives a failure as much of its place as is known without reading the input.
func (s Location) SetOffset(failure *spec.Failure) {
	if s.File != "" && (s.Exact || s.Reading) {
		failure.File, failure.Offset = s.File, s.Offset
	}
}
