package fs

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/store"
)

func (s *shell) cp(operands []string)  { s.transfer(operands, s.Locate, s.Locate, s.copy) }
func (s *shell) mv(operands []string)  { s.transfer(operands, s.Locate, s.Locate, s.move) }
func (s *shell) get(operands []string) { s.transfer(operands, s.Locate, store.Resolve, s.copy) }

func (s *shell) put(operands []string) {
	if len(operands) != 2 || operands[0] != "-" && operands[0] != "/dev/stdin" {
		s.transfer(operands, store.Resolve, s.Locate, s.copy)
		return
	}
	target, err := s.destination(operands[1], s.Locate, 1)
	if err == nil {
		err = s.checkWritable(target)
	}
	if err == nil {
		err = s.write(target, nil, copyFrom(s.Stdin))
	}
	s.report(err)
}

// transfer calls do with each source and its target. The target is the last operand or, if that is a folder, the source's name inside it.
func (s *shell) transfer(operands []string, from, to locator, do func(source, target item) error) {
	if len(operands) == 1 {
		operands = []string{operands[0], "."}
	}
	last := len(operands) - 1
	sources := s.globAll(operands[:last], from)
	if len(sources) == 0 {
		return
	}
	destination, err := s.destination(operands[last], to, max(len(sources), last))
	if err != nil {
		s.report(err)
		return
	}
	s.each(sources, func(source item) (err error) {
		target := destination
		if destination.Dir {
			if target, err = s.child(destination, store.Base(source.Path)); err != nil {
				return err
			}
		}
		switch from, to := realPath(source.Path), realPath(target.Path); {
		case from == to:
			return fmt.Errorf("`%s' to `%s': are identical", source.shown, target.shown)
		case strings.HasPrefix(to, store.Join(from, "")):
			return fmt.Errorf("`%s' to `%s': is a subdirectory of itself", source.shown, target.shown)
		}
		return do(source, target)
	})
}

// realPath resolves symbolic links in the parent folders of a local path.
func realPath(path string) string {
	if store.IsPlain(path) {
		if dir, err := filepath.EvalSymlinks(store.Dir(path)); err == nil {
			return store.Join(dir, store.Base(path))
		}
	}
	return path
}

func (s *shell) destination(written string, locate locator, sources int) (item, error) {
	place, err := s.find(written, locate)
	wantsFolder := sources > 1 || strings.HasSuffix(written, "/")
	switch {
	case err != nil || place.Dir:
		return place, err
	case wantsFolder && place.exists:
		return place, pathError(place.shown, errNotDir)
	case wantsFolder && inS3(place):
		place.Dir = true
		return place, nil
	case wantsFolder:
		return place, pathError(written, errMissing)
	}
	return place, s.checkParent(place)
}

func (s *shell) checkWritable(target item) error {
	switch {
	case target.Dir:
		return pathError(target.shown, errIsDir)
	case target.exists && !s.flags["-f"]:
		return pathError(target.shown, errExists)
	}
	return nil
}

func (s *shell) copy(source, target item) error {
	if source.Dir {
		return s.copyFolder(source, target)
	}
	if err := s.checkWritable(target); err != nil {
		return err
	}
	kept := s.preserved(source, target)
	if err := s.read(source, func(r io.Reader) error { return s.write(target, kept, copyFrom(r)) }); err != nil || kept == nil {
		return err
	}
	return pathError(target.shown, s.Stores.SetAttributes(s.ctx, target.Path, *kept))
}

func (s *shell) copyFolder(source, target item) error {
	if target.exists && !target.Dir {
		return pathError(target.shown, errNotDir)
	}
	items, err := s.children(source)
	if err != nil {
		return err
	}
	kept := s.preserved(source, target)
	if err = s.Stores.Mkdir(s.ctx, target.Path); err == nil && kept != nil {
		// Apply the source's permissions before copying, so that the files are never open to more users than in the source.
		err = s.Stores.SetAttributes(s.ctx, target.Path, store.Attributes{Perm: kept.Perm | 0o700})
	}
	if err != nil {
		return pathError(target.shown, err)
	}
	s.each(items, func(it item) error {
		// A link to a folder may form a cycle, and a pipe may never end.
		if it.Dir && it.Link || it.Special {
			return pathError(it.shown, errNotRegular)
		}
		within, err := s.child(target, store.Base(it.Path))
		if err != nil {
			return err
		}
		return s.copy(it, within)
	})
	if kept == nil {
		return nil
	}
	return pathError(target.shown, s.Stores.SetAttributes(s.ctx, target.Path, *kept))
}

// preserved returns the attributes that -p copies to the target, or nil if there are none.
func (s *shell) preserved(source, target item) *store.Attributes {
	if !s.flags["-p"] || inS3(source) || inS3(target) || target.Special || target.Path == "/dev/stdout" {
		return nil
	}
	return &store.Attributes{Perm: source.Perm, Modified: source.Modified}
}

// write creates a file, which appears only if fill succeeds. A device or a pipe is written to, never replaced. Before its first byte, the
// file is restricted to the permissions in kept or, if that is nil, to those of the file that it replaces.
func (s *shell) write(target item, kept *store.Attributes, fill func(io.Writer) error) error {
	if target.Path == "/dev/stdout" {
		return fill(output{s.Stdout})
	}
	if target.Special && store.IsPlain(target.Path) {
		device, err := os.OpenFile(target.Path, os.O_WRONLY, 0)
		if err != nil {
			return pathError(target.shown, err)
		}
		return cmp.Or(fill(device), device.Close())
	}
	file, err := s.Stores.Create(s.ctx, target.Path)
	if err != nil {
		return pathError(target.shown, err)
	}
	defer file.Discard()
	if kept != nil {
		err = file.Restrict(kept.Perm)
	} else if target.exists {
		err = file.Restrict(target.Perm)
	}
	if err != nil {
		return pathError(target.shown, err)
	}
	buffer := bufio.NewWriterSize(file, 256<<10)
	if err := fill(buffer); err != nil {
		return err
	}
	// Check the context too: Ctrl-C also kills the command that feeds a pipe, which looks like a normal end of the data.
	if err := cmp.Or(buffer.Flush(), s.ctx.Err()); err != nil {
		return pathError(target.shown, err)
	}
	return pathError(target.shown, file.Close())
}

func (s *shell) move(source, target item) error {
	if target.exists {
		return pathError(target.shown, errExists)
	}
	if err := s.Stores.Rename(s.ctx, source.Path, target.Path); !errors.Is(err, syscall.EXDEV) {
		return pathError(source.shown, err)
	}
	// A move between stores is a copy. The source is removed only after all of it has been copied.
	before, err := s.snapshot(source)
	if err != nil {
		return err
	}
	copier := *s
	copier.status, copier.flags = 0, map[string]bool{"-p": true}
	if copier.report(copier.copy(source, target)); copier.status != 0 {
		return pathError(source.shown, hadoopMessage("Is kept, since not all of it could be copied"))
	}
	// The source may have changed: another program may be writing to it, or the target may lie inside it under another URL.
	if after, err := s.snapshot(source); err != nil {
		return err
	} else if !slices.Equal(before, after) {
		return pathError(source.shown, hadoopMessage("Is kept, since it changed while it was being copied"))
	}
	return pathError(source.shown, s.Stores.Remove(s.ctx, source.Path))
}

// snapshot returns the current path and version of an item and of everything below it.
func (s *shell) snapshot(place item) (all []string, err error) {
	now, err := s.stat(place.Path, place.shown)
	if err != nil {
		return nil, err
	}
	err = s.walk(now, func(it item) error {
		all = append(all, it.Path, it.Version)
		return nil
	})
	return all, err
}
