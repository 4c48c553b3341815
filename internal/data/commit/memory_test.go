package commit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/store"
)

// memory is a file system that can lose its power. Each change of folders is atomic, but none is durable before
// one of its folders is synced, and nor is a file's content.
type memory struct {
	mu      sync.Mutex
	root    *inode
	inodes  []*inode
	journal []change // not yet durable
	clock   int64
	// nfs keeps a removed file, under another name, while it is open.
	nfs bool
	// watch is called after each change to a part or _SUCCESS, with the lock held.
	watch func()
}

type inode struct {
	dir, removed, open   bool
	entries, safeEntries map[string]*inode
	data, safeData       []byte
	modified             int64
}

type slot struct {
	dir  *inode
	name string
}

// A change empties one slot, fills one, or both.
type change struct {
	from, to slot
	node     *inode
}

func newMemory() *memory {
	m := &memory{}
	m.root = m.newInode(true)
	return m
}

func (m *memory) newInode(dir bool) *inode {
	m.clock++
	node := &inode{dir: dir, modified: m.clock}
	if dir {
		node.entries, node.safeEntries = map[string]*inode{}, map[string]*inode{}
	}
	m.inodes = append(m.inodes, node)
	return node
}

func (c change) apply(entries func(*inode) map[string]*inode) {
	if c.from.dir != nil {
		delete(entries(c.from.dir), c.from.name)
	}
	if c.to.dir != nil {
		entries(c.to.dir)[c.to.name] = c.node
	}
}

func (c change) touches(dir *inode) bool { return c.from.dir == dir || c.to.dir == dir }

// needs reports whether c makes no sense without an earlier change.
func (c change) needs(earlier change) bool {
	uses := func(s slot) bool { return s.dir != nil && (s == earlier.from || s == earlier.to) }
	return uses(c.from) || uses(c.to) || c.to.dir == nil && earlier.touches(c.node)
}

func (m *memory) record(c change) {
	c.apply(func(dir *inode) map[string]*inode { return dir.entries })
	m.journal = append(m.journal, c)
	isVisible := func(name string) bool {
		return isOldOutput(store.File{Path: name}) || name == "out" || strings.HasPrefix(name, "k=")
	}
	if m.watch != nil && (isVisible(c.from.name) || isVisible(c.to.name)) {
		m.watch()
	}
}

// persist makes the chosen changes durable, with those that they need.
func (m *memory) persist(chosen func(change) bool) {
	var kept, rest []change
	for _, c := range slices.Backward(m.journal) {
		if chosen(c) || slices.ContainsFunc(kept, func(later change) bool { return later.needs(c) }) {
			kept = append(kept, c)
		} else {
			rest = append(rest, c)
		}
	}
	for _, c := range slices.Backward(kept) {
		c.apply(func(dir *inode) map[string]*inode { return dir.safeEntries })
	}
	slices.Reverse(rest)
	m.journal = rest
}

// cutPower loses what is not durable, but for the changes that luck saves.
func (m *memory) cutPower(lucky func() bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.persist(func(change) bool { return lucky() })
	m.journal = nil
	for _, node := range m.inodes {
		node.entries, node.data, node.removed = maps.Clone(node.safeEntries), node.safeData, false
	}
}

// tree returns every file's content by its path, and every folder's path with a slash. The lock must be held.
func (m *memory) tree() map[string]string {
	all := map[string]string{}
	var walk func(string, *inode)
	walk = func(path string, node *inode) {
		for name, child := range node.entries {
			if child.dir {
				all[path+name+"/"] = ""
				walk(path+name+"/", child)
			} else {
				all[path+name] = string(child.data)
			}
		}
	}
	walk("/", m.root)
	return all
}

// mount is one machine's view of a memory. Its operations can be made to fail, to crash or to hang.
type mount struct {
	*memory
	// before is called with each operation's number, from 1, and may fail it.
	before func(n int, operation string) error
	count  int
	// On NFS, a folder's handle stays good wherever the folder moves, and every other listing is the one before.
	handles  map[string]*inode
	listings map[*inode][]store.File
}

func (m *memory) mount() *mount {
	return &mount{memory: m, handles: map[string]*inode{}, listings: map[*inode][]store.File{}}
}

func (m *mount) do(ctx context.Context, operation string, run func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if m.count++; m.before != nil {
		if err := m.before(m.count, operation); err != nil {
			return err
		}
	}
	return run()
}

func (m *mount) folder(path string) (*inode, error) {
	if dir := m.handles[path]; m.nfs && dir != nil && !dir.removed {
		return dir, nil
	}
	dir, _, err := m.find(path)
	if err == nil && !dir.dir {
		return nil, syscall.ENOTDIR
	}
	m.handles[path] = dir
	return dir, err
}

// find returns a path's slot, even if that is empty.
func (m *mount) find(path string) (*inode, slot, error) {
	if path == "/" {
		return m.root, slot{}, nil
	}
	dir, err := m.folder(store.Dir(path))
	if err != nil {
		return nil, slot{}, err
	}
	node := dir.entries[store.Base(path)]
	if node == nil {
		err = syscall.ENOENT
	}
	return node, slot{dir, store.Base(path)}, err
}

func (n *inode) describe(name string) store.File {
	size := int64(len(n.data))
	return store.File{Path: name, Dir: n.dir, Size: size, Version: fmt.Sprint(size, ".", n.modified)}
}

func (m *mount) Stat(ctx context.Context, path string) (file store.File, err error) {
	err = m.do(ctx, "stat", func() error {
		node, _, err := m.find(path)
		if err == nil {
			file = node.describe("")
		}
		return err
	})
	return file, err
}

func (m *mount) List(ctx context.Context, path, prefix string) (files []store.File, err error) {
	err = m.do(ctx, "list", func() error {
		dir, err := m.folder(path)
		if err != nil {
			return err
		}
		var stale bool
		if files, stale = m.listings[dir]; stale {
			delete(m.listings, dir)
			return nil
		}
		for _, name := range slices.Sorted(maps.Keys(dir.entries)) {
			files = append(files, dir.entries[name].describe(name))
		}
		if m.nfs {
			m.listings[dir] = slices.Clone(files)
		}
		return nil
	})
	return slices.DeleteFunc(files, func(file store.File) bool { return !strings.HasPrefix(file.Path, prefix) }), err
}

func (m *mount) Open(ctx context.Context, file store.File, offset, _ int64) (r io.ReadCloser, err error) {
	err = m.do(ctx, "open", func() error {
		node, _, err := m.find(file.Path)
		if err == nil {
			r = io.NopCloser(bytes.NewReader(node.data[offset:]))
		}
		return err
	})
	return r, err
}

func (m *mount) add(ctx context.Context, operation, path string, content []byte) (node *inode, err error) {
	err = m.do(ctx, operation, func() error {
		_, at, err := m.find(path)
		if err == nil {
			return syscall.EEXIST
		} else if at.dir == nil {
			return err
		}
		node = m.newInode(operation == "mkdir")
		node.data, node.open = content, operation == "create"
		m.record(change{to: at, node: node})
		return nil
	})
	return node, err
}

func (m *mount) Mkdir(ctx context.Context, path string) error {
	_, err := m.add(ctx, "mkdir", path, nil)
	return err
}

func (m *mount) Put(ctx context.Context, path string, content []byte) error {
	_, err := m.add(ctx, "put", path, content)
	return err
}

func (m *mount) Create(ctx context.Context, path string) (store.FileWriter, error) {
	node, err := m.add(ctx, "create", path, nil)
	return &memoryWriter{ctx, m, node}, err
}

type memoryWriter struct {
	ctx   context.Context
	mount *mount
	node  *inode
}

func (w *memoryWriter) Write(p []byte) (int, error) {
	return len(p), w.mount.do(w.ctx, "write", func() error {
		w.node.data = append(slices.Clip(w.node.data), p...)
		return nil
	})
}

func (w *memoryWriter) Finish() error {
	defer w.Discard()
	return w.mount.do(w.ctx, "finish", func() error {
		w.node.safeData = w.node.data
		return nil
	})
}

func (w *memoryWriter) Discard() {
	w.mount.mu.Lock()
	defer w.mount.mu.Unlock()
	w.node.open = false
}

// Rename replaces a file without a word, as on NFS and HDFS.
func (m *mount) Rename(ctx context.Context, from, to string) error {
	return m.do(ctx, "rename", func() error {
		node, source, err := m.find(from)
		if err != nil {
			return err
		}
		old, target, err := m.find(to)
		switch {
		case target.dir == nil:
			return err
		case old != nil && len(old.entries) > 0:
			return syscall.ENOTEMPTY
		case old != nil && old.dir != node.dir:
			return syscall.EISDIR
		case old != nil:
			old.removed = true
		}
		maps.DeleteFunc(m.handles, func(path string, _ *inode) bool { return store.Inside(path, from) || store.Inside(path, to) })
		m.record(change{source, target, node})
		return nil
	})
}

func (m *mount) Remove(ctx context.Context, path string) error {
	return m.do(ctx, "remove", func() error {
		node, at, err := m.find(path)
		switch {
		case err != nil:
			return err
		case len(node.entries) > 0:
			return syscall.ENOTEMPTY
		case m.nfs && node.open && strings.HasPrefix(at.name, ".nfs"):
			return syscall.EBUSY
		case m.nfs && node.open:
			m.record(change{at, slot{at.dir, ".nfs" + store.NewID()}, node})
		default:
			node.removed = true
			m.record(change{from: at, node: node})
		}
		return nil
	})
}

func (m *mount) Sync(ctx context.Context, paths ...string) error {
	return m.do(ctx, "sync", func() error {
		for _, path := range paths {
			node, _, err := m.find(path)
			if err != nil {
				return &fs.PathError{Op: "sync", Path: path, Err: err}
			}
			node.safeData = node.data
			m.persist(func(c change) bool { return c.touches(node) })
		}
		return nil
	})
}
