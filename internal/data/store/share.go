package store

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"
)

// Share is a folder that a node offers. With Dir /var/logs, it is node://NAME/var/logs, or node://NAME/logs for short.
type Share struct {
	Dir      string `json:"dir"` // absolute
	ReadOnly bool   `json:"read_only,omitempty"`
	// ForCollect marks the share that a node makes by itself, and that users are not shown: see spec.Resources.
	ForCollect bool `json:"for_collect,omitempty"`
}

// shareTree presents a node's shares as one tree. Every operation goes through an os.Root, so no path or link can lead out of its
// share. The root is opened anew for each operation, so a share can be remounted while the node runs.
type shareTree []Share

// A describedError matches kind in errors.Is, but has a message of its own.
type describedError struct {
	text string
	kind error
}

func (e *describedError) Error() string { return e.text }
func (e *describedError) Unwrap() error { return e.kind }

// errNotShared is a path outside a node's shares, which does not exist as far as the cluster can tell.
var errNotShared = &describedError{"not shared", fs.ErrNotExist}

// find returns the innermost share that holds name, and the path within it.
func (t shareTree) find(name string) (Share, string, error) {
	name = path.Clean("/" + name)
	spellings := []string{name}
	for _, share := range t {
		if short := "/" + Base(share.Dir); Inside(name, short) {
			spellings = append(spellings, share.Dir+name[len(short):])
		}
	}
	for i, name := range spellings {
		if i == 1 && len(spellings) > 2 && spellings[1] != spellings[2] {
			return Share{}, "", &describedError{"the path could be " + strings.Join(spellings[1:], " or ") + ": write it in full", fs.ErrPermission}
		}
		var best Share
		for _, share := range t {
			if Inside(name, share.Dir) && len(share.Dir) > len(best.Dir) {
				best = share
			}
		}
		if best.Dir != "" {
			return best, path.Join(".", name[len(best.Dir):]), nil
		}
	}
	var dirs []string
	for _, share := range t {
		if !share.ForCollect {
			dirs = append(dirs, share.Dir)
		}
	}
	if dirs == nil {
		dirs = []string{"nothing (start it with --share DIR)"}
	}
	return Share{}, "", &describedError{"the node does not share that path; it shares " + strings.Join(dirs, ", "), errNotShared}
}

func (t shareTree) use(name string, write bool, do func(root *os.Root, name string) error) error {
	share, name, err := t.find(name)
	if err != nil {
		return err
	}
	if write && share.ReadOnly {
		return &describedError{"the share " + share.Dir + " is read-only", fs.ErrPermission}
	}
	root, err := os.OpenRoot(share.Dir)
	if isMissing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR); isMissing {
		// This must not be reported as a missing path, or node://* would silently leave out the files of this node.
		return &describedError{"the shared folder " + share.Dir + " is missing on its node", fs.ErrPermission}
	} else if err != nil {
		return err
	}
	defer root.Close()
	err = do(root, name)
	// os.Root has no exported error for a path that escapes. It is the only one that does not come from the system.
	if _, fromSystem := errors.AsType[syscall.Errno](err); err != nil && !fromSystem {
		return &describedError{"a link is absolute or leads out of the share " + share.Dir, fs.ErrPermission}
	}
	return err
}

func (t shareTree) OpenFile(name string, flag int, perm fs.FileMode) (f *os.File, err error) {
	err = t.use(name, flag&(os.O_WRONLY|os.O_RDWR) != 0, func(root *os.Root, name string) error {
		f, err = root.OpenFile(name, flag, perm)
		return err
	})
	return f, err
}

func (t shareTree) Stat(name string) (info fs.FileInfo, err error) {
	err = t.use(name, false, func(root *os.Root, name string) error {
		info, err = root.Stat(name)
		return err
	})
	return info, err
}

func (t shareTree) Mkdir(name string, perm fs.FileMode) error {
	return t.use(name, true, func(root *os.Root, name string) error { return root.Mkdir(name, perm) })
}

func (t shareTree) Chmod(name string, perm fs.FileMode) error {
	return t.use(name, true, func(root *os.Root, name string) error { return root.Chmod(name, perm) })
}

func (t shareTree) Chtimes(name string, accessed, modified time.Time) error {
	return t.use(name, true, func(root *os.Root, name string) error { return root.Chtimes(name, accessed, modified) })
}

func (t shareTree) Remove(name string) error {
	return t.use(name, true, (*os.Root).Remove)
}

func (t shareTree) Rename(from, to string) error {
	target, to, err := t.find(to)
	if err != nil {
		return err
	}
	if source, _, err := t.find(from); err == nil && source != target {
		return syscall.EXDEV
	}
	return t.use(from, true, func(root *os.Root, from string) error { return root.Rename(from, to) })
}
