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

func (f *folder) staged(job, id string) string { return store.Join(stagingDir(f.dir, job), id+".part") }

func (f *folder) stage(ctx context.Context, job, dir, name string) (partWriter, error) {
	part := &folderPart{ctx: ctx, files: f.files, receipt: receipt{Name: name, ID: store.NewID()}}
	part.path = f.staged(job, part.receipt.ID)
	var err error
	part.FileWriter, err = f.files.Create(ctx, part.path)
	if dir == f.dir {
		store.BypassCache(part.FileWriter)
	}
	return part, err
}

type folderPart struct {
	store.FileWriter
	ctx     context.Context
	files   store.FileSystem
	path    string
	receipt receipt
}

func (p *folderPart) seal() (receipt, error) {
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

func (p *folderPart) Discard() {
	p.FileWriter.Discard()
	p.remove()
}

// remove frees the space for the next attempt. If it fails, the part goes with the staging folder.
func (p *folderPart) remove() { _ = p.files.Remove(p.ctx, p.path) }

func (f *folder) published(ctx context.Context, dir string, part receipt) (bool, error) {
	file, err := f.files.Stat(ctx, store.Join(dir, part.Name))
	return err == nil && file.Version == part.Proof, store.IgnoreMissing(err)
}

func lostPart(part receipt) error {
	return spec.Failf(spec.CauseTask, "the staged part %s is missing or has changed: something else has touched the job's %s folder", part.Name, store.TemporaryName)
}

// moveIn moves the parts to dir, durably.
func (f *folder) moveIn(ctx context.Context, job, dir string, parts []receipt) error {
	err := store.ForEach(parts, func(part receipt) error {
		err := f.files.Rename(ctx, f.staged(job, part.ID), store.Join(dir, part.Name))
		if !store.IsMissing(err) {
			return err
		}
		if ok, err := f.published(ctx, dir, part); ok || err != nil {
			return err
		}
		return lostPart(part)
	})
	if err != nil {
		return err
	}
	return f.files.Sync(ctx, dir)
}

func (f *folder) gather(ctx context.Context, job, dir string, parts []receipt) error {
	if err := f.files.Mkdir(ctx, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := f.moveIn(ctx, job, dir, parts); err != nil {
		return err
	}
	return f.files.Sync(ctx, store.Dir(dir))
}

func (f *folder) verdict(ctx context.Context, c *claim) (verdict, error) {
	var err error
	// In the order in which the token moves, so that it cannot slip past.
	for _, v := range []verdict{pending, committed, aborted} {
		if _, err = f.files.Stat(ctx, f.token(c, string(v))); err == nil {
			return v, nil
		} else if !store.IsMissing(err) {
			break
		}
	}
	return "", fmt.Errorf("reading the job's state: %v", err) //nolint:errorlint // a missing token is not a missing output
}

func (f *folder) abort(ctx context.Context, c *claim) error {
	return f.files.Rename(ctx, f.token(c, string(pending)), f.token(c, string(aborted)))
}

func (f *folder) commit(ctx context.Context, c *claim, parts []receipt) error {
	err := store.ForEach(parts, func(part receipt) error {
		file, err := f.files.Stat(ctx, f.staged(c.Job, part.ID))
		if store.IsMissing(err) || err == nil && file.Version != part.Proof {
			return lostPart(part)
		} else if err != nil {
			return err
		}
		return f.checkRoom(ctx, part.Name)
	})
	if err == nil && !c.Unmarked {
		err = f.checkRoom(ctx, store.SuccessName)
	}
	if err != nil {
		return err
	}
	// Twins write equal manifests under different names, so none can tear one that a commit relies on.
	manifest := f.token(c, "manifest."+store.NewID())
	if err := f.putJSON(ctx, manifest, parts); err != nil {
		return err
	}
	if err := f.files.Sync(ctx, manifest, store.Dir(manifest)); err != nil {
		return err
	}
	return f.files.Rename(ctx, f.token(c, string(pending)), f.token(c, string(committed)))
}

// checkRoom refuses, while there is still a way back, a name that a folder has.
func (f *folder) checkRoom(ctx context.Context, name string) error {
	file, err := f.files.Stat(ctx, store.Join(f.dir, name))
	if err == nil && file.Dir {
		return spec.Failf(spec.CauseData, "cannot publish %s: the output holds a folder of that name, which --overwrite does not remove", name)
	}
	return store.IgnoreMissing(err)
}

func (f *folder) committedParts(ctx context.Context, c *claim) ([]receipt, error) {
	staging := stagingDir(f.dir, c.Job)
	manifests, err := f.files.List(ctx, staging, store.Base(f.token(c, "manifest.")))
	if err != nil {
		return nil, err
	}
	for _, manifest := range manifests {
		if parts, err := readJSON[[]receipt](ctx, f.files, store.Join(staging, manifest.Path)); err == nil {
			return *parts, nil
		} else if !store.IsMissing(err) {
			return nil, err
		}
	}
	return nil, staleListing(staging)
}

func staleListing(dir string) error {
	return spec.Failf(spec.CauseUnavailable, "the file system's listing of %s is out of date", dir)
}

func (f *folder) replace(ctx context.Context, c *claim, parts []receipt) error {
	// Whoever marked the commit may not have made it durable.
	if err := f.files.Sync(ctx, stagingDir(f.dir, c.Job)); err != nil {
		return err
	}
	if c.Made == 0 {
		if err := f.clear(ctx, c); err != nil {
			return err
		}
	}
	if err := f.moveIn(ctx, c.Job, f.dir, parts); err != nil || c.Unmarked {
		return err
	}
	if err := f.files.Rename(ctx, f.token(c, "success"), store.Join(f.dir, store.SuccessName)); err != nil && !store.IsMissing(err) {
		return err
	}
	return f.files.Sync(ctx, f.dir)
}

// clear moves the earlier output into the staging folder.
//
// Old and new parts have the same names, so a twin that is late must not be able to move any. Each therefore
// leaves through the gate, a folder that is removed before the first new part comes in, and is never made again.
// The gate is first moved into the output: a listing that shows it is recent enough to show every old part.
func (f *folder) clear(ctx context.Context, c *claim) error {
	gate, staging := f.spare(f.dir, c, ".gate"), stagingDir(f.dir, c.Job)
	if err := f.files.Rename(ctx, f.token(c, "gate"), gate); err != nil && !store.IsMissing(err) && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for range claimTries {
		if _, err := f.files.Stat(ctx, gate); store.IsMissing(err) {
			return f.files.Sync(ctx, f.dir, staging)
		} else if err != nil {
			return err
		}
		// A twin may have put something in the gate, or removed it.
		if err := f.passThrough(ctx, gate, staging); err != nil && !store.IsMissing(err) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return staleListing(f.dir)
}

// passThrough moves the earlier output through the gate, and removes that, unless the listing is too old.
func (f *folder) passThrough(ctx context.Context, gate, staging string) error {
	entries, err := f.files.List(ctx, f.dir, "")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(entry store.File) bool { return entry.Path == store.Base(gate) }) {
		return nil
	}
	if err := f.files.Rename(ctx, store.Join(f.dir, store.SuccessName), store.Join(gate, store.SuccessName)); err != nil && !store.IsMissing(err) {
		return err
	}
	if err := f.files.Sync(ctx, f.dir); err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry store.File) bool { return !earlierOutput(entry) })
	err = store.ForEach(entries, func(entry store.File) error {
		return store.IgnoreMissing(f.files.Rename(ctx, store.Join(f.dir, entry.Path), store.Join(gate, entry.Path)))
	})
	if err != nil {
		return err
	}
	if entries, err = f.files.List(ctx, gate, ""); err != nil {
		return err
	}
	err = store.ForEach(entries, func(entry store.File) error {
		return store.IgnoreMissing(f.files.Rename(ctx, store.Join(gate, entry.Path), store.Join(staging, store.NewID()+".old")))
	})
	if err != nil {
		return err
	}
	return f.files.Remove(ctx, gate)
}
