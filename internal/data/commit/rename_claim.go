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

// renameCommitter commits in a store that can rename atomically: a disk, a share or HDFS. This file makes and releases claims,
// rename_stage.go stages parts, and rename_publish.go commits and publishes them. While a job runs, its output looks like this, where
// N is the claim's nonce:
//
//	OUT/_temporary/JOB/      the staging folder
//	    owner                the claim
//	    N.pending            renamed to N.committed or N.aborted; the first rename decides
//	    N.manifest.*         all the parts, written just before the commit
//	    N.success            becomes _SUCCESS
//	    N.gate/              the folder through which the old output leaves; see removeOldOutput
//	    N.tree/              the new sub-folders, while they are filled
//	    N.joined/            the output file, once it is joined
//	    ID.part              a staged part
//	    ID.manifest          the parts of a task that has several
//	    step-0/              the published parts of a step that is not the last
//	    step-0.manifest      the list of those parts
//
// An attempt that runs late, or beside another, is made harmless by three rules, which hold on NFS and HDFS too. A folder that holds
// anything cannot be removed or replaced. Nothing can be created in or moved into a folder that is gone. And a name can be renamed
// away only once. Nothing relies on a rename refusing to replace a file.
//
// The staging folder is built as a draft and renamed into place, and it is renamed to trash before it is deleted, so nobody sees half
// of it. Drafts and trash are temporary folders named _temporary.HASH.JOB.N.KIND. They lie in OUT, or beside it if OUT itself is
// created or removed with the claim.
type renameCommitter struct {
	files store.FileSystem
	dir   string
	plain bool // dir is a path of this machine
}

const ownerName = "owner"

// The kinds of temporary folder.
const (
	draftSuffix = ".draft"
	trashSuffix = ".trash"
	// unmadeSuffix marks trash whose output folder was made for the claim, and is to be removed too.
	unmadeSuffix = ".unmade"
)

// claimFile returns the path of N.name in the staging folder.
func (r *renameCommitter) claimFile(c *claim, name string) string {
	return store.Join(stagingDir(r.dir, c.Job), c.Nonce+"."+name)
}

// tempDirPrefix starts the names of this output's temporary folders. The hash tells them from those of other outputs in the same
// parent folder.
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
	// The draft will be renamed to the first missing folder on the way to the staging folder, and holds the rest of that way.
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
		// An empty _temporary, left by a crash, claims nothing but blocks the rename.
		_ = r.files.Remove(ctx, store.Join(r.dir, store.TemporaryName))
		return fmt.Errorf("%w: %w", errTaken, err)
	}
	return err
}

// buildDraft makes the folder draft, the nested folders that names lists, and in the last of them a durable staging folder.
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
	if c.Run != nil {
		c.Run.Local = r.plain && onLocalDisk(staging)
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
	if err != nil {
		return err
	}
	if c.Run != nil && r.plain {
		c.Run.lock(owner)
	}
	return r.files.Sync(ctx, append(dirs, owner)...)
}

// release needs no free space, so that a job can be aborted on a full disk.
func (r *renameCommitter) release(ctx context.Context, c *claim, result outcome) error {
	unmake := result == aborted && c.Made > 0 || c.File != ""
	trash := r.tempDir(r.dir, c, trashSuffix)
	if unmake {
		trash = r.tempDir(store.Dir(r.dir), c, unmadeSuffix)
		// A draft left by another attempt of this job would stop the output folder from being removed.
		if err := r.removeLeftovers(ctx, c.Job); err != nil {
			return err
		}
	}
	// If a power cut undoes the rename below, the job must still be found aborted.
	staging := stagingDir(r.dir, c.Job)
	if result == aborted {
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

// removeTempDir removes a draft or trash, and the folders that its claim has left empty.
func (r *renameCommitter) removeTempDir(ctx context.Context, temp string) error {
	empty := []string{store.Join(r.dir, store.TemporaryName)}
	switch {
	case strings.HasSuffix(temp, draftSuffix):
		// The draft is renamed first. The attempt that made it may still be running, and must not put a half-deleted draft in place.
		if err := r.files.Rename(ctx, temp, temp+trashSuffix); err != nil {
			return store.IgnoreMissing(err)
		}
		temp, empty = temp+trashSuffix, nil
	case strings.HasSuffix(temp, unmadeSuffix):
		empty = append(empty, r.dir)
	case !strings.HasSuffix(temp, trashSuffix):
		return nil
	}
	for _, dir := range empty {
		if err := r.files.Remove(ctx, dir); !ignorable(err) {
			return err
		}
	}
	// The trash is the only record that those folders are to be removed, so their removal is made durable before it goes.
	if err := r.files.Sync(ctx, store.Dir(temp)); !ignorable(err) {
		return err
	}
	if err := store.RemoveAll(ctx, r.files, temp); !ignorable(err) {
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
		temps, err := r.files.List(ctx, dir, prefix)
		if !ignorable(err) {
			return err
		}
		for _, temp := range temps {
			if err := r.removeTempDir(ctx, store.Join(dir, temp.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// ignorable reports whether cleaning up may go on after err: the file is gone, belongs to another user, or is a folder that is not
// empty. NFS keeps a .nfs file in place of a removed file that is still open. Such trash is left for the next job.
func ignorable(err error) bool {
	return err == nil || store.IsMissing(err) || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission) ||
		errors.Is(err, syscall.EBUSY)
}
