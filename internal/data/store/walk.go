package store

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/hive"
	"github.com/shuffled/shuffled/internal/spec"
)

// walk collects the files below one input's matches. It follows links to folders, but never into a folder that it has already entered
// by another path. So neither a cycle nor a second name makes it read a file twice.
type walk struct {
	Selection
	client *Client
	files  []File
	found  bool // a file, though Keep may not have wanted it
	left   *leftOut
	// unfinished are the staging folders of outputs that have no parts yet.
	unfinished []string
	// links are the links to folders. They are entered last, so that a folder is read under its own name if the input has that too.
	links   []File
	linked  bool            // the walk has got to the links
	entered map[string]bool // by store and inode
}

func (w *walk) all(ctx context.Context, matches []File) ([]File, error) {
	for _, match := range matches {
		if err := w.add(ctx, match); err != nil {
			return nil, err
		}
	}
	w.linked = true
	for len(w.links) > 0 {
		link := w.links[0]
		w.links = w.links[1:]
		if err := w.enter(ctx, link); err != nil {
			return nil, err
		}
	}
	return w.files, nil
}

func (w *walk) add(ctx context.Context, file File) error {
	switch {
	case file.Special:
		return spec.Failf(spec.CauseRequest,
			"the input %s is a pipe, a device or a broken link, not a file: to read a stream, use -i - and standard input", file.Path)
	case !utf8.ValidString(file.Path):
		return spec.Failf(spec.CauseRequest, "the name of the input %q is not UTF-8 text: rename it", file.Path)
	case !file.Dir:
		if w.found = true; w.Keep == nil || w.Keep(file) {
			w.files = append(w.files, file)
		}
	case file.Link:
		w.links = append(w.links, file)
	default:
		return w.enter(ctx, file)
	}
	return nil
}

func (w *walk) enter(ctx context.Context, dir File) error {
	if root, _ := SplitRoot(dir.Path); dir.Inode != "" {
		// Some file systems give two folders the same inode, so only a folder behind a link is ever skipped.
		if w.linked && w.entered[root+" "+dir.Inode] {
			return nil
		}
		w.entered[root+" "+dir.Inode] = true
	}
	entries, err := w.client.listPublished(ctx, dir.Path, w.Selection)
	if err != nil {
		return err
	}
	if w.Finished && isUnfinished(entries) {
		w.unfinished = append(w.unfinished, Join(dir.Path, TemporaryName))
	}
	w.files = slices.Grow(w.files, len(entries))
	for _, entry := range entries {
		switch passed := entry.Dir && !w.Recursive && (!w.Partitioned || !hive.IsFolder(Base(entry.Path))); {
		case IsHidden(Base(entry.Path)):
			w.left.add(entry.Path)
		case passed && w.SkipFolders:
		case passed:
			return spec.Failf(spec.CauseRequest,
				"the input folder %s holds %s, which is not a file but a folder: add --recursive to read it too, or use a pattern",
				dir.Path, Base(entry.Path))
		default:
			if err := w.add(ctx, entry); err != nil {
				return err
			}
		}
	}
	return nil
}
