package shuffle

import (
	"io"
	"io/fs"
	"os"
	"syscall"
)

// FS is all that the engine asks of a file system. It must be safe for concurrent use.
type FS interface {
	// Create makes an empty file to write.
	Create(path string) (io.WriteCloser, error)
	Open(path string) (File, error)
	Rename(from, to string) error
	Remove(path string) error
}

// File is a file that is open for reading.
type File interface {
	io.ReaderAt
	io.Closer
	Stat() (fs.FileInfo, error)
}

type osFS struct{}

func (osFS) Create(path string) (io.WriteCloser, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// Open passes O_NONBLOCK. That has no effect on a regular file, but saves package os four system calls to set and clear it.
func (osFS) Open(path string) (File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (osFS) Rename(from, to string) error { return os.Rename(from, to) }
func (osFS) Remove(path string) error     { return os.Remove(path) }
