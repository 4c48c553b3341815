package store

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"strconv"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// Attributes are what a copy can take over from its source, besides the content.
type Attributes struct {
	Perm fs.FileMode
	// Modified is left as it is if it is zero.
	Modified time.Time
}

// An attributeStore is a store whose files have permissions: any but S3.
type attributeStore interface {
	setAttributes(ctx context.Context, path string, a Attributes) error
}

func setAttributes(ctx context.Context, s Store, path string, a Attributes) error {
	if s, ok := s.(attributeStore); ok {
		return s.setAttributes(ctx, path, a)
	}
	return errors.ErrUnsupported
}

// Restrict takes from group and others the permissions on a file that allowed does not give them.
func Restrict(ctx context.Context, s Store, path string, allowed fs.FileMode) error {
	allowed |= 0o700
	file, err := s.Stat(ctx, path)
	if err != nil || file.Perm&^allowed == 0 {
		return err
	}
	return setAttributes(ctx, s, path, Attributes{Perm: file.Perm & allowed})
}

// SetAttributes changes a file or a folder. In S3 it fails with errors.ErrUnsupported.
func (c *Client) SetAttributes(ctx context.Context, path string, a Attributes) error {
	s, within, err := c.Locate(path)
	if err != nil {
		return err
	}
	return PathError("chmod", path, setAttributes(ctx, s, within, a))
}

func (d *diskStore) setAttributes(_ context.Context, path string, a Attributes) error {
	if err := d.tree.Chmod(path, a.Perm.Perm()); err != nil || a.Modified.IsZero() {
		return err
	}
	return d.tree.Chtimes(path, a.Modified, a.Modified)
}

func (s *remoteShares) setAttributes(ctx context.Context, path string, a Attributes) error {
	return s.call(ctx, "attributes", url.Values{
		"path": {path}, "perm": {strconv.Itoa(int(a.Perm))}, "modified": {a.Modified.UTC().Format(time.RFC3339Nano)},
	}, nil, nil)
}

func (h *shareHandler) setAttributes(ctx context.Context, query url.Values) error {
	perm, permErr := number(query, "perm")
	modified, timeErr := time.Parse(time.RFC3339Nano, query.Get("modified"))
	if err := errors.Join(permErr, timeErr); err != nil {
		return err
	}
	return h.disk.setAttributes(ctx, query.Get("path"), Attributes{fs.FileMode(perm), modified})
}

func (s *hdfsStore) setAttributes(ctx context.Context, path string, a Attributes) error {
	return s.call(ctx, func(client *hdfs.Client) error {
		// The time goes first, since HDFS wants permission to write for it.
		if !a.Modified.IsZero() {
			if err := client.Chtimes(path, a.Modified, a.Modified); err != nil {
				return err
			}
		}
		return client.Chmod(path, a.Perm.Perm())
	})
}
