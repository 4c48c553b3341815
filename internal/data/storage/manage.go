package storage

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
	path   string
	file   fileWriter
	reveal func() error
	// restrict takes permissions from the unfinished file.
	restrict func(fs.FileMode) error
	remove   func()
}

// Create starts a file, and makes the folders above it. Close replaces any file at that path.
func (c *Client) Create(ctx context.Context, path string) (*Writer, error) {
	s, within, err := c.locate(path)
	if err != nil {
		return nil, err
	}
	w := &Writer{path: path, reveal: func() error { return nil }, remove: func() {}, restrict: func(fs.FileMode) error { return nil }}
	target := within
	// A store without folders shows an object only once it is whole.
	if _, hasFolders := s.(fileLayer); hasFolders {
		target = Join(Dir(within), "_copying."+newNonce())
		w.reveal = func() error { return s.rename(ctx, target, within) }
		w.restrict = func(allowed fs.FileMode) error { return restrict(ctx, s, target, allowed) }
		w.remove = func() { _ = s.remove(context.WithoutCancel(ctx), target) }
		if err := mkdirAll(ctx, s, Dir(within)); err != nil {
			return nil, pathError("create", path, err)
		}
	}
	if w.file, err = s.create(ctx, target); err != nil {
		return nil, pathError("create", path, err)
	}
	return w, nil
}

func (w *Writer) Write(p []byte) (int, error) {
	if w.file == nil {
		return 0, fs.ErrClosed
	}
	n, err := w.file.Write(p)
	return n, pathError("write", w.path, err)
}

// Restrict takes from group and others the permissions that allowed does not give them. Call it before the first
// Write. In S3, whose objects have no permissions, it does nothing.
func (w *Writer) Restrict(allowed fs.FileMode) error {
	return pathError("chmod", w.path, w.restrict(allowed|0o700))
}

// Close makes the file durable and visible.
func (w *Writer) Close() error {
	if w.file == nil {
		return fs.ErrClosed
	}
	err := w.file.finish()
	w.file = nil
	if err == nil {
		err = w.reveal()
	}
	if err != nil {
		w.remove()
	}
	return pathError("write", w.path, err)
}

// Discard drops what was written. After Close it does nothing.
func (w *Writer) Discard() {
	if w.file != nil {
		w.file.discard()
		w.file = nil
		w.remove()
	}
}

// Mkdir makes a folder and any that are missing above it. A folder that exists is no error.
func (c *Client) Mkdir(ctx context.Context, path string) error {
	s, within, err := c.locate(path)
	if err != nil {
		return err
	}
	return pathError("mkdir", path, mkdirAll(ctx, s, within))
}

// Remove removes a file, a link, or a folder with all that it holds. It follows no link.
func (c *Client) Remove(ctx context.Context, path string) error {
	s, within, err := c.locate(path)
	if err != nil {
		return err
	}
	if within == "/" {
		return pathError("remove", path, fs.ErrPermission)
	}
	if service, ok := s.(*nameService); ok {
		return pathError("remove", path, service.removeAll(ctx, within))
	}
	return pathError("remove", path, removeAll(ctx, s, within))
}

// Rename moves a file or a folder, and fails with fs.ErrExist if something is at the target. Between two stores
// or two disks it fails with syscall.EXDEV: copy and remove instead.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	s, source, err := c.locate(from)
	if err != nil {
		return err
	}
	other, target, err := c.locate(to)
	if err != nil {
		return err
	}
	switch _, taken, err := c.exists(ctx, to); {
	case err != nil:
		return err
	case taken:
		return pathError("rename", to, syscall.EEXIST)
	case s != other:
		return pathError("rename", from, syscall.EXDEV)
	case inside(target, source):
		return pathError("rename", from, syscall.EINVAL)
	}
	return pathError("rename", from, s.rename(ctx, source, target))
}

func mkdirAll(ctx context.Context, s store, dir string) error {
	switch file, err := s.stat(ctx, dir); {
	case err == nil && file.Dir:
		return nil
	case err == nil:
		return syscall.ENOTDIR
	case !missing(err) || dir == "/":
		return err
	}
	if err := mkdirAll(ctx, s, Dir(dir)); err != nil {
		return err
	}
	if err := s.mkdir(ctx, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func removeAll(ctx context.Context, s store, path string) error {
	if err := s.remove(ctx, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	entries, err := s.list(ctx, path, "")
	if err != nil {
		return unlessMissing(err)
	}
	err = each(entries, func(entry File) error { return unlessMissing(removeAll(ctx, s, Join(path, entry.Path))) })
	if err != nil {
		return err
	}
	return unlessMissing(s.remove(ctx, path))
}

// newNonce returns a name that nothing else has.
func newNonce() string { return strings.ToLower(rand.Text()[:12]) }
