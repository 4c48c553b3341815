package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

func (r *renameCommitter) readOutcome(ctx context.Context, c *claim) (outcome, error) {
	var err error
	// Pending is looked for first. In another order, a rename between two looks could hide the file from all three.
	for _, result := range []outcome{pending, committed, aborted} {
		if _, err = r.files.Stat(ctx, r.claimFile(c, string(result))); err == nil {
			return result, nil
		} else if !store.IsMissing(err) {
			break
		}
	}
	return "", fmt.Errorf("reading the job's state: %v", err) //nolint:errorlint // this must not be taken for a missing output
}

func (r *renameCommitter) abort(ctx context.Context, c *claim) error {
	return r.files.Rename(ctx, r.claimFile(c, string(pending)), r.claimFile(c, string(aborted)))
}

func (r *renameCommitter) checkParts(ctx context.Context, c *claim, parts []File) error {
	err := store.ForEach(parts, func(part File) error {
		file, err := r.files.Stat(ctx, r.stagedPath(c.Job, part.ID))
		if store.IsMissing(err) || err == nil && file.Version != part.Version {
			return lostPartError(part)
		} else if err != nil || inSubfolder(part) {
			return err
		}
		return r.checkNoFolderNamed(ctx, part.Name)
	})
	if err != nil || c.Unmarked {
		return err
	}
	return r.checkNoFolderNamed(ctx, store.SuccessName)
}

// checkNoFolderNamed fails if the output holds a folder that would be in the way of a file.
func (r *renameCommitter) checkNoFolderNamed(ctx context.Context, name string) error {
	file, err := r.files.Stat(ctx, store.Join(r.dir, name))
	if err == nil && file.Dir {
		return spec.Failf(spec.CauseData, "cannot publish %s: the output holds a folder of that name, which --overwrite does not remove", name)
	}
	return store.IgnoreMissing(err)
}

// commit records the parts, and then renames N.pending to N.committed. That rename is the commit.
func (r *renameCommitter) commit(ctx context.Context, c *claim, parts []File) error {
	// Each attempt writes the same list under a name of its own, so none can damage the one that a commit relies on.
	manifest := r.claimFile(c, "manifest."+store.NewID())
	if err := r.putJSON(ctx, manifest, parts); err != nil {
		return err
	}
	if err := r.files.Sync(ctx, manifest, store.Dir(manifest)); err != nil {
		return err
	}
	return r.files.Rename(ctx, r.claimFile(c, string(pending)), r.claimFile(c, string(committed)))
}

// committedParts reads the first whole manifest that commit wrote. An attempt that crashed may have left a partial one.
func (r *renameCommitter) committedParts(ctx context.Context, c *claim) ([]File, error) {
	staging := stagingDir(r.dir, c.Job)
	manifests, err := r.files.List(ctx, staging, store.Base(r.claimFile(c, "manifest.")))
	if err != nil {
		return nil, err
	}
	for _, manifest := range manifests {
		if parts, err := readJSON[[]File](ctx, r.files, store.Join(staging, manifest.Path)); err == nil {
			return *parts, nil
		} else if !store.IsMissing(err) {
			return nil, err
		}
	}
	return nil, staleListingError(staging)
}

func staleListingError(dir string) error {
	return spec.Failf(spec.CauseUnavailable, "the file system's listing of %s is out of date", dir)
}

func (r *renameCommitter) syncOutcome(ctx context.Context, c *claim) error {
	return r.files.Sync(ctx, stagingDir(r.dir, c.Job))
}

func (r *renameCommitter) replace(ctx context.Context, c *claim, parts []File) error {
	dir := r.dir
	if c.File != "" {
		dir = store.Dir(dir)
	} else if c.Made == 0 {
		if err := r.removeOldOutput(ctx, c, parts); err != nil {
			return err
		}
	}
	if err := r.moveParts(ctx, c.Job, slices.DeleteFunc(slices.Clone(parts), inSubfolder), dir); err != nil {
		return err
	}
	if err := r.moveSubfolders(ctx, c, slices.DeleteFunc(slices.Clone(parts), func(part File) bool { return !inSubfolder(part) })); err != nil {
		return err
	}
	if err := r.files.Sync(ctx, dir); err != nil || c.Unmarked {
		return err
	}
	if err := r.files.Rename(ctx, r.claimFile(c, "success"), store.Join(dir, store.SuccessName)); store.IgnoreMissing(err) != nil {
		return err
	}
	return r.files.Sync(ctx, dir)
}

func inSubfolder(part File) bool { return strings.Contains(part.Name, "/") }

// topFolders returns, by name, the output's own sub-folders that hold these parts, with one part of each.
func topFolders(parts []File) map[string]File {
	tops := map[string]File{}
	for _, part := range parts {
		if top, _, nested := strings.Cut(part.Name, "/"); nested {
			tops[top] = part
		}
	}
	return tops
}

// moveSubfolders fills the sub-folders in the staging folder, and then moves each into the output whole. Moving parts
// straight into OUT/SUB would be unsafe on NFS, where that path may still lead to the old folder of the same name.
func (r *renameCommitter) moveSubfolders(ctx context.Context, c *claim, parts []File) error {
	if len(parts) == 0 {
		return nil
	}
	tree := r.claimFile(c, "tree")
	folders := foldersOf(tree, parts)
	// A folder can go missing only because another attempt has filled and synced them all, and is moving them.
	if err := r.makeFolders(ctx, folders); store.IgnoreMissing(err) != nil {
		return err
	}
	if err := r.moveParts(ctx, c.Job, parts, tree, r.dir); err != nil {
		return err
	}
	if err := r.files.Sync(ctx, folders...); store.IgnoreMissing(err) != nil {
		return err
	}
	return r.mergeFolder(ctx, c, "", parts)
}

// removeOldOutput moves the old output into the staging folder.
//
// Old and new parts have the same names, so an attempt that runs late must not be able to move any. Therefore each
// old part leaves through a folder called the gate, which is removed before the first new part comes in and is never
// made again. The gate is first moved into the output: a listing that shows it is recent enough to show every old part.
func (r *renameCommitter) removeOldOutput(ctx context.Context, c *claim, parts []File) error {
	gate, staging := r.tempDir(r.dir, c, ".gate"), stagingDir(r.dir, c.Job)
	if err := r.files.Rename(ctx, r.claimFile(c, "gate"), gate); err != nil && !store.IsMissing(err) && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for range claimTries {
		if _, err := r.files.Stat(ctx, gate); store.IsMissing(err) {
			return r.files.Sync(ctx, r.dir, staging)
		} else if err != nil {
			return err
		}
		// Another attempt may have put something in the gate, or removed it.
		if err := r.moveThroughGate(ctx, c, gate, parts); err != nil && !store.IsMissing(err) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return staleListingError(r.dir)
}

// moveThroughGate moves the old output through the gate and removes the gate. It does nothing if the listing is out of date.
func (r *renameCommitter) moveThroughGate(ctx context.Context, c *claim, gate string, parts []File) error {
	entries, err := r.files.List(ctx, r.dir, "")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(entry store.File) bool { return entry.Path == store.Base(gate) }) {
		return nil
	}
	if err := r.files.Rename(ctx, store.Join(r.dir, store.SuccessName), store.Join(gate, store.SuccessName)); store.IgnoreMissing(err) != nil {
		return err
	}
	if err := r.files.Sync(ctx, r.dir); err != nil {
		return err
	}
	if c.KeepOtherFolders {
		err = r.moveLeavesIntoGate(ctx, gate, parts)
	} else {
		err = store.ForEach(entries, func(entry store.File) error {
			old, _, err := oldOutputIn(ctx, r.files, r.dir, entry)
			if err != nil || len(old) == 0 {
				return err
			}
			return store.IgnoreMissing(r.files.Rename(ctx, store.Join(r.dir, entry.Path), store.Join(gate, entry.Path)))
		})
	}
	if err != nil {
		return err
	}
	if entries, err = r.files.List(ctx, gate, ""); err != nil {
		return err
	}
	err = store.ForEach(entries, func(entry store.File) error {
		return store.IgnoreMissing(r.files.Rename(ctx, store.Join(gate, entry.Path), store.Join(stagingDir(r.dir, c.Job), store.NewID()+".old")))
	})
	if err != nil {
		return err
	}
	return r.files.Remove(ctx, gate)
}
