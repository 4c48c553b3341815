package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// tree is the part of os.Root that a diskStore needs. It is a shareTree for a node's shares, and an osTree for plain paths.
type tree interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Stat(name string) (fs.FileInfo, error)
	Mkdir(name string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(name string) error
	Chmod(name string, perm fs.FileMode) error
	Chtimes(name string, accessed, modified time.Time) error
}

type osTree struct{}

func (osTree) Stat(name string) (fs.FileInfo, error)     { return os.Stat(name) }
func (osTree) Mkdir(name string, perm fs.FileMode) error { return os.Mkdir(name, perm) }
func (osTree) Remove(name string) error                  { return os.Remove(name) }
func (osTree) Rename(from, to string) error              { return os.Rename(from, to) }
func (osTree) Chmod(name string, perm fs.FileMode) error { return os.Chmod(name, perm) }

func (osTree) Chtimes(name string, accessed, modified time.Time) error {
	return os.Chtimes(name, accessed, modified)
}

func (osTree) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

// diskStore is this machine's file system, or the shared folders in it.
type diskStore struct {
	tree tree
	// transient skips all syncs, for files that need not survive a power cut.
	transient bool
	// umask takes permissions from new files and folders, on top of the process's own.
	umask fs.FileMode
}

func describe(info fs.FileInfo) File {
	file := File{Modified: info.ModTime(), Perm: info.Mode().Perm(), Dir: info.IsDir(), Special: !info.IsDir() && !info.Mode().IsRegular()}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !file.Dir {
		file.Size, file.Version = info.Size(), versionAt(info.Size(), info.ModTime())
		if ok {
			file.Changed, file.Serial = changeTime(stat), stat.Ino
		}
	} else if ok && stat.Ino != 0 {
		file.Inode = fmt.Sprintf("%x.%x", stat.Dev, stat.Ino)
	}
	return file
}

// versionAt makes a file's version from its size and modification time. It leaves out the inode, which differs between machines on
// some shared file systems, and the ctime, which a rename or a chmod changes.
func versionAt(size int64, modified time.Time) string {
	text := strconv.AppendInt(make([]byte, 0, 32), size, 36)
	return string(strconv.AppendInt(append(text, '.'), modified.UnixNano(), 36))
}

func (d *diskStore) Stat(ctx context.Context, path string) (File, error) {
	if err := ctx.Err(); err != nil {
		return File{}, err
	}
	info, err := d.tree.Stat(path)
	if err != nil {
		return File{}, err
	}
	return describe(info), nil
}

func (d *diskStore) List(ctx context.Context, dir, prefix string) ([]File, error) {
	list := newListing(ctx, dir)
	return list.result(d.scan(ctx, dir, prefix, list.add))
}

// listBatch is how many entries of a folder are read at a time.
const listBatch = 1000

// scan calls visit with each of the entries that List returns.
func (d *diskStore) scan(ctx context.Context, dir, prefix string, visit func(File)) error {
	f, err := d.openFile(ctx, dir, os.O_RDONLY|syscall.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		entries, err := f.ReadDir(listBatch)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), prefix) {
				continue
			}
			link := entry.Type() == fs.ModeSymlink
			file, err := d.Stat(ctx, Join(dir, entry.Name()))
			switch {
			case err != nil && link && ctx.Err() == nil:
				file.Special = true
			case IsMissing(err):
				continue
			case err != nil:
				return err
			}
			file.Path, file.Link = entry.Name(), link
			visit(file)
		}
	}
}

// openFile opens with O_NONBLOCK, so that it cannot hang on a named pipe that has taken a file's place. That also saves the four
// system calls with which package os would set and clear the flag.
func (d *diskStore) openFile(ctx context.Context, path string, flag int) (*os.File, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := d.tree.OpenFile(path, flag|syscall.O_NONBLOCK, 0o666&^d.umask)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		// Samba or an NFS server holds a lease on the file. A blocking open waits for the lease to be returned, and the kernel limits
		// that wait.
		return d.tree.OpenFile(path, flag, 0o666&^d.umask)
	}
	return file, err
}

func (d *diskStore) Open(ctx context.Context, file File, offset, _ int64) (io.ReadCloser, error) {
	f, err := d.openFile(ctx, file.Path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return &diskReader{f, file, offset}, nil
}

// diskReader checks the file's version after each read. A write updates the modification time before it changes a byte, so bytes that
// pass the check belong to the expected version.
type diskReader struct {
	file   *os.File
	want   File
	offset int64
}

func (r *diskReader) Read(p []byte) (int, error) {
	p = p[:min(int64(len(p)), max(0, r.want.Size-r.offset))]
	if len(p) == 0 && r.want.Size > 0 && r.offset >= r.want.Size {
		return 0, io.EOF
	}
	n, readErr := r.file.ReadAt(p, r.offset)
	info, err := r.file.Stat()
	switch {
	case err != nil:
		return 0, err
	case versionAt(info.Size(), info.ModTime()) != r.want.Version, errors.Is(readErr, io.EOF):
		return 0, ErrChanged
	case r.want.Size == 0:
		return 0, io.EOF
	}
	r.offset += int64(n)
	return n, readErr
}

func (r *diskReader) Close() error { return r.file.Close() }

func (d *diskStore) Create(ctx context.Context, path string) (FileWriter, error) {
	f, err := d.openFile(ctx, path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	w := &diskWriter{file: f, transient: d.transient}
	w.syncs.SetLimit(1)
	return w, nil
}

func (d *diskStore) Put(ctx context.Context, path string, content []byte) error {
	f, err := d.openFile(ctx, path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}

// ParallelSyncs returns how many files of a local disk are worth syncing at once. Those that wait together share one flush of the
// drive's cache. It is at most an eighth of the process's limit of open files.
var ParallelSyncs = sync.OnceValue(func() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // If this fails, the usual limit is assumed.
	return int(max(1, min(64, limit.Cur/8)))
})

func (d *diskStore) Sync(ctx context.Context, paths ...string) error {
	if d.transient {
		return nil
	}
	return forEach(ParallelSyncs(), paths, func(path string) error {
		f, err := d.openFile(ctx, path, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer f.Close()
		// Some network file systems write folders through, and refuse to sync them.
		if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return nil
	})
}

func (d *diskStore) Mkdir(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return d.tree.Mkdir(path, 0o777&^d.umask)
}

func (d *diskStore) Rename(ctx context.Context, from, to string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return d.tree.Rename(from, to)
}

func (d *diskStore) Remove(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return d.tree.Remove(path)
}
