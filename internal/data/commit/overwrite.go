package commit

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	codecSuffix = `(\.(gz|bz2|zst|zstd|lz4|xz|snappy|sz|deflate|zlib|lzo|lzo_deflate|br|lz4raw|lz4hadoop))?`
	typeSuffix  = `(\.(csv|tsv|jsonl|json|txt|parquet|orc|avro))?`
	// sparkSuffix is the UUID of Spark's write, then a bucket's number and a file's number if there are any.
	sparkSuffix = `-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(_\d{5})?([-.]c\d{3,})?`
)

// partNamePattern matches the names that this program, Hadoop and Spark give to parts. A codec's suffix comes before that
// of a format which compresses inside the file (.snappy.parquet), and after that of any other (.csv.gz).
var partNamePattern = regexp.MustCompile(`^part-(\d{5,}|([mnr]-\d{5,}|([mnr]-)?\d{5,}(-\d{5}|` + sparkSuffix + `))` + codecSuffix + typeSuffix + `)` + codecSuffix + `$`)

// isOldOutput reports whether a file is one that --overwrite removes: a part, _SUCCESS, or Hadoop's checksum file for one of those.
func isOldOutput(entry store.File) bool {
	name := store.Base(entry.Path)
	if strings.HasPrefix(name, ".") && strings.HasSuffix(name[1:], ".crc") {
		name = strings.TrimSuffix(name[1:], ".crc")
	}
	return !entry.Dir && !entry.Link && !entry.Special && (name == store.SuccessName || partNamePattern.MatchString(name))
}

// oldOutputIn returns all that --overwrite removes with one listed entry of dir: the entry itself and, for a sub-folder,
// all that is below it. If the entry must stay, it returns instead the file that is the reason. A sub-folder must stay
// if it holds anything but parts. That includes _SUCCESS, which shows that it is the output of another job.
func oldOutputIn(ctx context.Context, s store.Store, dir string, entry store.File) (old []store.File, foreign *store.File, err error) {
	name := entry.Path
	entry.Path = store.Join(dir, name)
	if isOldOutput(entry) {
		return []store.File{entry}, nil, nil
	} else if !entry.Dir || entry.Link || store.IsHidden(name) {
		return nil, &entry, nil
	}
	children, err := s.List(ctx, entry.Path, "")
	if err != nil {
		return nil, nil, store.IgnoreMissing(err)
	}
	for _, child := range children {
		below, foreign, err := oldOutputIn(ctx, s, entry.Path, child)
		if child.Path == store.SuccessName && foreign == nil && len(below) > 0 {
			foreign = &below[0]
		}
		if foreign != nil || err != nil {
			return nil, foreign, err
		}
		old = append(old, below...)
	}
	return append(old, entry), nil, nil
}

// oldOutput returns all that --overwrite removes from dir. A folder comes after the files and folders in it.
func oldOutput(ctx context.Context, s store.Store, dir string) ([]store.File, error) {
	entries, err := s.List(ctx, dir, "")
	var all []store.File
	for i := 0; err == nil && i < len(entries); i++ {
		var old []store.File
		old, _, err = oldOutputIn(ctx, s, dir, entries[i])
		all = append(all, old...)
	}
	return all, store.IgnoreMissing(err)
}

// checkReplaceable refuses an output in which --overwrite would leave something that readers take for new data. It
// looks only at the entries whose names are chosen.
func (o *Output) checkReplaceable(ctx context.Context, chosen func(name string) bool) error {
	s, dir, err := o.client.Locate(o.path)
	if err != nil {
		return err
	}
	entries, err := s.List(ctx, dir, "")
	if err != nil {
		return store.IgnoreMissing(err)
	}
	slices.SortFunc(entries, func(a, b store.File) int { return strings.Compare(a.Path, b.Path) })
	for _, entry := range entries {
		if !chosen(entry.Path) || store.IsHidden(entry.Path) && (entry.Path != store.SuccessName || !entry.Dir) {
			continue
		}
		_, foreign, err := oldOutputIn(ctx, s, dir, entry)
		if err != nil {
			return err
		} else if foreign == nil {
			continue
		}
		kind := "file"
		if foreign.Link {
			kind = "link"
		} else if foreign.Dir {
			kind = "folder"
		}
		return spec.Failf(spec.CauseRequest,
			"the output %s holds the %s %q, which is no job's part, so --overwrite does not replace it: move it away, or write to another folder",
			o.path, kind, foreign.Path[len(dir)+1:])
	}
	return nil
}

// checkSubfoldersFree fails if something that --overwrite does not remove has appeared, while the job ran, where its sub-folders go.
func (o *Output) checkSubfoldersFree(ctx context.Context, parts []File) error {
	tops := topFolders(parts)
	if len(tops) == 0 {
		return nil
	}
	return o.checkReplaceable(ctx, func(name string) bool { return tops[name].Name != "" })
}

// checkOverlap refuses an output that holds an input, or that lies in an input folder, where the next run would read it as data.
func (o *Output) checkOverlap(ctx context.Context) error {
	real := realPaths{}
	output := real.of(o.job.Output.Path)
	for _, step := range o.job.Steps {
		for _, input := range step.Inputs {
			if input.Path == "" {
				continue
			}
			// Errors in the input itself are reported later, when it is expanded.
			matches, err := o.client.Glob(ctx, input.Path)
			if err != nil && store.IsExplained(err) {
				return err
			}
			for _, match := range matches {
				path := real.ofFile(match)
				if match.Path == input.Path {
					path = real.of(match.Path)
				}
				if store.Inside(path, output) {
					return o.holdsInput(match)
				}
				if match.Dir && store.Inside(output, path) {
					return spec.Failf(spec.CauseRequest, "the output %s lies inside the input folder %s: write to another folder", o.job.Output.Path, match.Path)
				}
			}
			if err := o.checkAliases(ctx, input, real); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Output) holdsInput(input store.File) error {
	if o.job.Output.File {
		return spec.Failf(spec.CauseRequest, "the output %s is also the input %s: write to another file", o.job.Output.Path, input.Path)
	}
	return spec.Failf(spec.CauseRequest, "the output %s holds the input %s: write to another folder", o.path, input.Path)
}

// checkAliases refuses an input that leads, under another path, to a file that --overwrite will remove: through a link in an input
// folder, or through another name for the same share or HDFS.
func (o *Output) checkAliases(ctx context.Context, input spec.Input, real realPaths) error {
	if !o.job.Output.Overwrite {
		return nil
	}
	versions, inodes, err := o.replacedFiles(ctx)
	if err != nil || len(inodes) == 0 {
		return err
	}
	// If the input is refused here, the plan task will report that, under the input's own options.
	files, err := o.client.Expand(ctx, input.Path, store.Selection{Recursive: input.Format.Recursive, Partitioned: input.Format.Partitioned, SkipFolders: true, FinishCommit: FinishInterrupted})
	_, tooLong := errors.AsType[*spec.Shortage](err)
	if failure, ok := errors.AsType[*spec.Failure](err); err != nil && (!ok || tooLong || failure.Cause != spec.CauseRequest) {
		return err
	}
	for _, file := range files {
		if !versions[file.Version] {
			continue
		}
		if store.IsPlain(file.Path) && store.IsPlain(o.path) {
			if store.Inside(real.ofFile(file), real.of(o.job.Output.Path)) {
				return o.holdsInput(file)
			}
		} else if file.Link || file.Path == input.Path {
			// A share does not reveal where a link leads, so an equal size and time must count as the same file.
			return o.holdsInput(file)
		}
		if parent, err := o.client.Stat(ctx, store.Dir(file.Path)); err != nil {
			return err
		} else if inodes[parent.Inode] && (!o.job.Output.File || store.Base(file.Path) == store.Base(o.job.Output.Path)) {
			return o.holdsInput(file)
		}
	}
	return nil
}

// replacedFiles returns the versions of the files that the job will replace, and the inodes of their folders. S3 has no inodes.
func (o *Output) replacedFiles(ctx context.Context) (versions, inodes map[string]bool, err error) {
	s, path, err := o.client.Locate(o.job.Output.Path)
	if err != nil {
		return nil, nil, err
	}
	output, err := s.Stat(ctx, path)
	var old []store.File
	if err == nil && o.job.Output.File {
		old = []store.File{{}}
		old[0], err = s.Stat(ctx, store.Dir(path))
	} else if err == nil && output.Inode != "" {
		old, err = oldOutput(ctx, s, path)
	}
	if err != nil {
		return nil, nil, store.IgnoreMissing(err)
	}
	versions, inodes = map[string]bool{}, map[string]bool{}
	for _, file := range append(old, output) {
		if !file.Dir {
			versions[file.Version] = true
		} else if file.Inode != "" {
			inodes[file.Inode] = true
		}
	}
	return versions, inodes, nil
}

// realPaths caches paths with their symbolic links resolved. The end of a path that does not exist yet is kept as it is.
type realPaths map[string]string

// ofFile resolves a listed file. Unless the file is a link, only its folder needs resolving, which is usually cached.
func (r realPaths) ofFile(file store.File) string {
	if file.Link {
		return r.of(file.Path)
	}
	return store.Join(r.of(store.Dir(file.Path)), store.Base(file.Path))
}

func (r realPaths) of(path string) string {
	if !store.IsPlain(path) || path == "/" {
		return path
	}
	if r[path] == "" {
		real, err := filepath.EvalSymlinks(path)
		if err != nil {
			real = store.Join(r.of(store.Dir(path)), store.Base(path))
		}
		r[path] = real
	}
	return r[path]
}
