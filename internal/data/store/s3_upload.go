package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/shuffled/shuffled/internal/spec"
)

// S3 calls the pieces of a multipart upload parts. Here they are chunks, since a part is a file of a job's output. Every chunk but the
// last must have at least 5 MiB, and an upload may have 10,000.
const (
	S3Chunk     = 8 << 20
	s3MaxChunks = 10_000
)

// checksums returns the one checksum by which the bucket is to verify a request's content.
func (b *Bucket) checksums(content []byte) (md5Base64, sha256Hex string) {
	if b.directory {
		sum := sha256.Sum256(content)
		return "", hex.EncodeToString(sum[:])
	}
	sum := md5.Sum(content)
	return base64.StdEncoding.EncodeToString(sum[:]), ""
}

// An Upload is a multipart upload. Its object stays invisible until it is completed.
type Upload struct {
	Path  string   `json:"path"`
	ID    string   `json:"id"`
	ETags []string `json:"etags"`
}

// CompleteUpload makes an upload's object visible.
func (b *Bucket) CompleteUpload(ctx context.Context, u *Upload) error {
	chunks := make([]minio.CompletePart, len(u.ETags))
	for i, etag := range u.ETags {
		chunks[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
	}
	// S3 may report an error inside a 200 reply here. The library checks for that.
	return b.send(ctx, func(core *minio.Core) error {
		_, err := core.CompleteMultipartUpload(ctx, b.name, keyOf(u.Path), u.ID, chunks, minio.PutObjectOptions{})
		return err
	})
}

// AbortUpload discards an upload. It is no error if the upload is gone.
func (b *Bucket) AbortUpload(ctx context.Context, u *Upload) error {
	return IgnoreMissing(b.send(ctx, func(core *minio.Core) error { return core.AbortMultipartUpload(ctx, b.name, keyOf(u.Path), u.ID) }))
}

// Uploads lists the unfinished uploads whose paths start with prefix.
func (b *Bucket) Uploads(ctx context.Context, prefix string) ([]*Upload, error) {
	var uploads []*Upload
	var page minio.ListMultipartUploadsResult
	for more := true; more; more = page.IsTruncated {
		key, id := page.NextKeyMarker, page.NextUploadIDMarker
		err := b.send(ctx, func(core *minio.Core) (err error) {
			page, err = core.ListMultipartUploads(ctx, b.name, keyOf(prefix), key, id, "", 1000)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, u := range page.Uploads {
			uploads = append(uploads, &Upload{Path: "/" + u.Key, ID: u.UploadID})
		}
	}
	return uploads, nil
}

// An Uploader writes an Upload. It fills one chunk while it sends the one before.
type Uploader struct {
	Upload
	ctx    context.Context
	bucket *Bucket

	filling, sending []byte
	sent             chan error // nil unless a chunk is on its way; only its sender touches ETags
	err              error
}

// StartUpload starts a multipart upload, whose object will carry mark.
func (b *Bucket) StartUpload(ctx context.Context, path, mark string) (*Uploader, error) {
	u := &Uploader{Upload: Upload{Path: path}, ctx: ctx, bucket: b}
	return u, b.send(ctx, func(core *minio.Core) (err error) {
		u.ID, err = core.NewMultipartUpload(ctx, b.name, keyOf(path), protect(withMark(mark), b.rules))
		return err
	})
}

func (b *Bucket) Create(ctx context.Context, path string) (FileWriter, error) {
	return b.StartUpload(ctx, path, "")
}

func (u *Uploader) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && u.err == nil {
		if len(u.filling) == S3Chunk {
			u.send()
			continue
		}
		n := min(len(p)-written, S3Chunk-len(u.filling))
		// A task may write thousands of small files, which should not each allocate a whole chunk.
		if len(u.filling)+n > S3Chunk/16 {
			u.filling = slices.Grow(u.filling, S3Chunk-len(u.filling))
		}
		u.filling = append(u.filling, p[written:written+n]...)
		written += n
	}
	return written, u.err
}

func (u *Uploader) wait() error {
	if u.sent != nil {
		u.err, u.sent = cmp.Or(u.err, <-u.sent), nil
	}
	return u.err
}

// awaitTurn waits for the chunk that is on its way, and fails unless another may follow.
func (u *Uploader) awaitTurn() error {
	if u.wait() == nil && len(u.ETags) == s3MaxChunks {
		u.err = spec.Failf(spec.CauseData, "%s%s passes the limit of %v for one file in S3: write a folder, with --part-size or more reducers", u.bucket, u.Path, spec.Size(s3MaxChunks*S3Chunk))
	}
	return u.err
}

// Append adds the bytes from offset to size of an object in the same bucket. S3 copies long ranges by itself. Only what
// is needed to fill a chunk passes through this machine. Append calls progress after each request.
func (u *Uploader) Append(path string, offset, size int64, progress func()) error {
	const maxCopy = 256 << 20
	b := u.bucket
	for offset < size && u.err == nil {
		if len(u.filling) == S3Chunk {
			u.send()
			continue
		}
		n := min(size-offset, int64(S3Chunk-len(u.filling)))
		if n < S3Chunk {
			u.err = u.download(path, offset, n)
		} else if n = min(size-offset, maxCopy); u.awaitTurn() == nil {
			var reply minio.CompletePart
			u.err = b.send(u.ctx, func(core *minio.Core) (err error) {
				reply, err = core.CopyObjectPart(u.ctx, b.name, keyOf(path), b.name, keyOf(u.Path), u.ID, len(u.ETags)+1, offset, n, nil)
				return err
			})
			if u.ETags = append(u.ETags, reply.ETag); u.err == nil && reply.ETag == "" {
				u.err = unavailable(u.ctx, b.String(), errors.New("it did not finish a copy")) // an error inside a 200 reply
			}
		}
		offset += n
		progress()
	}
	return u.err
}

func (u *Uploader) download(path string, offset, length int64) error {
	file, err := u.bucket.Stat(u.ctx, path)
	if err != nil {
		return err
	}
	file.Path = path
	content, err := u.bucket.Open(u.ctx, file, offset, length)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.CopyN(u, content, length)
	return err
}

func (u *Uploader) send() {
	if u.awaitTurn() != nil {
		return
	}
	chunk, sent := u.filling, make(chan error, 1)
	u.filling, u.sending, u.sent = u.sending[:0], chunk, sent
	go func() {
		b := u.bucket
		options := minio.PutObjectPartOptions{DisableContentSha256: true}
		options.Md5Base64, options.Sha256Hex = b.checksums(chunk)
		var reply minio.ObjectPart
		err := b.send(u.ctx, func(core *minio.Core) (err error) {
			reply, err = core.PutObjectPart(u.ctx, b.name, keyOf(u.Path), u.ID, len(u.ETags)+1, bytes.NewReader(chunk), int64(len(chunk)), options)
			return err
		})
		u.ETags = append(u.ETags, reply.ETag)
		sent <- err
	}()
}

// Flush sends the last chunk. An upload needs at least one, even if the file is empty.
func (u *Uploader) Flush() error {
	if len(u.filling) > 0 || u.wait() == nil && len(u.ETags) == 0 {
		u.send()
	}
	return u.wait()
}

func (u *Uploader) Finish() error {
	err := u.Flush()
	if err == nil {
		err = u.bucket.CompleteUpload(u.ctx, &u.Upload)
	}
	if err != nil {
		u.Discard()
	}
	return err
}

// Discard aborts the upload. It first waits for the chunk in flight, since S3 may keep, and bill for, a chunk that arrives after the
// abort.
func (u *Uploader) Discard() {
	_ = u.wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 10*time.Second)
	defer cancel()
	_ = u.bucket.AbortUpload(ctx, &u.Upload)
}
