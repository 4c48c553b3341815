package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

func (r *renameCommitter) stagedPath(job, id string) string {
	return store.Join(stagingDir(r.dir, job), id+".part")
}

func (r *renameCommitter) stage(ctx context.Context, job, dir, name string) (partWriter, error) {
	part := &renamePart{ctx: ctx, files: r.files, receipt: receipt{Name: name, ID: store.NewID()}}
	part.path = r.stagedPath(job, part.receipt.ID)
	var err error
	part.FileWriter, err = r.files.Create(ctx, part.path)
	if dir == r.dir {
		store.BypassCache(part.FileWriter)
	}
	return part, err
}

type renamePart struct {
	store.FileWriter
	ctx     context.Context
	files   store.FileSystem
	path    string
	receipt receipt
}

func (p *renamePart) finish() (receipt, error) {
	err := p.Finish()
	if err == nil {
		err = p.files.Sync(p.ctx, store.Dir(p.path))
	}
	var file store.File
	if err == nil {
		file, err = p.files.Stat(p.ctx, p.path)
	}
	if err != nil {
		p.remove()
	}
	p.receipt.Proof = file.Version
	return p.receipt, err
}

func (p *renamePart) Discard() {
	p.FileWriter.Discard()
	p.remove()
}

// remove frees the space for the next attempt. If it fails, the part goes with the staging folder.
func (p *renamePart) remove() { _ = p.files.Remove(p.ctx, p.path) }

func (r *renameCommitter) isPublished(ctx context.Context, dir string, part receipt) (bool, error) {
	file, err := r.files.Stat(ctx, store.Join(dir, part.Name))
	return err == nil && file.Version == part.Proof, store.IgnoreMissing(err)
}

func lostPartError(part receipt) error {
	return spec.Failf(spec.CauseTask, "the staged part %s is missing or has changed: something else has touched the job's %s folder", part.Name, store.TemporaryName)
}

// moveIn moves the parts to dir, durably.
func (r *renameCommitter) moveParts(ctx context.Context, job, dir string, parts []receipt) error {
	err := store.ForEach(parts, func(part receipt) error {
		err := r.files.Rename(ctx, r.stagedPath(job, part.ID), store.Join(dir, part.Name))
		if !store.IsMissing(err) {
			return err
		}
		if ok, err := r.isPublished(ctx, dir, part); ok || err != nil {
			return err
		}
		return lostPartError(part)
	})
	if err != nil {
		return err
	}
	return r.files.Sync(ctx, dir)
}

func (r *renameCommitter) publishStep(ctx context.Context, job, dir string, parts []receipt) error {
	if err := r.files.Mkdir(ctx, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := r.moveParts(ctx, job, dir, parts); err != nil {
		return err
	}
	return r.files.Sync(ctx, store.Dir(dir))
}

func (r *renameCommitter) readOutcome(ctx context.Context, c *claim) (outcome, error) {
	var err error
	// In the order in which the token moves, so that it cannot slip past.
	for _, v := range []outcome{pending, committed, aborted} {
		if _, err = r.files.Stat(ctx, r.claimFile(c, string(v))); err == nil {
			return v, nil
		} else if !store.IsMissing(err) {
			break
		}
	}
	return "", fmt.Errorf("reading the job's state: %v", err) //nolint:errorlint // a missing token is not a missing output
}

func (r *renameCommitter) abort(ctx context.Context, c *claim) error {
	return r.files.Rename(ctx, r.claimFile(c, string(pending)), r.claimFile(c, string(aborted)))
}

func (r *renameCommitter) commit(ctx context.Context, c *claim, parts []receipt) error {
	err := store.ForEach(parts, func(part receipt) error {
		file, err := r.files.Stat(ctx, r.stagedPath(c.Job, part.ID))
		if store.IsMissing(err) || err == nil && file.Version != part.Proof {
			return lostPartError(part)
		} else if err != nil {
			return err
		}
		return r.checkNoFolderNamed(ctx, part.Name)
	})
	if err == nil && !c.Unmarked {
		err = r.checkNoFolderNamed(ctx, store.SuccessName)
	}
	if err != nil {
		return err
	}
	// Twins write equal manifests under different names, so none can tear one that a commit relies on.
	manifest := r.claimFile(c, "manifest."+store.NewID())
	if err := r.putJSON(ctx, manifest, parts); err != nil {
		return err
	}
	if err := r.files.Sync(ctx, manifest, store.Dir(manifest)); err != nil {
		return err
	}
	return r.files.Rename(ctx, r.claimFile(c, string(pending)), r.claimFile(c, string(committed)))
}

// checkRoom refuses, while there is still a way back, a name that a folder has.
func (r *renameCommitter) checkNoFolderNamed(ctx context.Context, name string) error {
	file, err := r.files.Stat(ctx, store.Join(r.dir, name))
	if err == nil && file.Dir {
		return spec.Failf(spec.CauseData, "cannot publish %s: the output holds a folder of that name, which --overwrite does not remove", name)
	}
	return store.IgnoreMissing(err)
}

func (r *renameCommitter) committedParts(ctx context.Context, c *claim) ([]receipt, error) {
	staging := stagingDir(r.dir, c.Job)
	manifests, err := r.files.List(ctx, staging, store.Base(r.claimFile(c, "manifest.")))
	if err != nil {
		return nil, err
	}
	for _, manifest := range manifests {
		if parts, err := readJSON[[]receipt](ctx, r.files, store.Join(staging, manifest.Path)); err == nil {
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

func (r *renameCommitter) replace(ctx context.Context, c *claim, parts []receipt) error {
	// Whoever marked the commit may not have made it durable.
	if err := r.files.Sync(ctx, stagingDir(r.dir, c.Job)); err != nil {
		return err
	}
	if c.Made == 0 {
		if err := r.removeOldOutput(ctx, c); err != nil {
			return err
		}
	}
	if err := r.moveParts(ctx, c.Job, r.dir, parts); err != nil || c.Unmarked {
		return err
	}
	if err := r.files.Rename(ctx, r.claimFile(c, "success"), store.Join(r.dir, store.SuccessName)); err != nil && !store.IsMissing(err) {
		return err
	}
	return r.files.Sync(ctx, r.dir)
}

// clear moves the earlier output into the staging folder.
//
// Old and new parts have the same names, so a twin that is late must not be able to move any. Each therefore
// leaves through the gate, a folder that is removed before the first new part comes in, and is never made again.
// The gate is first moved into the output: a listing that shows it is recent enough to show every old part.
func (r *renameCommitter) removeOldOutput(ctx context.Context, c *claim) error {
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
		// A twin may have put something in the gate, or removed it.
		if err := r.moveThroughGate(ctx, gate, staging); err != nil && !store.IsMissing(err) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return staleListingError(r.dir)
}

// passThrough moves the earlier output through the gate, and removes that, unless the listing is too old.
func (r *renameCommitter) moveThroughGate(ctx context.Context, gate, staging string) error {
	entries, err := r.files.List(ctx, r.dir, "")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(entry store.File) bool { return entry.Path == store.Base(gate) }) {
		return nil
	}
	if err := r.files.Rename(ctx, store.Join(r.dir, store.SuccessName), store.Join(gate, store.SuccessName)); err != nil && !store.IsMissing(err) {
		return err
	}
	if err := r.files.Sync(ctx, r.dir); err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry store.File) bool { return !isOldOutput(entry) })
	err = store.ForEach(entries, func(entry store.File) error {
		return store.IgnoreMissing(r.files.Rename(ctx, store.Join(r.dir, entry.Path), store.Join(gate, entry.Path)))
	})
	if err != nil {
		return err
	}
	if entries, err = r.files.List(ctx, gate, ""); err != nil {
		return err
	}
	err = store.ForEach(entries, func(entry store.File) error {
		return store.IgnoreMissing(r.files.Rename(ctx, store.Join(gate, entry.Path), store.Join(staging, store.NewID()+".old")))
	})
	if err != nil {
		return err
	}
	return r.files.Remove(ctx, gate)
}
