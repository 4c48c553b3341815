package store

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
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/minio/minio-go/v7"

	"github.com/shuffled/shuffled/internal/spec"
)

// Bucket is the Store for one S3 bucket. A folder exists if some key starts with its path and a slash. That may be just the folder
// marker, an empty object whose key ends in the slash.
type Bucket struct {
	name string
	// directory marks a directory bucket (S3 Express), which lists only prefixes that end in a slash, and takes no MD5.
	directory   bool
	endpoint    *url.URL
	credentials *aws.CredentialsCache // nil if requests are anonymous
	rules       spec.S3Rules
	transport   *http.Transport
	client      atomic.Pointer[regionClient]
}

func (b *Bucket) String() string { return "s3://" + b.name }

func (b *Bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

func keyOf(path string) string { return path[1:] }

// keysBelow returns the prefix of the keys in a folder.
func keysBelow(dir string) string { return Join(dir, "")[1:] }

func describeObject(object minio.ObjectInfo) File {
	return File{Size: object.Size, Modified: object.LastModified, Version: object.ETag}
}

func (b *Bucket) head(ctx context.Context, path string) (object minio.ObjectInfo, err error) {
	err = b.send(ctx, func(core *minio.Core) (err error) {
		object, err = core.StatObject(ctx, b.name, keyOf(path), minio.StatObjectOptions{})
		if status := minio.ToErrorResponse(err).StatusCode; status != http.StatusBadRequest && status != http.StatusForbidden {
			return err
		}
		// The reply to a HEAD has no body, so only a GET tells why it was refused.
		body, _, _, why := core.GetObject(ctx, b.name, keyOf(path), minio.GetObjectOptions{})
		if why == nil {
			body.Close()
		}
		return cmp.Or(why, err)
	})
	return object, err
}

// An s3Entry is an object in a listing. The library's own type is four times as large.
type s3Entry struct {
	Key string
	File
}

// scan lists keys, page after page, until it has limit of them (0: all).
func (b *Bucket) scan(ctx context.Context, prefix string, recursive bool, limit int) (objects []s3Entry, err error) {
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: recursive, MaxKeys: limit}
	if b.directory {
		options.Prefix = prefix[:strings.LastIndex(prefix, "/")+1]
	}
	var budget ListBudget
	err = b.send(ctx, func(core *minio.Core) error {
		objects, budget = nil, NewListBudget(ctx)
		for object := range core.ListObjectsIter(ctx, b.name, options) {
			if object.Err != nil {
				return object.Err
			}
			if !strings.HasPrefix(object.Key, prefix) || !budget.admit(len(object.Key)) {
				continue
			}
			if objects = append(objects, s3Entry{object.Key, describeObject(object)}); len(objects) == limit {
				break
			}
		}
		// The library ends a cancelled listing as if it were complete.
		return ctx.Err()
	})
	return objects, cmp.Or(err, budget.Err())
}

// Stat treats an empty object as a folder if there are keys below its name, since some tools mark folders that way.
func (b *Bucket) Stat(ctx context.Context, path string) (File, error) {
	object, headErr := minio.ObjectInfo{}, fs.ErrNotExist
	if path != "/" {
		object, headErr = b.head(ctx, path)
	}
	if object.Size != 0 || IgnoreMissing(headErr) != nil {
		return describeObject(object), headErr
	}
	below, err := b.scan(ctx, keysBelow(path), true, 1)
	if err != nil || len(below) > 0 || path == "/" {
		return File{Dir: err == nil}, err
	}
	return describeObject(object), headErr
}

// checkNotAlsoFolder refuses an input that names both an object with content and a folder, as only S3 allows.
func (c *Client) checkNotAlsoFolder(ctx context.Context, file File) error {
	s, within, err := c.Locate(file.Path)
	b, inS3 := s.(*Bucket)
	if !inS3 || file.Dir {
		return err
	}
	below, err := b.scan(ctx, keysBelow(within), true, 1)
	if len(below) > 0 {
		return spec.Failf(spec.CauseRequest, "the input %s is both an object and a folder: rename the object, or write %s/* for the folder", file.Path, file.Path)
	} else if errors.Is(err, fs.ErrPermission) {
		return nil // One may be allowed to read an object, but not to list.
	}
	return PathError("list", file.Path, err)
}

func (b *Bucket) List(ctx context.Context, dir, prefix string) ([]File, error) {
	objects, err := b.scan(ctx, keysBelow(dir)+prefix, false, 0)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 && prefix == "" {
		if file, err := b.Stat(ctx, dir); err != nil || file.Dir {
			return nil, err
		}
		return nil, syscall.ENOTDIR
	}
	folders := map[string]bool{}
	for _, object := range objects {
		if key, isDir := strings.CutSuffix(object.Key, "/"); isDir {
			folders[key] = true
		}
	}
	var files []File
	for _, object := range objects {
		name, isDir := strings.CutSuffix(strings.TrimPrefix(object.Key, keysBelow(dir)), "/")
		switch {
		case name == "" && isDir:
			return nil, spec.Failf(spec.CauseRequest, "%s/%s has two slashes in a row, so it is no path", b, object.Key)
		case name == "." || name == "..":
			// If this were copied to a disk, it would lead out of the target folder.
			return nil, spec.Failf(spec.CauseRequest, "%s/%s has %q for a name, so it is no path", b, object.Key, name)
		case isDir:
			files = append(files, File{Path: name, Dir: true})
		case name != "" && (object.Size > 0 || !folders[object.Key]):
			object.Path = name
			files = append(files, object.File)
		}
	}
	return files, nil
}

func (b *Bucket) Open(ctx context.Context, file File, offset, expect int64) (io.ReadCloser, error) {
	fetch := func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
		var options minio.GetObjectOptions
		if err := errors.Join(options.SetMatchETag(file.Version), options.SetRange(offset, offset+length-1)); err != nil {
			return nil, err
		}
		body, object, err := b.get(ctx, file.Path, options)
		if errors.Is(err, fs.ErrExist) || errors.Is(err, ErrChanged) {
			_, err = b.head(ctx, file.Path)
			return nil, cmp.Or(err, ErrChanged)
		} else if err != nil {
			return nil, err
		}
		// A server that ignored If-Match or Range would otherwise give the wrong bytes.
		if object.ETag != file.Version {
			err = ErrChanged
		} else if object.Size >= 0 && object.Size != length {
			err = fmt.Errorf("S3 sent %d bytes for a range of %d", object.Size, length)
		} else if meta := object.UserMetadata; cmp.Or(meta["X-Amz-Key"], meta["X-Amz-Key-V2"], meta["X-Amz-3"]) != "" {
			err = &describedError{"the object was encrypted by the client that wrote it, which is not supported: decrypt it first", fs.ErrPermission}
		}
		if err != nil {
			body.Close()
			return nil, err
		}
		return body, nil
	}
	return openRemote(ctx, b, b.String(), fetch, file, offset, expect)
}

func (b *Bucket) get(ctx context.Context, path string, options minio.GetObjectOptions) (body io.ReadCloser, object minio.ObjectInfo, err error) {
	err = b.send(ctx, func(core *minio.Core) (err error) {
		body, object, _, err = core.GetObject(ctx, b.name, keyOf(path), options)
		return err
	})
	return body, object, err
}

func (b *Bucket) putObject(ctx context.Context, path string, content []byte, options minio.PutObjectOptions) error {
	return b.putAsGiven(ctx, path, content, protect(options, b.rules))
}

// putAsGiven leaves the object's encryption and ACL to the caller.
func (b *Bucket) putAsGiven(ctx context.Context, path string, content []byte, options minio.PutObjectOptions) error {
	options.DisableContentSha256 = true
	md5Sum, sha256Sum := b.checksums(content)
	return b.send(ctx, func(core *minio.Core) error {
		_, err := core.PutObject(ctx, b.name, keyOf(path), bytes.NewReader(content), int64(len(content)), md5Sum, sha256Sum, options)
		return err
	})
}

// Delete deletes an object. It is no error if there is none.
func (b *Bucket) Delete(ctx context.Context, path string) error {
	return IgnoreMissing(b.send(ctx, func(core *minio.Core) error {
		return core.RemoveObject(ctx, b.name, keyOf(path), minio.RemoveObjectOptions{})
	}))
}

// DeleteVersion fails with fs.ErrExist if the object has another ETag, on a server that has conditional deletes.
func (b *Bucket) DeleteVersion(ctx context.Context, path, etag string) error {
	return IgnoreMissing(b.send(ctx, func(core *minio.Core) error {
		err := core.RemoveObject(context.WithValue(ctx, ifMatch{}, etag), b.name, keyOf(path), minio.RemoveObjectOptions{})
		if minio.ToErrorResponse(err).StatusCode == http.StatusNotImplemented {
			return core.RemoveObject(ctx, b.name, keyOf(path), minio.RemoveObjectOptions{})
		}
		return err
	}))
}

// DeleteAll deletes objects that lie below top, and the folders that this empties.
func (b *Bucket) DeleteAll(ctx context.Context, paths []string, top string) error {
	err := ForEach(paths, func(path string) error { return b.Delete(ctx, path) })
	if err == nil {
		b.DeleteFolderMarkers(ctx, foldersOf(paths, top)...)
	}
	return err
}

// DeleteFolderMarkers deletes the markers of folders, in the given order. A server that has real folders, such as SeaweedFS, would
// otherwise go on listing empty ones. It does not delete a folder that still holds anything.
func (b *Bucket) DeleteFolderMarkers(ctx context.Context, dirs ...string) {
	for _, dir := range dirs {
		_ = b.Delete(ctx, dir+"/")
	}
}

// foldersOf returns top and the folders below it that hold these objects, the innermost first.
func foldersOf(paths []string, top string) []string {
	dirs := map[string]bool{top: true}
	for _, path := range paths {
		for dir := Dir(path); Inside(dir, top) && !dirs[dir]; dir = Dir(dir) {
			dirs[dir] = true
		}
	}
	return slices.SortedFunc(maps.Keys(dirs), func(a, b string) int { return strings.Compare(b, a) })
}

func (b *Bucket) Mkdir(ctx context.Context, path string) error {
	return b.putObject(ctx, path+"/", nil, minio.PutObjectOptions{})
}

func (b *Bucket) Remove(ctx context.Context, path string) error {
	object, headErr := b.head(ctx, path)
	if IgnoreMissing(headErr) != nil {
		return headErr
	} else if object.Size != 0 {
		return b.Delete(ctx, path)
	}
	below, err := b.scan(ctx, keysBelow(path), true, 2)
	switch {
	case err != nil:
		return err
	case len(below) > 1 || len(below) == 1 && below[0].Key != keysBelow(path):
		return syscall.ENOTEMPTY
	case len(below) == 1:
		if err := b.Delete(ctx, path+"/"); err != nil || headErr != nil {
			return err
		}
	case headErr != nil:
		b.DeleteFolderMarkers(ctx, path)
		return fs.ErrNotExist
	}
	return b.Delete(ctx, path)
}

// Rename copies on the server and then deletes. It is not atomic, and publishing does not use it.
func (b *Bucket) Rename(ctx context.Context, from, to string) error {
	file, err := b.Stat(ctx, from)
	objects := []s3Entry{{keyOf(from), file}}
	if file.Dir {
		objects, err = b.scan(ctx, keysBelow(from), true, 0)
	}
	if err != nil {
		return err
	}
	err = ForEach(objects, func(object s3Entry) error {
		target := to + strings.TrimPrefix(object.Key, keyOf(from))
		if strings.HasSuffix(object.Key, "/") && object.Size == 0 {
			return b.putObject(ctx, target, nil, minio.PutObjectOptions{})
		}
		return b.copy(ctx, "/"+object.Key, target)
	})
	if err != nil {
		return err
	} else if !file.Dir {
		return b.Delete(ctx, from)
	}
	if marker, err := b.head(ctx, from); err == nil && marker.Size == 0 {
		objects = append(objects, s3Entry{Key: marker.Key})
	}
	return b.DeleteAll(ctx, pathsOf(objects), from)
}
