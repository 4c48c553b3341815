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
var partNamePattern = regexp.MustCompile(`^part-(\d{5,}|([mr]-\d{5,}|([mr]-)?\d{5,}` + sparkSuffix + `)` + codecSuffix + typeSuffix + `)` + codecSuffix + `$`)

// earlierOutput reports whether --overwrite removes an entry of the output: a part, _SUCCESS, or Hadoop's checksum
// file of one of those. Anything else is somebody's own.
func isOldOutput(entry store.File) bool {
	name := store.Base(entry.Path)
	if strings.HasPrefix(name, ".") && strings.HasSuffix(name[1:], ".crc") {
		name = strings.TrimSuffix(name[1:], ".crc")
	}
	return !entry.Dir && !entry.Link && !entry.Special && (name == store.SuccessName || partNamePattern.MatchString(name))
}

// checkReplaceable refuses an output that holds anything which a reader would take for a part of the new result.
func (o *Output) checkReplaceable(ctx context.Context) error {
	entries, err := o.client.List(ctx, o.path)
	if err != nil {
		return store.IgnoreMissing(err)
	}
	for _, entry := range entries {
		if name := store.Base(entry.Path); !isOldOutput(entry) && (!store.IsHidden(name) || name == store.SuccessName && entry.Dir) {
			kind := "file"
			if entry.Link {
				kind = "link"
			} else if entry.Dir {
				kind = "folder"
			}
			return spec.Failf(spec.CauseRequest,
				"the output %s holds the %s %q, which is no job's part, so --overwrite does not replace it: move it away, or write to another folder",
				o.path, kind, name)
		}
	}
	return nil
}

// checkOverlap refuses an output that would replace an input, or that a second run would read.
func (o *Output) checkOverlap(ctx context.Context) error {
	real := realPaths{}
	output := real.of(o.path)
	for _, step := range o.job.Steps {
		for _, input := range step.Inputs {
			if input.Path == "" {
				continue
			}
			// What is wrong with an input is for Expand to say.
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
					return spec.Failf(spec.CauseRequest, "the output %s lies inside the input folder %s: write to another folder", o.path, match.Path)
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
	return spec.Failf(spec.CauseRequest, "the output %s holds the input %s: write to another folder", o.path, input.Path)
}

// checkAliases refuses an input that reaches a file of the output by another path: through a link within an input
// folder, or by another name of a share or of an HDFS.
func (o *Output) checkAliases(ctx context.Context, input spec.Input, real realPaths) error {
	if !o.job.Output.Overwrite {
		return nil
	}
	dir, exists, err := o.client.Exists(ctx, o.path)
	if err != nil || !exists || dir.Inode == "" {
		return err
	}
	entries, err := o.client.List(ctx, o.path)
	if err != nil {
		return store.IgnoreMissing(err)
	}
	versions := map[string]bool{}
	for _, entry := range slices.DeleteFunc(entries, func(entry store.File) bool { return !isOldOutput(entry) }) {
		versions[entry.Version] = true
	}
	// Expand's refusals are left to the plan, which applies the input's own rules.
	files, err := o.client.Expand(ctx, input.Path, store.Selection{Recursive: input.Format.Recursive, SkipFolders: true, FinishCommit: FinishInterrupted})
	if failure, ok := errors.AsType[*spec.Failure](err); err != nil && (!ok || failure.Cause != spec.CauseRequest) {
		return err
	}
	for _, file := range files {
		if !versions[file.Version] {
			continue
		}
		if store.IsPlain(file.Path) && store.IsPlain(o.path) {
			if store.Inside(real.ofFile(file), real.of(o.path)) {
				return o.holdsInput(file)
			}
		} else if file.Link || file.Path == input.Path {
			// A share does not tell where a link leads, so a part's size and time have to do as proof.
			return o.holdsInput(file)
		}
		if parent, err := o.client.Stat(ctx, store.Dir(file.Path)); err != nil {
			return err
		} else if parent.Inode == dir.Inode {
			return o.holdsInput(file)
		}
	}
	return nil
}

// realPaths remembers paths with their links resolved, as far as they exist.
type realPaths map[string]string

// ofFile resolves a listed file, and asks the file system only about its folder unless the file is a link.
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
