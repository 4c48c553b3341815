package task

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/shuffled/shuffled/internal/spec"
)

// Position records the input record, or the reducer's key, that an attempt is working on, so that a failure can name it.
// It lies in memory that a worker shares with its node: the step's code updates it for each record with a plain store, and
// the node can still read it after the worker has died. Reads from other goroutines are not synchronized with those
// stores, and are only hints. The layout is part of the worker protocol.
type Position struct {
	offset  int64 // of the latest block
	record  int64 // the offset of the record in hand, or noRecord, or reading
	written int64 // records

	// The step's code has been given the records from first up to end, counted from the start of the plan's entry mapIndex.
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

// Enter moves the position to the block at an offset in a file. With an empty path, later failures name no record.
func (p *Position) Enter(path string, offset int64) {
	p.length, p.offset, p.record, p.keyLength = int64(copy(p.path[:], path)), offset, noRecord, -1
}

// Current returns the offset of the current record, or else of the latest block.
func (p *Position) Current() int64 {
	if record := atomic.LoadInt64(&p.record); record >= 0 {
		return record
	}
	return atomic.LoadInt64(&p.offset)
}

// Location returns a copy of the position, to which a failure at this moment would be attributed.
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

// Activity returns a number that changes when a record is read or written.
func (p *Position) Activity() uint64 { return uint64(p.Current() + atomic.LoadInt64(&p.written)) }

// Location is a copy of a Position: the record or key that was being worked on when an attempt failed.
type Location struct {
	File   string `json:"file,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// Exact says that the step's code was working on the record at Offset. Reading says that it was waiting for the block
	// after Offset.
	Exact   bool `json:"exact,omitempty"`
	Reading bool `json:"reading,omitempty"`
	// The step's code had been given the records from First up to End, counted from the start of the plan's entry MapIndex.
	MapIndex int   `json:"share,omitempty"`
	First    int64 `json:"first,omitempty"`
	End      int64 `json:"end,omitempty"`
	// Key is nil unless a reducer had a key in hand.
	Key []byte `json:"key"`
}

// SetOffset sets a failure's file and offset, if those are known without reading the input again.
func (s Location) SetOffset(failure *spec.Failure) {
	if s.File != "" && (s.Exact || s.Reading) {
		failure.File, failure.Offset = s.File, s.Offset
	}
}
