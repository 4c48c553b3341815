package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"strings"
	"syscall"
)

// Writer fills a file that appears, whole, when it is closed.
type Writer struct {
	path    string
	file    FileWriter
	publish func() error
	// restrict takes permissions from the unfinished file.
	restrict   func(fs.FileMode) error
	removeTemp func()
}

// UnfinishedPrefix starts the name of a file that a Writer has not closed yet.
const UnfinishedPrefix = "_copying."

// Create starts a file, and makes the folders above it. Close replaces any file at that path.
func (c *Client) Create(ctx context.Context, path string) (*Writer, error) {
	s, within, err := c.Locate(path)
	if err != nil {
		return nil, err
	}
	w := &Writer{path: path, publish: func() error { return nil }, removeTemp: func() {}, restrict: func(fs.FileMode) error { return nil }}
	target := within
	// S3 shows an object only once it is complete. In the other stores, the file is written under a temporary name and then renamed.
	if _, hasFolders := s.(FileSystem); hasFolders {
		target = Join(Dir(within), UnfinishedPrefix+NewID())
		w.publish = func() error { return s.Rename(ctx, target, within) }
		w.restrict = func(allowed fs.FileMode) error { return Restrict(ctx, s, target, allowed) }
		w.removeTemp = func() { _ = s.Remove(context.WithoutCancel(ctx), target) }
		if err := mkdirAll(ctx, s, Dir(within)); err != nil {
			return nil, PathError("create", path, err)
		}
	}
	if w.file, err = s.Create(ctx, target); err != nil {
		return nil, PathError("create", path, err)
	}
	return w, nil
}

func (w *Writer) Write(p []byte) (int, error) {
	if w.file == nil {
		return 0, fs.ErrClosed
	}
	n, err := w.file.Write(p)
	return n, PathError("write", w.path, err)
}

// Restrict takes from group and others the permissions that allowed does not give them. Call it before the first
// Write. In S3, whose objects have no permissions, it does nothing.
func (w *Writer) Restrict(allowed fs.FileMode) error {
	return PathError("chmod", w.path, w.restrict(allowed))
}

// SkipSync lets Close return before a file on this machine's file system is durable, and keeps a large one out of the page cache.
// It must come before the first write.
func (w *Writer) SkipSync() {
	if local, ok := w.file.(*diskWriter); ok {
		local.transient, local.uncached = true, true
	}
}

// Close makes the file durable and visible.
func (w *Writer) Close() error {
	if w.file == nil {
		return fs.ErrClosed
	}
	err := w.file.Finish()
	w.file = nil
	if err == nil {
		err = w.publish()
	}
	if err != nil {
		w.removeTemp()
	}
	return PathError("write", w.path, err)
}

// Discard drops what was written. After Close it does nothing.
func (w *Writer) Discard() {
	if w.file != nil {
		w.file.Discard()
		w.file = nil
		w.removeTemp()
	}
}

// Mkdir makes a folder and any that are missing above it. A folder that exists is no error.
func (c *Client) Mkdir(ctx context.Context, path string) error {
	s, within, err := c.Locate(path)
	if err != nil {
		return err
	}
	return PathError("mkdir", path, mkdirAll(ctx, s, within))
}

// Remove removes a file, a link, or a folder with all that it holds. It follows no link.
func (c *Client) Remove(ctx context.Context, path string) error {
	s, within, err := c.Locate(path)
	if err != nil {
		return err
	}
	if within == "/" {
		return PathError("remove", path, fs.ErrPermission)
	}
	if service, ok := s.(*hdfsStore); ok {
		return PathError("remove", path, service.removeAll(ctx, within))
	}
	return PathError("remove", path, RemoveAll(ctx, s, within))
}

// Rename moves a file or a folder, and fails with fs.ErrExist if something is at the target. Between two stores
// or two disks it fails with syscall.EXDEV: copy and remove instead.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	s, source, err := c.Locate(from)
	if err != nil {
		return err
	}
	other, target, err := c.Locate(to)
	if err != nil {
		return err
	}
	switch _, taken, err := c.Exists(ctx, to); {
	case err != nil:
		return err
	case taken:
		return PathError("rename", to, syscall.EEXIST)
	case s != other:
		return PathError("rename", from, syscall.EXDEV)
	case Inside(target, source):
		return PathError("rename", from, syscall.EINVAL)
	}
	return PathError("rename", from, s.Rename(ctx, source, target))
}

func mkdirAll(ctx context.Context, s Store, dir string) error {
	switch file, err := s.Stat(ctx, dir); {
	case err == nil && file.Dir:
		return nil
	case err == nil:
		return syscall.ENOTDIR
	case !IsMissing(err) || dir == "/":
		return err
	}
	if err := mkdirAll(ctx, s, Dir(dir)); err != nil {
		return err
	}
	if err := s.Mkdir(ctx, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// RemoveAll removes a file, or a folder with all that it holds, one entry at a time.
func RemoveAll(ctx context.Context, s Store, path string) error {
	if err := s.Remove(ctx, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	entries, err := s.List(ctx, path, "")
	if err != nil {
		return IgnoreMissing(err)
	}
	err = ForEach(entries, func(entry File) error { return IgnoreMissing(RemoveAll(ctx, s, Join(path, entry.Path))) })
	if err != nil {
		return err
	}
	return IgnoreMissing(s.Remove(ctx, path))
}

// NewID returns a random name that is safe in a path.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }
