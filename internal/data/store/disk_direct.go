package store

import (
	"errors"
	"os"
	"slices"
	"syscall"
)

const (
	// directChunk is the size of a direct write. It is a multiple of any disk's block size.
	directChunk = 1 << 20
	// directChunks is how many chunks may be filled or waiting for the disk.
	directChunks = 4
)

// A directWriter appends to a file without the page cache, which saves the kernel from allocating, filling and freeing a
// page for every 4 KiB. A direct write waits for the disk, so a goroutine writes one chunk while the caller fills the next.
type directWriter struct {
	file       *os.File
	memory     []byte
	chunk      []byte // being filled
	full, free chan []byte
	// stopped is closed when the goroutine has ended, and err is then the error that ended it early.
	stopped chan struct{}
	err     error
}

// newDirectWriter takes over a file whose length is a multiple of directChunk.
func newDirectWriter(file *os.File) (*directWriter, error) {
	// A direct write needs memory that starts at a page boundary.
	memory, err := syscall.Mmap(-1, 0, directChunks*directChunk, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, err
	}
	preferHugePages(memory)
	w := &directWriter{
		file: file, memory: memory, stopped: make(chan struct{}),
		full: make(chan []byte, directChunks), free: make(chan []byte, directChunks),
	}
	for chunk := range slices.Chunk(memory, directChunk) {
		w.free <- chunk[:0]
	}
	w.chunk = <-w.free
	setDirect(file, true)
	go func() {
		defer close(w.stopped)
		for chunk := range w.full {
			if w.err = w.writeChunk(chunk); w.err != nil {
				return
			}
			w.free <- chunk[:0]
		}
	}()
	return w, nil
}

// writeChunk leaves to the page cache what the file system refuses to write directly, such as a last chunk that ends
// inside a block.
func (w *directWriter) writeChunk(chunk []byte) error {
	n, err := w.file.Write(chunk)
	if errors.Is(err, syscall.EINVAL) {
		setDirect(w.file, false)
		_, err = w.file.Write(chunk[n:])
	}
	return err
}

func (w *directWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), cap(w.chunk)-len(w.chunk))
		if w.chunk, rest = append(w.chunk, rest[:n]...), rest[n:]; len(w.chunk) < cap(w.chunk) {
			break
		}
		if err := w.nextChunk(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (w *directWriter) nextChunk() error {
	if w.chunk != nil {
		w.full <- w.chunk
	}
	select {
	case w.chunk = <-w.free:
		return nil
	case <-w.stopped:
		w.chunk = nil
		return w.err
	}
}

// Close writes what is left. It neither syncs nor closes the file.
func (w *directWriter) Close() error {
	w.full <- w.chunk
	close(w.full)
	<-w.stopped
	return errors.Join(w.err, syscall.Munmap(w.memory))
}
