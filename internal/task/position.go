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
	offset  int64
	written int64 // records
	length  int64 // of the path
	path    [positionBytes - 24]byte
}

const positionBytes = 4096

// mapPosition maps the first page of a file, or a page of the process's own if the descriptor is -1.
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

// enter moves to an offset in a file.
func (p *position) enter(path string, offset int64) {
	p.length, p.offset = int64(copy(p.path[:], path)), offset
}

func (p *position) current() int64 { return atomic.LoadInt64(&p.offset) }

// place returns the file and the offset. The file is "" if none has been entered.
func (p *position) place() (string, int64) {
	length := atomic.LoadInt64(&p.length)
	if length <= 0 || length > int64(len(p.path)) {
		return "", 0
	}
	return string(p.path[:length]), p.current()
}

// pulse changes when a record is read or written.
func (p *position) pulse() uint64 { return uint64(p.current() + atomic.LoadInt64(&p.written)) }
