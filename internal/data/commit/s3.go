package commit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// s3Committer commits in S3, which cannot rename. A part is staged as an unfinished multipart upload to its final key, and is
// published by completing the upload. A running job has these objects, where N is the claim's nonce:
//
//	OUT/_temporary/owner                the claim, written only if there is none
//	OUT/_temporary/JOB/ID.upload        what is needed to complete a staged part's upload
//	OUT/_temporary/JOB/ID.manifest      the parts of a task that has several
//	OUT/_temporary/JOB/N.verdict        the outcome and the committed parts, written only if there is none; removed after the claim
//	OUT/_temporary/JOB/step-0/…         the published parts of a step that is not the last
//	OUT/_temporary/JOB/step-0.manifest  the list of those parts
//
// An upload cannot be completed twice, or after it was aborted, so an attempt that runs late cannot publish a part. Before each
// delete, an attempt reads the object's ETag and then checks that it still has the claim, and the delete is conditional on that ETag.
// An attempt that freezes before the delete can therefore remove only an object with the same content, such as a later job's empty
// _SUCCESS.
type s3Committer struct {
	bucket *store.Bucket
	dir    string
}

// deleteTries bounds how often a conditional delete is repeated while others replace the object.
const deleteTries = 5

// strayRecord matches the objects below _temporary/ that an interrupted or late attempt can leave behind after its claim is gone.
var strayRecord = regexp.MustCompile(`^([^/]+)/([a-z2-7]{12}|step-\d+)\.(upload|verdict|manifest)$`)

type outcomeRecord struct {
	Outcome outcome `json:"verdict"`
	Parts   []File  `json:"parts,omitempty"`
}

func (p *s3Committer) ownerPath() string { return store.Join(p.dir, store.TemporaryName+"/"+ownerName) }

func (p *s3Committer) outcomePath(c *claim) string {
	return store.Join(stagingDir(p.dir, c.Job), c.Nonce+".verdict")
}

func (p *s3Committer) uploadPath(job, id string) string {
	return store.Join(stagingDir(p.dir, job), id+".upload")
}

func getJSON[T any](ctx context.Context, b *store.Bucket, path string) (*T, error) {
	content, err := b.Get(ctx, path)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(content, value); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return value, nil
}

// putNew fails with fs.ErrExist if the object exists.
func (p *s3Committer) putNew(ctx context.Context, path string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return p.bucket.PutNew(ctx, path, content)
}

func (p *s3Committer) readClaim(ctx context.Context) (*claim, error) {
	c, err := getJSON[claim](ctx, p.bucket, p.ownerPath())
	return c, store.IgnoreMissing(err)
}

func (p *s3Committer) claimOf(ctx context.Context, job string) (*claim, error) {
	c, err := p.readClaim(ctx)
	if c == nil || c.Job != job {
		return nil, err
	}
	return c, nil
}

// checkClaim fails with fs.ErrNotExist unless the claim still stands. If c has no nonce, any claim of its job will do.
func (p *s3Committer) checkClaim(ctx context.Context, c *claim) error {
	now, err := p.claimOf(ctx, c.Job)
	if err == nil && (now == nil || c.Nonce != "" && now.Nonce != c.Nonce) {
		return fs.ErrNotExist
	}
	return err
}

func (p *s3Committer) acquire(ctx context.Context, c *claim, overwrite bool) error {
	if !overwrite {
		c.Made = 1
	}
	err := p.putNew(ctx, p.ownerPath(), c)
	if errors.Is(err, fs.ErrExist) {
		return errTaken
	}
	return err
}

func (p *s3Committer) stage(ctx context.Context, job, dir string, part File) (partWriter, error) {
	return p.startPart(ctx, &claim{Job: job}, store.Join(dir, part.Name), part.ID)
}

func (p *s3Committer) startPart(ctx context.Context, c *claim, path, id string) (*s3Part, error) {
	if err := p.checkClaim(ctx, c); err != nil {
		return nil, err
	}
	u, err := p.bucket.StartUpload(ctx, path, id)
	return &s3Part{u, ctx, p, c, id}, err
}

type s3Part struct {
	*store.Uploader
	ctx    context.Context
	output *s3Committer
	claim  *claim
	id     string
}

// finish checks the claim last. If the claim still stands then, whoever releases it later will find this upload and its record, and
// remove them.
func (p *s3Part) finish() (string, error) {
	record := p.output.uploadPath(p.claim.Job, p.id)
	err := p.Flush()
	if err == nil {
		// The record's name is unique, so if it exists, the library has sent this request twice.
		if err = p.output.putNew(p.ctx, record, p.Upload); err == nil || errors.Is(err, fs.ErrExist) {
			err = p.output.checkClaim(p.ctx, p.claim)
		}
	}
	if err != nil {
		p.Discard()
		_ = p.output.bucket.Delete(p.ctx, record)
	}
	return "", err
}

func (*s3Committer) syncStaged(context.Context, string) error { return nil }

func (p *s3Committer) discard(ctx context.Context, job string, part File) error {
	u, err := getJSON[store.Upload](ctx, p.bucket, p.uploadPath(job, part.ID))
	if err != nil {
		return err
	}
	return p.bucket.AbortUpload(ctx, u)
}

// restrict does nothing, since objects have no permission bits.
func (p *s3Committer) restrict(context.Context, string, File, fs.FileMode) error { return nil }

// writeManifest checks the claim last, for the same reason as s3Part.finish. A manifest that exists already has the same content.
func (p *s3Committer) writeManifest(ctx context.Context, job, name string, parts []File) error {
	path := manifestPath(p.dir, job, name)
	err := p.putNew(ctx, path, parts)
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = p.checkClaim(ctx, &claim{Job: job})
	}
	if store.IsMissing(err) {
		_ = p.bucket.Delete(ctx, path)
	}
	return err
}

func (p *s3Committer) readManifest(ctx context.Context, job, name string) ([]File, error) {
	parts, err := getJSON[[]File](ctx, p.bucket, manifestPath(p.dir, job, name))
	if err != nil {
		return nil, err
	}
	return *parts, nil
}

// join completes the parts as objects in the staging folder, since an unfinished upload cannot be read. It then stages
// an upload to the output file, into which S3 copies them.
func (p *s3Committer) join(ctx context.Context, c *claim, dir string, parts []File, progress func()) (File, error) {
	joined := File{Name: c.File, ID: store.NewID()}
	if err := p.completeAll(ctx, c, dir, parts); err != nil {
		return joined, err
	}
	w, err := p.startPart(ctx, c, p.filePath(c), joined.ID)
	if err != nil {
		return joined, err
	}
	err = joinedRanges(parts, func(part File, offset int64) error {
		return w.Append(store.Join(dir, part.Name), offset, part.Size, progress)
	})
	if err != nil {
		w.Discard()
		return joined, err
	}
	_, err = w.finish()
	return joined, err
}

func (p *s3Committer) filePath(c *claim) string { return store.Join(store.Dir(p.dir), c.File) }

func (p *s3Committer) isPublished(ctx context.Context, dir string, part File) (bool, error) {
	_, mark, err := p.bucket.Head(ctx, store.Join(dir, part.Name))
	return err == nil && mark == part.ID, store.IgnoreMissing(err)
}

// completeAll completes the parts' uploads. It judges success by the object and not by the reply, because S3 answers a repeated
// completion with "no such upload".
func (p *s3Committer) completeAll(ctx context.Context, c *claim, dir string, parts []File) error {
	return store.ForEach(parts, func(part File) error {
		if done, err := p.isPublished(ctx, dir, part); done || err != nil {
			return err
		}
		u, err := getJSON[store.Upload](ctx, p.bucket, p.uploadPath(c.Job, part.ID))
		if err == nil {
			if err = p.bucket.CompleteUpload(ctx, u); err == nil {
				return nil
			}
		}
		if done, _ := p.isPublished(ctx, dir, part); done {
			return nil
		} else if store.IsMissing(err) {
			return lostPartError(part)
		}
		return err
	})
}

func (p *s3Committer) publishStep(ctx context.Context, job, dir string, parts []File) error {
	c := &claim{Job: job}
	if err := p.checkClaim(ctx, c); err != nil {
		return err
	}
	return p.completeAll(ctx, c, dir, parts)
}

// readOutcome trusts the record only if the claim still stands after it was read. Once the claim is gone, a late attempt can write
// another record.
func (p *s3Committer) readOutcome(ctx context.Context, c *claim) (outcome, error) {
	record, err := getJSON[outcomeRecord](ctx, p.bucket, p.outcomePath(c))
	if store.IsMissing(err) {
		record, err = &outcomeRecord{Outcome: pending}, nil
	}
	if err == nil {
		err = p.checkClaim(ctx, c)
	}
	if err != nil {
		return "", err
	}
	return record.Outcome, nil
}

// syncOutcome does nothing, since a write that S3 has acknowledged is durable.
func (p *s3Committer) syncOutcome(context.Context, *claim) error { return nil }

func (p *s3Committer) abort(ctx context.Context, c *claim) error {
	return p.putNew(ctx, p.outcomePath(c), outcomeRecord{Outcome: aborted})
}

func (p *s3Committer) checkParts(ctx context.Context, c *claim, parts []File) error {
	err := store.ForEach(parts, func(part File) error {
		u, err := getJSON[store.Upload](ctx, p.bucket, p.uploadPath(c.Job, part.ID))
		if err == nil {
			err = p.bucket.CheckUpload(ctx, u)
		}
		if store.IsMissing(err) {
			return lostPartError(part)
		}
		return err
	})
	if err != nil {
		return err
	}
	// Checking that the output was absent and claiming it were two requests, so another job may have published in between.
	if c.Made > 0 {
		if old, _, err := p.oldParts(ctx, nil); err != nil {
			return err
		} else if len(old) > 0 {
			return spec.Failf(spec.CauseData, "the output %s%s already exists: another job wrote it first", p.bucket, p.dir)
		}
	}
	return nil
}

// commit writes the outcome unless there is one. That conditional write is the commit.
func (p *s3Committer) commit(ctx context.Context, c *claim, parts []File) error {
	return p.putNew(ctx, p.outcomePath(c), outcomeRecord{committed, parts})
}

func (p *s3Committer) committedParts(ctx context.Context, c *claim) ([]File, error) {
	record, err := getJSON[outcomeRecord](ctx, p.bucket, p.outcomePath(c))
	if err != nil {
		return nil, err
	}
	return record.Parts, nil
}

// oldParts returns the old output's sub-folders, and its parts except those that the given parts will overwrite.
func (p *s3Committer) oldParts(ctx context.Context, parts []File) (paths, folders []string, err error) {
	overwritten := map[string]bool{store.Join(p.dir, store.SuccessName): true}
	for _, part := range parts {
		overwritten[store.Join(p.dir, part.Name)] = true
	}
	old, err := oldOutput(ctx, p.bucket, p.dir)
	for _, entry := range old {
		if entry.Dir {
			folders = append(folders, entry.Path)
		} else if !overwritten[entry.Path] {
			paths = append(paths, entry.Path)
		}
	}
	return paths, folders, err
}

// deleteUnderClaim deletes objects, unless the claim has ended. See s3Committer.
func (p *s3Committer) deleteUnderClaim(ctx context.Context, c *claim, paths ...string) error {
	return store.ForEach(paths, func(path string) (err error) {
		for range deleteTries {
			etag, _, headErr := p.bucket.Head(ctx, path)
			if err := cmp.Or(store.IgnoreMissing(headErr), p.checkClaim(ctx, c)); err != nil || headErr != nil {
				return err
			}
			if err = p.bucket.DeleteVersion(ctx, path, etag); !errors.Is(err, fs.ErrExist) {
				break
			}
		}
		return err
	})
}

func (p *s3Committer) replace(ctx context.Context, c *claim, parts []File) error {
	if c.File != "" {
		return p.completeAll(ctx, c, store.Dir(p.dir), parts)
	}
	success := store.Join(p.dir, store.SuccessName)
	switch _, found, err := p.bucket.Head(ctx, success); {
	case err == nil && found == c.Nonce:
		return nil
	case err == nil:
		if err := p.deleteUnderClaim(ctx, c, success); err != nil {
			return err
		}
	case !store.IsMissing(err):
		return err
	}
	old, folders, err := p.oldParts(ctx, parts)
	if c.KeepOtherFolders {
		leaves := leafFolders(parts)
		old, folders = slices.DeleteFunc(old, func(path string) bool {
			return leaves[strings.TrimPrefix(store.Dir(path), p.dir+"/")].Name == ""
		}), nil
	}
	if err == nil {
		err = p.deleteUnderClaim(ctx, c, old...)
	}
	if err == nil {
		p.bucket.DeleteFolderMarkers(ctx, folders...)
		err = p.completeAll(ctx, c, p.dir, parts)
	}
	if err != nil || c.Unmarked {
		return err
	}
	if err := p.checkClaim(ctx, c); err != nil {
		return err
	}
	return p.bucket.PutMarker(ctx, success, c.Nonce)
}

func (p *s3Committer) release(ctx context.Context, c *claim, result outcome) error {
	staging := stagingDir(p.dir, c.Job)
	uploads, err := p.ownUploads(ctx, c)
	if err != nil {
		return err
	}
	objects, err := p.bucket.Paths(ctx, store.Join(staging, ""))
	if err != nil {
		return err
	}
	// If the claim is still there after the listing, none of those uploads belongs to a later job.
	if err := p.checkClaim(ctx, c); err != nil {
		return err
	}
	if err := store.ForEach(uploads, func(u *store.Upload) error { return p.bucket.AbortUpload(ctx, u) }); err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(path string) bool { return path == p.outcomePath(c) })
	if err := p.bucket.DeleteAll(ctx, objects, staging); err != nil {
		return err
	}
	if err := p.deleteUnderClaim(ctx, c, p.ownerPath()); err != nil {
		return err
	}
	if err := p.removeLeftovers(ctx, c.Job); err != nil {
		return err
	}
	if result == aborted && c.Made > 0 || c.File != "" {
		p.bucket.DeleteFolderMarkers(ctx, p.dir)
	}
	return nil
}

// ownUploads returns the unfinished uploads of the claim's job.
func (p *s3Committer) ownUploads(ctx context.Context, c *claim) ([]*store.Upload, error) {
	all, err := p.bucket.Uploads(ctx, store.Join(p.dir, ""))
	var own []*store.Upload
	for i := 0; err == nil && i < len(all); i++ {
		dir := store.Dir(all[i].Path)
		isOwn := dir == p.dir || store.Inside(dir, stagingDir(p.dir, c.Job))
		if !isOwn && partNamePattern.MatchString(store.Base(all[i].Path)) {
			isOwn, err = p.isOwnSubfolder(ctx, dir)
		}
		if isOwn {
			own = append(own, all[i])
		}
	}
	if err != nil || c.File == "" {
		return own, err
	}
	all, err = p.bucket.Uploads(ctx, p.filePath(c))
	return append(own, slices.DeleteFunc(all, func(u *store.Upload) bool { return u.Path != p.filePath(c) })...), err
}

// isOwnSubfolder reports whether a folder below the output is not part of another job's output.
func (p *s3Committer) isOwnSubfolder(ctx context.Context, dir string) (bool, error) {
	for ; dir != p.dir; dir = store.Dir(dir) {
		if other, err := (&s3Committer{p.bucket, dir}).readClaim(ctx); other != nil || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (p *s3Committer) removeLeftovers(ctx context.Context, job string) error {
	below := store.Join(p.dir, store.TemporaryName+"/")
	objects, err := p.bucket.Paths(ctx, below+job)
	if err != nil || len(objects) == 0 {
		return err
	}
	c, err := p.readClaim(ctx)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(path string) bool {
		match := strayRecord.FindStringSubmatch(path[len(below):])
		return match == nil || c != nil && c.Job == match[1]
	})
	if len(objects) == 0 {
		return nil
	}
	return p.bucket.DeleteAll(ctx, objects, store.Join(p.dir, store.TemporaryName))
}
