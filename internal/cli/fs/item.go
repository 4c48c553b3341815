package fs

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/store"
)

// item is a place in a store.
type item struct {
	store.File
	// shown is its path in the user's own terms.
	shown  string
	exists bool
}

type locator func(written string) (string, error)

// find returns the place that a path names, taken literally, whether or not anything is there.
func (s *shell) find(written string, locate locator) (item, error) {
	path, err := locate(written)
	if err != nil {
		return item{}, err
	}
	return s.stat(path, tidy(written))
}

func (s *shell) stat(path, shown string) (item, error) {
	file, err := s.Stores.Stat(s.ctx, path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return item{File: store.File{Path: path}, shown: shown}, nil
	}
	return item{file, shown, true}, about(shown, err)
}

// tidy drops the slashes from the end of anything but a root.
func tidy(written string) string {
	if trimmed := strings.TrimRight(written, "/"); trimmed != "" && !strings.HasSuffix(trimmed, ":") {
		return trimmed
	}
	return written
}

// glob returns what a path or a pattern matches. Nothing is errMissing.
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
		return nil, about(written, err)
	case len(files) == 0:
		return nil, about(written, errMissing)
	case files[0].Path == pattern:
		return []item{{files[0], tidy(written), true}}, nil
	}
	// Matches are shown below the folder that stands before the first wildcard, as that was written.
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

// each calls do for every item, and reports its errors. It ends early only if going on is of no use.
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
	return items, about(dir.shown, err)
}

// show returns how a name within this folder is shown.
func (dir item) show(name string) string {
	if dir.shown == "." {
		return name
	}
	return store.Join(dir.shown, name)
}

func (s *shell) child(dir item, name string) (item, error) {
	return s.stat(store.Join(dir.Path, name), dir.show(name))
}

// inBucket reports whether a place is in a store where folders need not be made.
func inBucket(place item) bool { return strings.HasPrefix(place.Path, "s3://") }

// needParent fails unless the folder above a place exists.
func (s *shell) needParent(place item) error {
	if inBucket(place) {
		return nil
	}
	parent, err := s.stat(store.Dir(place.Path), place.shown)
	if err == nil && !parent.Dir {
		return about(place.shown, errMissing)
	}
	return err
}
