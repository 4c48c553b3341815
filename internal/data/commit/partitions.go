package commit

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// leafFolders returns, by their paths below the output, the folders that hold these parts directly, with one part of each.
func leafFolders(parts []File) map[string]File {
	leaves := map[string]File{}
	for _, part := range parts {
		if inSubfolder(part) {
			leaves[path.Dir(part.Name)] = part
		}
	}
	return leaves
}

// checkPartitions enforces the limit of folders. If old folders are kept, it also refuses an old output that was
// partitioned by other columns, or not at all: its rows would stay beside the new ones that are meant to replace them.
func (o *Output) checkPartitions(ctx context.Context, parts []File) error {
	output, leaves := o.job.Output, leafFolders(parts)
	if output.PartitionBy != nil && len(leaves) > spec.MaxFolders {
		return spec.TooManyFolders(output.PartitionBy)
	} else if !output.KeepOtherFolders || len(leaves) == 0 {
		return nil
	}
	s, dir, err := o.client.Locate(o.path)
	if err != nil {
		return err
	}
	old, err := oldOutput(ctx, s, dir)
	leaf := slices.Min(slices.Collect(maps.Keys(leaves)))
	for _, file := range old {
		name := file.Path[len(dir)+1:]
		if !file.Dir && !store.IsHidden(store.Base(name)) && !slices.Equal(columnsOf(path.Dir(name)), columnsOf(leaf)) {
			return spec.Failf(spec.CauseRequest, "the output %s holds %s, but the job writes folders such as %s: "+
				"--overwrite-partitions needs the same columns in both, and --overwrite replaces all", o.path, name, leaf)
		}
	}
	return err
}

// columnsOf returns the COL of each COL=VALUE in a path.
func columnsOf(folder string) []string {
	names := strings.Split(folder, "/")
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, "=")
	}
	return names
}

// moveLeavesIntoGate is the part of moveThroughGate for a job that keeps the folders that it does not write.
func (r *renameCommitter) moveLeavesIntoGate(ctx context.Context, gate string, parts []File) error {
	leaves, parents := slices.Sorted(maps.Keys(leafFolders(parts))), map[string]bool{}
	err := store.ForEach(leaves, func(leaf string) error {
		return store.IgnoreMissing(r.files.Rename(ctx, store.Join(r.dir, leaf), store.Join(gate, store.NewID())))
	})
	if err != nil {
		return err
	}
	for _, leaf := range leaves {
		parents[store.Dir(store.Join(r.dir, leaf))] = true
	}
	return store.ForEach(slices.Sorted(maps.Keys(parents)), func(parent string) error { return store.IgnoreMissing(r.files.Sync(ctx, parent)) })
}

// mergeFolder moves the sub-folders of one of the staged tree's folders into the output's folder of the same name.
// The parts are those below it.
func (r *renameCommitter) mergeFolder(ctx context.Context, c *claim, folder string, parts []File) error {
	below := map[string][]File{}
	for _, part := range parts {
		name, _, _ := strings.Cut(part.Name[len(folder):], "/")
		below[folder+name] = append(below[folder+name], part)
	}
	for _, name := range slices.Sorted(maps.Keys(below)) {
		part := below[name][0]
		err := r.files.Rename(ctx, store.Join(r.claimFile(c, "tree"), name), store.Join(r.dir, name))
		switch {
		case !errors.Is(err, fs.ErrExist) && !store.IsMissing(err):
		case c.KeepOtherFolders && path.Dir(part.Name) != name:
			err = r.mergeFolder(ctx, c, name+"/", below[name])
		default:
			var moved bool
			if moved, err = r.isPublished(ctx, r.dir, part); !moved && err == nil {
				err = spec.Failf(spec.CauseTask, "something else named %s is in the way in the output: move it away", name)
			}
		}
		if err != nil {
			return err
		}
	}
	if folder == "" {
		return nil // The caller syncs the output itself.
	}
	return r.files.Sync(ctx, store.Join(r.dir, strings.TrimSuffix(folder, "/")))
}
