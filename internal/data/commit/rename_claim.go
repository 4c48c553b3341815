package commit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/store"
)

// renameCommitter publishes in a store.FileSystem. While a job runs, its output looks like this, with N the claim's nonce:
//
//	OUT/_temporary/JOB/      the staging folder
//	    owner                the claim
//	    N.pending            renamed to N.committed or N.aborted: whoever does that first decides
//	    N.manifest.*         the receipts, written before the commit
//	    N.success            becomes _SUCCESS
//	    N.gate/              the earlier output's only way out; see replace
//	    ID.part              a staged part
//	    step-0/              an intermediate step's published parts
//
// Three things fence off a twin or a late caller, and hold on NFS and HDFS too: a folder cannot be renamed onto,
// or removed, while it holds anything; nothing can be made in or moved into a folder that is gone; and a name can
// be renamed away only once. Nothing relies on a rename that refuses to replace a file.
//
// The claim is built as a draft and renamed into place, and is renamed to trash before it is taken apart, so it is
// always whole. Drafts and trash are spares, named _temporary.HASH.JOB.N.KIND. They lie in OUT, or beside it if
// OUT itself comes or goes with the claim.
type renameCommitter struct {
	files store.FileSystem
	dir   string
	plain bool // dir is a path of this machine
}

const ownerName = "owner"

// The kinds of spare.
const (
	draftSuffix = ".draft"
	trashSuffix = ".trash"
	// unmadeSuffix marks trash whose output folder must go too.
	unmadeSuffix = ".unmade"
)

// claimFile returns the path of one of the claim's own entries in its staging folder.
func (r *renameCommitter) claimFile(c *claim, name string) string {
	return store.Join(stagingDir(r.dir, c.Job), c.Nonce+"."+name)
}

// tempDirPrefix starts the names of this output's spares. The hash tells them from its neighbours'.
func (r *renameCommitter) tempDirPrefix() string {
	return fmt.Sprintf("%s.%08x.", store.TemporaryName, crc32.ChecksumIEEE([]byte(store.Base(r.dir))))
}

func (r *renameCommitter) tempDir(dir string, c *claim, suffix string) string {
	return store.Join(dir, r.tempDirPrefix()+c.Job+"."+c.Nonce+suffix)
}

func readJSON[T any](ctx context.Context, s store.Store, path string) (*T, error) {
	file, err := s.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	file.Path = path
	content, err := s.Open(ctx, file, 0, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	text, err := io.ReadAll(content)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if json.Unmarshal(text, value) != nil {
		return nil, fmt.Errorf("%s is not what it should be: %w", path, fs.ErrNotExist)
	}
	return value, nil
}

func (r *renameCommitter) putJSON(ctx context.Context, path string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return r.files.Put(ctx, path, content)
}

func (r *renameCommitter) claimOf(ctx context.Context, job string) (*claim, error) {
	c, err := readJSON[claim](ctx, r.files, store.Join(stagingDir(r.dir, job), ownerName))
	if err != nil || c.Job != job {
		return nil, store.IgnoreMissing(err)
	}
	return c, nil
}

func (r *renameCommitter) readClaim(ctx context.Context) (*claim, error) {
	entries, err := r.files.List(ctx, store.Join(r.dir, store.TemporaryName), "")
	if err != nil || len(entries) == 0 {
		return nil, store.IgnoreMissing(err)
	}
	if c, err := r.claimOf(ctx, entries[0].Path); c != nil || err != nil {
		return c, err
	}
	if _, err := r.files.Stat(ctx, stagingDir(r.dir, entries[0].Path)); err != nil {
		return nil, store.IgnoreMissing(err)
	}
	return &claim{}, nil
}

// nearestExisting returns the closest folder at or above dir that exists, and the names that lead from there to dir.
func (r *renameCommitter) nearestExisting(ctx context.Context, dir string) (string, []string, error) {
	var names []string
	for {
		_, err := r.files.Stat(ctx, dir)
		if !errors.Is(err, fs.ErrNotExist) || dir == "/" {
			return dir, names, err
		}
		dir, names = store.Dir(dir), append([]string{store.Base(dir)}, names...)
	}
}

func (r *renameCommitter) acquire(ctx context.Context, c *claim, overwrite bool) error {
	home, names, err := r.nearestExisting(ctx, r.dir)
	if err != nil {
		return err
	}
	if c.Made = len(names); c.Made == 0 && !overwrite {
		return errTaken
	}
	// The draft stands for the first folder that is missing on the way to the staging folder.
	names = append(names, store.TemporaryName, c.Job)
	draft, target := r.tempDir(home, c, draftSuffix), store.Join(home, names[0])
	if err = r.buildDraft(ctx, c, draft, names[1:]); err == nil {
		err = r.files.Rename(ctx, draft, target)
	}
	if err == nil {
		return r.files.Sync(ctx, home)
	}
	_ = store.RemoveAll(ctx, r.files, draft)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		// A _temporary that was left empty is in the way, though it claims nothing.
		_ = r.files.Remove(ctx, store.Join(r.dir, store.TemporaryName))
		return fmt.Errorf("%w: %w", errTaken, err)
	}
	return err
}

// buildDraft makes a durable staging folder below draft.
func (r *renameCommitter) buildDraft(ctx context.Context, c *claim, draft string, names []string) error {
	dirs := []string{draft}
	for _, name := range names {
		dirs = append(dirs, store.Join(dirs[len(dirs)-1], name))
	}
	staging := dirs[len(dirs)-1]
	for _, dir := range dirs {
		if err := r.files.Mkdir(ctx, dir); err != nil {
			return err
		}
	}
	owner := store.Join(staging, ownerName)
	if c.Run != nil && r.plain {
		c.Run.Local = onLocalDisk(staging)
	}
	err := r.putJSON(ctx, owner, c)
	for _, name := range []string{string(pending), "success"} {
		if err == nil {
			err = r.files.Put(ctx, store.Join(staging, c.Nonce+"."+name), nil)
		}
	}
	if err == nil && c.Made == 0 {
		err = r.files.Mkdir(ctx, store.Join(staging, c.Nonce+".gate"))
	}
	if err == nil && c.Run != nil && r.plain {
		err = c.Run.hold(owner)
	}
	if err != nil {
		return err
	}
	return r.files.Sync(ctx, append(dirs, owner)...)
}

// release needs no free space, so that a job can be aborted on a full disk.
func (r *renameCommitter) release(ctx context.Context, c *claim, v outcome) error {
	unmake := v == aborted && c.Made > 0 || c.File != ""
	trash := r.tempDir(r.dir, c, trashSuffix)
	if unmake {
		trash = r.tempDir(store.Dir(r.dir), c, unmadeSuffix)
		// A twin's draft would keep the folder.
		if err := r.removeLeftovers(ctx, c.Job); err != nil {
			return err
		}
	}
	// The outcome must outlast a power cut that undoes this rename.
	staging := stagingDir(r.dir, c.Job)
	if v == aborted {
		if err := r.files.Sync(ctx, staging); err != nil {
			return err
		}
	}
	if err := r.files.Rename(ctx, staging, trash); err != nil {
		return err
	}
	if err := r.removeTempDir(ctx, trash); err != nil || !unmake {
		return err
	}
	for dir, i := store.Dir(r.dir), 1; i < c.Made && r.files.Remove(ctx, dir) == nil; i++ {
		dir = store.Dir(dir)
	}
	return nil
}

// removeTempDir removes a spare, and the folders that its claim has left empty.
func (r *renameCommitter) removeTempDir(ctx context.Context, spare string) error {
	empty := []string{store.Join(r.dir, store.TemporaryName)}
	switch {
	case strings.HasSuffix(spare, draftSuffix):
		// Its maker may be alive, and must not put half a draft in place.
		if err := r.files.Rename(ctx, spare, spare+trashSuffix); err != nil {
			return store.IgnoreMissing(err)
		}
		spare, empty = spare+trashSuffix, nil
	case strings.HasSuffix(spare, unmadeSuffix):
		empty = append(empty, r.dir)
	case !strings.HasSuffix(spare, trashSuffix):
		return nil
	}
	for _, dir := range empty {
		if err := r.files.Remove(ctx, dir); !ignorable(err) {
			return err
		}
	}
	// The spare is the only sign that those folders are to go, so it must outlast them.
	if err := r.files.Sync(ctx, store.Dir(spare)); !ignorable(err) {
		return err
	}
	if err := store.RemoveAll(ctx, r.files, spare); !ignorable(err) {
		return err
	}
	return nil
}

func (r *renameCommitter) removeLeftovers(ctx context.Context, job string) error {
	prefix := r.tempDirPrefix()
	if job != "" {
		prefix += job + "."
	}
	above, _, err := r.nearestExisting(ctx, store.Dir(r.dir))
	if !ignorable(err) {
		return err
	}
	for _, dir := range []string{r.dir, above} {
		spares, err := r.files.List(ctx, dir, prefix)
		if !ignorable(err) {
			return err
		}
		for _, spare := range spares {
			if err := r.removeTempDir(ctx, store.Join(dir, spare.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// ignorable reports whether tidying may go on after err: the thing is gone, is somebody else's, or is not empty.
// NFS keeps a .nfs file in place of one that is still open; such trash is left for the next sweep.
func ignorable(err error) bool {
	return err == nil || store.IsMissing(err) || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission) ||
		errors.Is(err, syscall.EBUSY)
}
