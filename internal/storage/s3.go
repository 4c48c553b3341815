package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"

	"github.com/minio/minio-go/v7"

	"github.com/shuffled/shuffled/internal/api"
)

// bucket is an S3 bucket. A folder is a prefix that some key has, if only the marker that ends in a slash.
type bucket struct {
	name      string
	core      *minio.Core
	transport *http.Transport
}

func (b *bucket) String() string { return "s3://" + b.name }

func (b *bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

func keyOf(path string) string { return path[1:] }

// keysBelow returns the prefix of the keys in a folder.
func keysBelow(dir string) string { return Join(dir, "")[1:] }

// translate gives an error of the library the meaning that it would have on a disk. The server's own message is
// left out where it could repeat a key's ID.
func (b *bucket) translate(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	reply, answered := errors.AsType[minio.ErrorResponse](err)
	switch status := reply.StatusCode; {
	case !answered, status >= 500, status == http.StatusTooManyRequests, reply.Code == "InternalError", reply.Code == "SlowDown":
		return unavailable(ctx, b.String(), err)
	case reply.Code == "NoSuchBucket":
		return api.Failf(api.CauseRequest, "the bucket %s does not exist", b)
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		return &worded{fmt.Sprintf("S3 refuses (%s): check this machine's AWS credentials; an instance's role is used only if a setting asks", reply.Code), fs.ErrPermission}
	case status == http.StatusPreconditionFailed, reply.Code == "ConditionalRequestConflict":
		return fs.ErrExist
	}
	return fmt.Errorf("S3 refuses (%s): %s", reply.Code, reply.Message)
}

func describeObject(object minio.ObjectInfo) File {
	return File{Size: object.Size, Modified: object.LastModified, Version: object.ETag}
}

func (b *bucket) head(ctx context.Context, path string) (minio.ObjectInfo, error) {
	object, err := b.core.StatObject(ctx, b.name, keyOf(path), minio.StatObjectOptions{})
	return object, b.translate(ctx, err)
}

// scan lists keys, page after page, until it has limit of them (0: all).
func (b *bucket) scan(ctx context.Context, prefix string, recursive bool, limit int) ([]minio.ObjectInfo, error) {
	var objects []minio.ObjectInfo
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: recursive, MaxKeys: limit}) {
		if object.Err != nil {
			return nil, b.translate(ctx, object.Err)
		}
		if objects = append(objects, object); len(objects) == limit {
			break
		}
	}
	// The library ends a cancelled listing as if it were complete.
	return objects, ctx.Err()
}

func (b *bucket) stat(ctx context.Context, path string) (File, error) {
	if path != "/" {
		if object, err := b.head(ctx, path); !missing(err) {
			return describeObject(object), err
		}
	}
	objects, err := b.scan(ctx, keysBelow(path), true, 1)
	if err == nil && len(objects) == 0 && path != "/" {
		err = fs.ErrNotExist
	}
	return File{Dir: err == nil}, err
}

func (b *bucket) list(ctx context.Context, dir, prefix string) ([]File, error) {
	objects, err := b.scan(ctx, keysBelow(dir)+prefix, false, 0)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 && prefix == "" {
		if file, err := b.stat(ctx, dir); err != nil || file.Dir {
			return nil, err
		}
		return nil, syscall.ENOTDIR
	}
	var files []File
	for _, object := range objects {
		name, isDir := strings.CutSuffix(strings.TrimPrefix(object.Key, keysBelow(dir)), "/")
		switch {
		case name == "" && isDir:
			return nil, api.Failf(api.CauseRequest, "%s/%s has two slashes in a row, so it is no path", b, object.Key)
		case name == "." || name == "..":
			// Copied to a disk, it would lead out of the target folder.
			return nil, api.Failf(api.CauseRequest, "%s/%s has %q for a name, so it is no path", b, object.Key, name)
		case isDir:
			files = append(files, File{Path: name, Dir: true})
		case name != "":
			file := describeObject(object)
			file.Path = name
			files = append(files, file)
		}
	}
	return files, nil
}

func (b *bucket) open(ctx context.Context, file File, offset, expect int64) (io.ReadCloser, error) {
	fetch := func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
		var options minio.GetObjectOptions
		if err := errors.Join(options.SetMatchETag(file.Version), options.SetRange(offset, offset+length-1)); err != nil {
			return nil, err
		}
		body, object, _, err := b.core.GetObject(ctx, b.name, keyOf(file.Path), options)
		if status := minio.ToErrorResponse(err).StatusCode; status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable {
			_, err = b.head(ctx, file.Path)
			return nil, cmp.Or(err, errChanged)
		} else if err != nil {
			return nil, b.translate(ctx, err)
		}
		// A server that ignored either header would otherwise give wrong bytes.
		if object.ETag != file.Version {
			err = errChanged
		} else if object.Size >= 0 && object.Size != length {
			err = fmt.Errorf("S3 sent %d bytes for a range of %d", object.Size, length)
		}
		if err != nil {
			body.Close()
			return nil, err
		}
		return body, nil
	}
	return openRemote(ctx, b, b.String(), fetch, file, offset, expect)
}

func (b *bucket) putObject(ctx context.Context, path string, content []byte, options minio.PutObjectOptions) error {
	options.DisableContentSha256 = true
	_, err := b.core.PutObject(ctx, b.name, keyOf(path), bytes.NewReader(content), int64(len(content)), contentMD5(content), "", options)
	return b.translate(ctx, err)
}

func (b *bucket) delete(ctx context.Context, path string) error {
	return unlessMissing(b.translate(ctx, b.core.RemoveObject(ctx, b.name, keyOf(path), minio.RemoveObjectOptions{})))
}

// deleteAll deletes objects that lie below top, and the folders that this empties.
func (b *bucket) deleteAll(ctx context.Context, objects []minio.ObjectInfo, top string) error {
	err := each(objects, func(object minio.ObjectInfo) error { return b.delete(ctx, "/"+object.Key) })
	if err == nil {
		b.forget(ctx, foldersOf(objects, top)...)
	}
	return err
}

// forget deletes the markers of folders, in order. A server that keeps real folders, such as SeaweedFS, would go on
// listing them though they are empty; it keeps one that is not.
func (b *bucket) forget(ctx context.Context, dirs ...string) {
	for _, dir := range dirs {
		_ = b.delete(ctx, dir+"/")
	}
}

// foldersOf returns top and the folders below it that hold these objects, the innermost first.
func foldersOf(objects []minio.ObjectInfo, top string) []string {
	dirs := map[string]bool{top: true}
	for _, object := range objects {
		for dir := Dir("/" + object.Key); inside(dir, top) && !dirs[dir]; dir = Dir(dir) {
			dirs[dir] = true
		}
	}
	return slices.SortedFunc(maps.Keys(dirs), func(a, b string) int { return strings.Compare(b, a) })
}

func (b *bucket) mkdir(ctx context.Context, path string) error {
	return b.putObject(ctx, path+"/", nil, minio.PutObjectOptions{})
}

func (b *bucket) remove(ctx context.Context, path string) error {
	if _, err := b.head(ctx, path); err == nil {
		return b.delete(ctx, path)
	} else if !missing(err) {
		return err
	}
	switch objects, err := b.scan(ctx, keysBelow(path), true, 2); {
	case err != nil:
		return err
	case len(objects) == 0:
		b.forget(ctx, path)
		return fs.ErrNotExist
	case len(objects) > 1 || objects[0].Key != keysBelow(path):
		return syscall.ENOTEMPTY
	}
	return b.delete(ctx, path+"/")
}

// rename copies on the server and then deletes. It is not atomic, and publishing does not use it.
func (b *bucket) rename(ctx context.Context, from, to string) error {
	file, err := b.stat(ctx, from)
	objects := []minio.ObjectInfo{{Key: keyOf(from), Size: file.Size}}
	if file.Dir {
		objects, err = b.scan(ctx, keysBelow(from), true, 0)
	}
	if err != nil {
		return err
	}
	err = each(objects, func(object minio.ObjectInfo) error {
		target := to + strings.TrimPrefix(object.Key, keyOf(from))
		if object.Size == 0 {
			return b.putObject(ctx, target, nil, minio.PutObjectOptions{})
		}
		_, err := b.core.ComposeObject(ctx, minio.CopyDestOptions{Bucket: b.name, Object: keyOf(target)}, minio.CopySrcOptions{Bucket: b.name, Object: object.Key})
		return b.translate(ctx, err)
	})
	if err != nil {
		return err
	} else if !file.Dir {
		return b.delete(ctx, from)
	}
	return b.deleteAll(ctx, objects, from)
}
