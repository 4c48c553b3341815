package commit

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/shuffled/shuffled/internal/data/store"
)

func (r *renameCommitter) stagedPath(job, id string) string {
	return store.Join(stagingDir(r.dir, job), id+".part")
}

func (r *renameCommitter) stage(ctx context.Context, job, dir string, part File) (partWriter, error) {
	path := r.stagedPath(job, part.ID)
	w, err := r.files.Create(ctx, path)
	if dir == r.dir {
		store.BypassCache(w)
	}
	return &renamePart{w, ctx, r.files, path}, err
}

type renamePart struct {
	store.FileWriter
	ctx   context.Context
	files store.FileSystem
	path  string
}

func (p *renamePart) finish() (string, error) {
	err := p.Finish()
	var file store.File
	if err == nil {
		file, err = p.files.Stat(p.ctx, p.path)
	}
	if err != nil {
		p.remove()
	}
	return file.Version, err
}

func (p *renamePart) Discard() {
	p.FileWriter.Discard()
	p.remove()
}

// remove frees the space for the next attempt. If that fails, the part is removed with the staging folder.
func (p *renamePart) remove() { _ = p.files.Remove(p.ctx, p.path) }

func (r *renameCommitter) syncStaged(ctx context.Context, job string) error {
	return r.files.Sync(ctx, stagingDir(r.dir, job))
}

func (r *renameCommitter) discard(ctx context.Context, job string, part File) error {
	return r.files.Remove(ctx, r.stagedPath(job, part.ID))
}

func (r *renameCommitter) restrict(ctx context.Context, job string, part File, allowed fs.FileMode) error {
	return store.Restrict(ctx, r.files, r.stagedPath(job, part.ID), allowed)
}

// writeManifest renames the manifest into place, because two attempts may publish one step at the same time.
func (r *renameCommitter) writeManifest(ctx context.Context, job, name string, parts []File) error {
	path := manifestPath(r.dir, job, name)
	draft := path + "." + store.NewID()
	if err := r.putJSON(ctx, draft, parts); err != nil {
		return err
	}
	if err := r.files.Sync(ctx, draft); err != nil {
		return err
	}
	if err := r.files.Rename(ctx, draft, path); err != nil {
		return err
	}
	return r.files.Sync(ctx, store.Dir(path))
}

func (r *renameCommitter) readManifest(ctx context.Context, job, name string) ([]File, error) {
	parts, err := readJSON[[]File](ctx, r.files, manifestPath(r.dir, job, name))
	if err != nil {
		return nil, err
	}
	return *parts, nil
}

func (r *renameCommitter) isPublished(ctx context.Context, dir string, part File) (bool, error) {
	file, err := r.files.Stat(ctx, store.Join(dir, part.Name))
	return err == nil && file.Version == part.Version, store.IgnoreMissing(err)
}

func (r *renameCommitter) publishStep(ctx context.Context, job, dir string, parts []File) error {
	folders := foldersOf(dir, parts)
	if err := r.makeFolders(ctx, folders); err != nil {
		return err
	}
	if err := r.moveParts(ctx, job, parts, dir); err != nil {
		return err
	}
	return r.files.Sync(ctx, folders...)
}

// foldersOf returns dir and the folders below it that these parts need, each before the folders inside it.
func foldersOf(dir string, parts []File) []string {
	folders := map[string]bool{dir: true}
	for _, part := range parts {
		for folder := store.Dir(store.Join(dir, part.Name)); !folders[folder]; folder = store.Dir(folder) {
			folders[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

// makeFolders makes the folders durable before any part is moved in. Otherwise a power cut could lose a part with its folder.
func (r *renameCommitter) makeFolders(ctx context.Context, folders []string) error {
	parents := map[string]bool{}
	for _, folder := range folders {
		if err := r.files.Mkdir(ctx, folder); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		parents[store.Dir(folder)] = true
	}
	return r.files.Sync(ctx, slices.Sorted(maps.Keys(parents))...)
}

// moveParts moves staged parts into the first of dirs. A part that is no longer staged must be in one of dirs, where
// another attempt has put it.
func (r *renameCommitter) moveParts(ctx context.Context, job string, parts []File, dirs ...string) error {
	return store.ForEach(parts, func(part File) error {
		err := r.files.Rename(ctx, r.stagedPath(job, part.ID), store.Join(dirs[0], part.Name))
		if !store.IsMissing(err) {
			return err
		}
		for _, dir := range dirs {
			if ok, err := r.isPublished(ctx, dir, part); ok || err != nil {
				return err
			}
		}
		return lostPartError(part)
	})
}

// join needs no copy for a single part. Otherwise each attempt writes a copy of its own, and only one may ever reach
// the output, or a late attempt could replace a later job's file. So the copy is written in a new folder, which is
// renamed to N.joined. That succeeds only once, because a second file keeps N.joined from becoming empty.
func (r *renameCommitter) join(ctx context.Context, c *claim, _ string, parts []File, progress func()) (File, error) {
	if len(parts) == 1 {
		parts[0].Name = c.File
		return parts[0], nil
	}
	joined := File{Name: c.File, ID: c.Nonce + ".joined/file"}
	path := r.stagedPath(c.Job, joined.ID)
	_, err := r.files.Stat(ctx, path)
	if store.IsMissing(err) {
		draft := store.Dir(path) + "." + store.NewID()
		if err = r.writeJoined(ctx, c.Job, store.Join(draft, store.Base(path)), parts, progress); err == nil {
			err = r.files.Rename(ctx, draft, store.Dir(path))
		}
		if err != nil {
			_ = store.RemoveAll(ctx, r.files, draft)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return joined, err
	}
	file, err := r.files.Stat(ctx, path)
	joined.Version, joined.Size = file.Version, file.Size
	return joined, err
}

// writeJoined copies the staged parts into a new file at path, in a new folder.
func (r *renameCommitter) writeJoined(ctx context.Context, job, path string, parts []File, progress func()) error {
	dir := store.Dir(path)
	if err := r.files.Mkdir(ctx, dir); err != nil {
		return err
	}
	if err := r.files.Put(ctx, store.Join(dir, "keep"), nil); err != nil {
		return err
	}
	w, err := r.files.Create(ctx, path)
	if err != nil {
		return err
	}
	store.BypassCache(w)
	buffer := make([]byte, copyBuffer)
	err = joinedRanges(parts, func(part File, offset int64) error {
		content, err := r.files.Open(ctx, store.File{Path: r.stagedPath(job, part.ID), Size: part.Size, Version: part.Version}, offset, 0)
		if err == nil {
			defer content.Close()
			err = copyPart(w, content, part, offset, buffer, progress)
		}
		if store.IsMissing(err) || errors.Is(err, store.ErrChanged) || errors.Is(err, errChecksum) {
			return lostPartError(part)
		}
		return err
	})
	if err != nil {
		w.Discard()
		return err
	}
	if err := w.Finish(); err != nil {
		return err
	}
	return r.files.Sync(ctx, dir)
}
