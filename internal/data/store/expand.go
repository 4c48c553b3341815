package store

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/spec"
)

// Selection says which files an input stands for.
type Selection struct {
	// Recursive reads the folders within a folder, and SkipFolders passes over them. With neither, they are an error.
	Recursive, SkipFolders bool
	// Partitioned reads the folders that are named COL=VALUE, whatever those two say.
	Partitioned bool
	// SkipHidden leaves out a hidden file or folder even if the input names it exactly, but lets a wildcard
	// pass through a hidden folder, as Hadoop does.
	SkipHidden bool
	// Finished refuses an input that has no files only because a job has not published its output there yet. If the input has other
	// files, such a folder is passed to LeftOut instead.
	Finished bool
	// LeftOut, if set, is called with each path that the input covers but that is not read, unless it is a marker.
	LeftOut func(path string)
	// Keep, if set, is called with each file that is found. Those that it does not want are not returned, and take no memory.
	Keep func(File) bool
	// FinishCommit, if set, is called for each folder that may be a job's output, before its files are read. It
	// reports whether it changed the folder. A job's inputs set it to commit.FinishInterrupted.
	FinishCommit func(ctx context.Context, c *Client, dir string) (bool, error)
}

// A hostFinder is a store that knows where its files' bytes lie.
type hostFinder interface {
	hosts(ctx context.Context, file File) ([][]string, error)
}

// Expand returns the files that one input names, each once, sorted by path. The input is a file, a folder or a glob. Names that start
// with _ or . are left out.
//
// A missing input, or a glob with no match, is a CauseRequest failure. Unless SkipHidden is set, so is a folder whose files are all
// left out. An empty folder is no error, nor is one that holds only markers such as _SUCCESS.
func (c *Client) Expand(ctx context.Context, input string, selection Selection) ([]File, error) {
	files, err := Interruptible(ctx, func() ([]File, error) { return c.expand(ctx, input, selection) })
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && !IsExplained(err) {
		cause := spec.CauseTask
		if errors.Is(err, fs.ErrPermission) {
			cause = spec.CauseRequest
		}
		return nil, spec.Failf(cause, "cannot read the input %s: %v", pathErr.Path, pathErr.Err)
	}
	return files, err
}

func (c *Client) expand(ctx context.Context, input string, selection Selection) ([]File, error) {
	var left leftOut
	links := map[string]bool{}
	matches, err := globber{c, selection.SkipHidden, &left, links}.globPublished(ctx, input, selection)
	if err == nil && len(links) > 0 && !selection.SkipHidden {
		matches, err = c.dropDuplicates(ctx, matches, links)
	}
	if err != nil {
		return nil, err
	}
	all := len(matches)
	matches = slices.DeleteFunc(matches, func(match File) bool {
		skip := IsHidden(Base(match.Path)) && (selection.SkipHidden || match.Path != input)
		if skip {
			left.add(match.Path)
		}
		return skip
	})
	switch {
	case len(matches) == 0 && all > 0:
		return nil, spec.Failf(spec.CauseRequest, "the input %s matches no files but hidden ones, whose names start with _ or .", input)
	case len(matches) == 0:
		return nil, c.noSuchInput(ctx, input)
	case matches[0].Path == input:
		if err := c.checkNotAlsoFolder(ctx, matches[0]); err != nil {
			return nil, err
		}
	}

	w := &walk{client: c, Selection: selection, left: &left, entered: map[string]bool{}}
	files, err := w.all(ctx, matches)
	if err != nil {
		return nil, err
	}
	if !w.found && len(w.unfinished) > 0 {
		return nil, spec.Failf(spec.CauseRequest,
			"the input %s has no files yet: the job that writes %s is still running, or was killed", input, w.unfinished[0])
	}
	if !w.found && len(left) > 0 && !selection.SkipHidden {
		return nil, spec.Failf(spec.CauseRequest,
			"the input %s holds no files but hidden ones, whose names start with _ or .: to read %s, name it exactly or rename it", input, left[0])
	}
	if selection.LeftOut != nil {
		for _, path := range slices.Concat(left, w.unfinished) {
			selection.LeftOut(path)
		}
	}
	slices.SortFunc(files, byPath)
	files = slices.CompactFunc(files, func(a, b File) bool { return a.Path == b.Path })
	return files, c.FindHosts(ctx, files)
}

// dropDuplicates drops each match that was reached through one of the given links to folders, such as latest/part-0, if another match
// is the same file. The result is in no particular order.
func (c *Client) dropDuplicates(ctx context.Context, matches []File, links map[string]bool) ([]File, error) {
	var direct, linked []File
	for _, match := range matches {
		dir := Dir(match.Path)
		for !links[dir] && dir != Dir(dir) {
			dir = Dir(dir)
		}
		if links[dir] {
			linked = append(linked, match)
		} else {
			direct = append(direct, match)
		}
	}
	var kept []File
	inodes, seen := map[string]string{}, map[[3]string]bool{}
	for i, match := range slices.Concat(direct, linked) {
		dir := Dir(match.Path)
		if _, known := inodes[dir]; !known {
			folder, err := c.Stat(ctx, dir)
			if err != nil {
				return nil, err
			}
			inodes[dir] = folder.Inode
		}
		root, _ := SplitRoot(dir)
		identity := [3]string{root, inodes[dir], Base(match.Path)}
		if i < len(direct) || inodes[dir] == "" || !seen[identity] {
			kept = append(kept, match)
		}
		seen[identity] = true
	}
	return kept, nil
}

func (c *Client) noSuchInput(ctx context.Context, input string) error {
	var why string
	if _, err := c.Stat(ctx, input); errors.Is(err, errNotShared) {
		why = ": " + Reason(err).Error()
	}
	if isPattern(input) {
		return spec.Failf(spec.CauseRequest, "the input pattern %s matches no files%s", input, why)
	}
	return spec.Failf(spec.CauseRequest, "the input %s does not exist%s", input, why)
}

// listPublished lists a folder. If that is another job's output whose publishing was interrupted, it is finished first.
func (c *Client) listPublished(ctx context.Context, dir string, selection Selection) ([]File, error) {
	entries, err := c.List(ctx, dir)
	if _, claimed := slices.BinarySearchFunc(entries, File{Path: Join(dir, TemporaryName)}, byPath); !claimed || selection.FinishCommit == nil {
		return entries, err
	}
	if _, err := selection.FinishCommit(ctx, c, dir); err != nil {
		return nil, err
	}
	return c.List(ctx, dir)
}

// globPublished matches a pattern. If it matches parts of an output whose publishing was interrupted, that is finished, and the
// pattern is matched again.
func (c globber) globPublished(ctx context.Context, pattern string, selection Selection) ([]File, error) {
	matches, err := c.sorted(ctx, pattern)
	if err != nil || selection.FinishCommit == nil {
		return matches, err
	}
	outputs := map[string]bool{}
	for _, match := range matches {
		if strings.HasPrefix(Base(match.Path), "part-") {
			outputs[Dir(match.Path)] = true
		}
	}
	stale := false
	for dir := range outputs {
		finished, err := selection.FinishCommit(ctx, c.Client, dir)
		if err != nil {
			return nil, err
		}
		stale = stale || finished
	}
	if stale {
		return c.sorted(ctx, pattern)
	}
	return matches, nil
}

// FindHosts sets the Hosts of files in stores that know where their bytes lie.
func (c *Client) FindHosts(ctx context.Context, files []File) error {
	if len(files) == 0 || IsPlain(files[0].Path) {
		return nil
	}
	pointers := make([]*File, len(files))
	for i := range files {
		pointers[i] = &files[i]
	}
	return ForEach(pointers, func(file *File) error {
		s, within, err := c.Locate(file.Path)
		if finder, ok := s.(hostFinder); ok {
			file.Hosts, err = finder.hosts(ctx, File{Path: within, Size: file.Size})
		}
		return PathError("locate", file.Path, err)
	})
}

const (
	// TemporaryName is the folder, within an output, that holds the staging folder of the job that is writing there.
	TemporaryName = "_temporary"
	// SuccessName is the empty file that marks an output as complete.
	SuccessName = "_SUCCESS"
)

// markers are patterns for the hidden files that programs leave beside data. They hold no data, so leaving them out needs no warning.
var markers = []string{
	"_SUCCESS", "_shuffled*", ".shuffled*",
	// Hadoop, Hive, Spark and Parquet
	"_temporary", "_logs", "_partition.lst", ".*.crc", ".hive-staging*", ".spark-staging*",
	"_started_*", "_committed_*", "_metadata", "_common_metadata",
	// macOS and Git
	".DS_Store", "._*", ".git", ".gitignore", ".gitattributes", ".gitkeep", ".keep",
}

// leftOut collects the paths within an input that are not read, so that the user can be warned. It ignores markers.
type leftOut []string

func (l *leftOut) add(file string) {
	isMarker := slices.ContainsFunc(markers, func(pattern string) bool {
		matches, _ := path.Match(pattern, Base(file))
		return matches
	})
	if l != nil && !isMarker {
		*l = append(*l, file)
	}
}

// isUnfinished reports whether a folder's entries are those of an output that a job has claimed but not published.
func isUnfinished(entries []File) bool {
	isClaim := func(entry File) bool { return Base(entry.Path) == TemporaryName }
	isResult := func(entry File) bool { return Base(entry.Path) == SuccessName || !IsHidden(Base(entry.Path)) }
	return slices.ContainsFunc(entries, isClaim) && !slices.ContainsFunc(entries, isResult)
}
