package reuse

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

// identity returns a digest that differs once a file's content may have changed. A file's size and modification time are not enough,
// since many programs restore the time after an edit.
func identity(file store.File) string {
	f := fingerprint{}
	if file.Digest != "" {
		f.add("the content of an earlier step's part", file.Digest)
	} else {
		f.add("the file's version", []any{file.Size, file.Version, file.Changed.UnixNano(), file.Serial})
	}
	return digest(f)
}

// The time of a file's last change comes from a clock that ticks every 10 ms or faster or, where it shows no fraction of a second,
// every 2 s or faster.
const fineTick, coarseTick = 15 * time.Millisecond, 2 * time.Second

// awaitTick returns once any further edit of the files, which were listed before the given time, will change their identities.
// Otherwise a file could be edited again within the same tick after a map had read it, and keep its identity.
func awaitTick(ctx context.Context, files []store.File, listed time.Time) {
	const skew = 5 * time.Minute // between this machine's clock and a file server's
	var tick time.Duration
	for _, file := range files {
		switch {
		case file.Changed.IsZero() || listed.Sub(file.Changed) > skew:
		case file.Changed.Nanosecond() == 0:
			tick = coarseTick
		default:
			tick = max(tick, fineTick)
		}
	}
	wake.Sleep(ctx, tick-time.Since(listed))
}

// Up to looseFiles small files of an input each get a map of their own.
const smallFile, looseFiles = 1 << 20, 512

// MarkSplits marks the files that must start a split, so that a file shares a split with the same others whatever else the input
// holds. Usually that is every file. If there are very many small ones, a map for each would cost more than it saves, and a split
// starts only where the hash of a file's name says so.
func MarkSplits(files []format.File) {
	strides := stridesOf(files)
	for i := range files {
		file := &files[i]
		file.StartsSplit = file.Size >= smallFile || i > 0 && files[i-1].Size >= smallFile || xxhash.Sum64String(stableName(file.File))%strides[file.Input] == 0
	}
}

// stridesOf returns, for each input, how many small files a split holds on average. It is a power of 8, so that it seldom changes.
func stridesOf(files []format.File) map[string]uint64 {
	small, strides := map[string]uint64{}, map[string]uint64{}
	for _, file := range files {
		if strides[file.Input] = max(1, strides[file.Input]); file.Size < smallFile {
			if small[file.Input]++; small[file.Input] > looseFiles*strides[file.Input] {
				strides[file.Input] *= 8
			}
		}
	}
	return strides
}

// stableName returns a file's path or, for an earlier step's part, whose path differs in each job, its digest.
func stableName(file store.File) string {
	if file.Digest != "" {
		return file.Digest
	}
	return file.Path
}

// dependencies returns the fingerprint and the files of the paths of --depends-on. Unlike an input, a folder includes all below it,
// hidden or not.
func dependencies(ctx context.Context, stores *store.Client, paths []string) (fingerprint, []store.File, error) {
	f := fingerprint{}
	var all []store.File
	for _, path := range paths {
		var files []store.File
		top, err := stores.Stat(ctx, path)
		if store.IsMissing(err) { // It may be a glob.
			files, err = stores.Expand(ctx, path, store.Selection{Recursive: true})
		} else if err == nil {
			files, err = filesBelow(ctx, stores, top, nil)
		}
		if err != nil {
			return nil, nil, dependencyFailure(path, err)
		}
		identities := map[string]string{}
		for _, file := range files {
			identities[file.Path] = identity(file)
		}
		f.add("--depends-on "+path, identities)
		all = append(all, files...)
	}
	return f, all, nil
}

func dependencyFailure(path string, err error) error {
	if short, ok := errors.AsType[*spec.Shortage](err); ok {
		return short
	}
	failure := spec.Failf(spec.CauseRequest, "--depends-on %s: %v", path, store.Reason(err))
	if inner, ok := errors.AsType[*spec.Failure](err); ok {
		failure.Cause = inner.Cause
	}
	return failure
}

// filesBelow returns a file, or the files in a folder. Above holds the folders around it, to which a link may lead back.
func filesBelow(ctx context.Context, stores *store.Client, top store.File, above []string) ([]store.File, error) {
	if !top.Dir {
		return []store.File{top}, nil
	}
	// Python writes __pycache__ when the job imports a module from the folder.
	if top.Inode != "" && slices.Contains(above, top.Inode) || store.Base(top.Path) == "__pycache__" {
		return nil, nil
	}
	entries, err := stores.List(ctx, top.Path)
	var files []store.File
	for i := 0; i < len(entries) && err == nil; i++ {
		var below []store.File
		below, err = filesBelow(ctx, stores, entries[i], append(above, top.Inode))
		files = append(files, below...)
	}
	return files, err
}
