package store

import (
	"context"
	"io"

	"github.com/minio/minio-go/v7"
)

// This file has the operations on single objects that package commit needs, because S3 cannot rename.

// markName is the user metadata that holds an object's mark: a short text that tells who wrote the object.
const markName = "Shuffled-Id"

func withMark(mark string) minio.PutObjectOptions {
	if mark == "" {
		return minio.PutObjectOptions{}
	}
	return minio.PutObjectOptions{UserMetadata: map[string]string{markName: mark}}
}

// Head returns an object's ETag and its mark.
func (b *Bucket) Head(ctx context.Context, path string) (etag, mark string, err error) {
	object, err := b.head(ctx, path)
	return object.ETag, object.UserMetadata[markName], err
}

// Get returns the content of a small object.
func (b *Bucket) Get(ctx context.Context, path string) ([]byte, error) {
	body, _, err := b.get(ctx, path, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// PutNew writes a small object, or fails with fs.ErrExist if there is one at path.
func (b *Bucket) PutNew(ctx context.Context, path string, content []byte) error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return b.putObject(ctx, path, content, options)
}

// PutMarker writes an empty object that carries mark.
func (b *Bucket) PutMarker(ctx context.Context, path, mark string) error {
	return b.putObject(ctx, path, nil, withMark(mark))
}

// Paths returns the paths of all objects that start with prefix, at any depth.
func (b *Bucket) Paths(ctx context.Context, prefix string) ([]string, error) {
	objects, err := b.scan(ctx, keyOf(prefix), true, 0)
	return pathsOf(objects), err
}

func pathsOf(objects []s3Entry) []string {
	paths := make([]string, len(objects))
	for i, object := range objects {
		paths[i] = "/" + object.Key
	}
	return paths
}

// CheckUpload fails with fs.ErrNotExist if an upload has been completed or aborted.
func (b *Bucket) CheckUpload(ctx context.Context, u *Upload) error {
	return b.send(ctx, func(core *minio.Core) error {
		_, err := core.ListObjectParts(ctx, b.name, keyOf(u.Path), u.ID, 0, 1)
		return err
	})
}
