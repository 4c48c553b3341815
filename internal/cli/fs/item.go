package fs

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/store"
)

// item is a path in a store, and what is there, if anything.
type item struct {
	store.File
	// shown is the path as the user wrote it, for messages and listings.
	shown  string
	exists bool
}

type locator func(written string) (string, error)

// find returns the item at a path, without expanding wildcards. The item need not exist.
func (s *shell) find(written string, locate locator) (item, error) {
	path, err := locate(written)
	if err != nil {
		return item{}, err
	}
	return s.stat(path, trimSlashes(written))
}

func (s *shell) stat(path, shown string) (item, error) {
	file, err := s.Stores.Stat(s.ctx, path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return item{File: store.File{Path: path}, shown: shown}, nil
	}
	return item{file, shown, true}, pathError(shown, err)
}

// trimSlashes removes trailing slashes, except from a root.
func trimSlashes(written string) string {
	if trimmed := strings.TrimRight(written, "/"); trimmed != "" && !strings.HasSuffix(trimmed, ":") {
		return trimmed
	}
	return written
}

// glob returns the items that a path or a pattern matches. If there are none, the error wraps errMissing.
func (s *shell) glob(written string, locate locator) ([]item, error) {
	if s.Pattern != nil {
		written = s.Pattern(written)
	}
	pattern, err := locate(written)
	if err != nil {
		return nil, err
	}
	files, err := s.Stores.Glob(s.ctx, pattern)
	switch {
	case err != nil:
		return nil, pathError(written, err)
	case len(files) == 0:
		return nil, pathError(written, errMissing)
	case files[0].Path == pattern:
		return []item{{files[0], trimSlashes(written), true}}, nil
	}
	// Show each match under the pattern's folder before the first wildcard, spelled as the user wrote it.
	start := written[:strings.LastIndexByte(written[:max(0, strings.IndexAny(written, `*?[{\`))], '/')+1]
	dir, err := locate(start + ".")
	if err != nil {
		return nil, err
	}
	items := make([]item, len(files))
	for i, file := range files {
		items[i] = item{file, file.Path, true}
		if below, ok := strings.CutPrefix(file.Path, store.Join(dir, "")); ok {
			items[i].shown = start + below
		}
	}
	return items, nil
}

// globAll returns the matches of all the operands, and reports those that have none.
func (s *shell) globAll(operands []string, locate locator) []item {
	var all []item
	for _, operand := range operands {
		items, err := s.glob(operand, locate)
		s.report(err)
		all = append(all, items...)
	}
	return all
}

// each calls do for every item, and reports its errors. It stops early only if the context has ended or standard output is closed.
func (s *shell) each(items []item, do func(item) error) {
	for _, it := range items {
		err := do(it)
		if s.report(err); err != nil && (s.ctx.Err() != nil || errors.Is(err, errOutputClosed)) {
			return
		}
	}
}

func (s *shell) children(dir item) ([]item, error) {
	files, err := s.Stores.List(s.ctx, dir.Path)
	items := make([]item, len(files))
	for i, file := range files {
		items[i] = item{file, dir.show(store.Base(file.Path)), true}
	}
	return items, pathError(dir.shown, err)
}

// show returns the path to show for a name inside this folder.
func (dir item) show(name string) string {
	if dir.shown == "." {
		return name
	}
	return store.Join(dir.shown, name)
}

func (s *shell) child(dir item, name string) (item, error) {
	return s.stat(store.Join(dir.Path, name), dir.show(name))
}

// inS3 reports whether an item is in S3, where folders need not be created.
func inS3(place item) bool { return strings.HasPrefix(place.Path, "s3://") }

// checkParent fails unless the item's parent folder exists.
func (s *shell) checkParent(place item) error {
	if inS3(place) {
		return nil
	}
	parent, err := s.stat(store.Dir(place.Path), place.shown)
	if err == nil && !parent.Dir {
		return pathError(place.shown, errMissing)
	}
	return err
}

// isLeaf reports whether walk stays out of an item. Links are not followed, since they may form a cycle.
func (it item) isLeaf() bool { return !it.Dir || it.Link }

// walk visits an item and everything below it, until the first error.
func (s *shell) walk(it item, visit func(item) error) error {
	if err := visit(it); err != nil || it.isLeaf() {
		return err
	}
	items, err := s.children(it)
	for i := 0; i < len(items) && err == nil; i++ {
		err = s.walk(items[i], visit)
	}
	return err
}
