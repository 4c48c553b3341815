// Package store reads, writes and lists users' files wherever they lie: on a plain path, in a node's share (node://),
// in S3 (s3://) or in HDFS (hdfs://). Read store.go first: it has the Client, and the Store interface that each of the
// four implements. Package commit builds on it to publish a job's output.
//
// Every path given to it is one that Resolve returned, or lies below one. A Client is safe for concurrent use; a
// reader and a Writer are not.
//
// Errors about a job's inputs are *spec.Failure. The plain operations (Stat, List, Mkdir, …) return
// an *fs.PathError, which matches fs.ErrNotExist, fs.ErrExist or fs.ErrPermission in every store.
package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Options say how to reach the stores. With the zero value, all but node:// work.
type Options struct {
	// Peers are the nodes' addresses, by name, and Transport reaches them.
	Peers     map[string]string
	Transport http.RoundTripper
	// Self is the name of this node, and Shares are its shares. With them, it reads and writes those without the network.
	Self   string
	Shares []Share
	// Files sets the permissions, replication and encryption of new files.
	Files spec.FileRules
	// JobEnded, if set, reports whether a job of the given cluster has certainly ended. Package commit then releases its claim.
	JobEnded func(ctx context.Context, cluster, job string) bool
	// S3InstanceRole allows asking the machine's metadata service for credentials.
	S3InstanceRole bool
}

// Client reaches every store. It connects to each at its first use.
type Client struct {
	options Options
	mu      sync.Mutex
	stores  map[string]Store // by root, such as s3://bucket
	// s3Properties, unless nil, are used in place of the S3 properties in Hadoop's configuration files.
	s3Properties map[string]string
}

// File describes a file or a folder as it was when it was looked at.
type File struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Version is opaque, and differs once the content has changed. Open needs only Path, Size and Version.
	Version  string    `json:"version,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
	Dir      bool      `json:"dir,omitempty"`
	// Changed is when a file on a disk or in a share was last changed in any way, and Serial is its inode's number. Unlike Modified, no
	// program can set them.
	Changed time.Time `json:"changed,omitzero"`
	Serial  uint64    `json:"serial,omitempty"`
	// Digest is a hash of the content. Only files that a job with a cache has made itself have one.
	Digest string `json:"digest,omitempty"`
	// Perm holds the permission bits. S3 has none.
	Perm fs.FileMode `json:"perm,omitempty"`
	// Link marks a symbolic link. The other fields describe its target.
	Link bool `json:"link,omitempty"`
	// Inode identifies a folder on a disk or in HDFS, so that two paths to one folder can be recognised. It is empty in S3.
	Inode string `json:"inode,omitempty"`
	// Special marks what is neither a file nor a folder: a pipe, a device, a link that leads nowhere.
	Special bool `json:"special,omitempty"`
	// BlockSize is set if the store keeps the file in blocks. Splits are best cut between blocks.
	BlockSize int64 `json:"block_size,omitempty"`
	// Hosts are the node names or hosts that hold each block, or the whole file if it has no blocks. Expand sets them.
	Hosts [][]string `json:"hosts,omitempty"`
}

// HostsAt returns the node names or hosts that hold the byte at offset.
func (f File) HostsAt(offset int64) []string {
	var block int64
	if f.BlockSize > 0 {
		block = offset / f.BlockSize
	}
	if block >= int64(len(f.Hosts)) {
		return nil
	}
	return f.Hosts[block]
}

// A Store is one file system or bucket. It takes absolute paths without a scheme or host. Stat leaves File.Path empty, and List sets
// it to the bare name.
type Store interface {
	Stat(ctx context.Context, path string) (File, error)
	// List returns the entries of dir whose names start with prefix, in any order.
	List(ctx context.Context, dir, prefix string) ([]File, error)
	// Open reads a file from offset to its end. It fails with ErrChanged if the file no longer has file.Version. For expect, see
	// Client.Open.
	Open(ctx context.Context, file File, offset, expect int64) (io.ReadCloser, error)
	// Create starts a new file in a folder that exists.
	Create(ctx context.Context, path string) (FileWriter, error)
	// Mkdir makes a new folder in one that exists.
	Mkdir(ctx context.Context, path string) error
	// Rename may replace a file or an empty folder. It fails with fs.ErrExist for a folder that holds anything.
	Rename(ctx context.Context, from, to string) error
	// Remove removes a file, a link or an empty folder. It fails with fs.ErrExist for a folder that holds anything.
	Remove(ctx context.Context, path string) error
}

// A FileWriter fills a new file. Exactly one of finish and discard is called.
type FileWriter interface {
	io.Writer
	// Finish makes the content durable.
	Finish() error
	// Discard frees the writer. It does not remove the file, whose content is then undefined.
	Discard()
}

// New returns a client. It does no I/O.
func New(options Options) *Client {
	return &Client{options: options, stores: map[string]Store{}}
}

// Close ends the client's connections.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, s := range c.stores {
		if closer, ok := s.(io.Closer); ok {
			errs = append(errs, closer.Close())
		}
	}
	clear(c.stores)
	return errors.Join(errs...)
}

// Mount makes the client use s for the paths below root, such as node://name. Tests mount stores that fail on demand.
func (c *Client) Mount(root string, s Store) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stores[root] = s
}

func (c *Client) Options() Options { return c.options }

// Locate returns the store that holds path, and the path within it.
func (c *Client) Locate(path string) (Store, string, error) {
	root, within := SplitRoot(path)
	if !IsPlain(within) {
		return nil, "", spec.Failf(spec.CauseRequest, "%q is neither an absolute path nor a URL", path)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stores[root] == nil {
		s, err := c.connect(root)
		if err != nil {
			return nil, "", err
		}
		c.stores[root] = s
	}
	return c.stores[root], within, nil
}

func (c *Client) connect(root string) (Store, error) {
	var umask fs.FileMode
	if text := c.options.Files.Umask; text != "" {
		var err error
		if umask, err = spec.ParseUmask(text); err != nil {
			return nil, spec.Failf(spec.CauseRequest, "setting output.umask=%s: %v", text, err)
		}
	}
	switch scheme, host, _ := strings.Cut(root, "://"); scheme {
	case "":
		return &diskStore{tree: osTree{}, umask: umask}, nil
	case "node":
		return c.connectNode(host, umask)
	case "s3":
		return c.connectS3(host)
	case "hdfs":
		return connectHDFS(host, c.options.Files)
	}
	return nil, unknownScheme(root)
}

// Stat describes a file or a folder, following links.
func (c *Client) Stat(ctx context.Context, path string) (File, error) {
	s, within, err := c.Locate(path)
	if err != nil {
		return File{}, err
	}
	file, err := s.Stat(ctx, within)
	file.Path = path
	return file, PathError("stat", path, err)
}

// IsLink reports whether a path is a symbolic link, as far as a listing of its folder can tell.
func (c *Client) IsLink(ctx context.Context, path string) bool {
	files, _ := c.listPrefix(ctx, Dir(path), Base(path))
	return len(files) > 0 && files[0].Path == path && files[0].Link
}

// List returns all that a folder holds, hidden names too, sorted by path.
func (c *Client) List(ctx context.Context, dir string) ([]File, error) {
	return c.listPrefix(ctx, dir, "")
}

func (c *Client) listPrefix(ctx context.Context, dir, prefix string) ([]File, error) {
	s, within, err := c.Locate(dir)
	if err != nil {
		return nil, err
	}
	files, err := s.List(ctx, within, prefix)
	if err != nil {
		return nil, PathError("list", dir, err)
	}
	for i := range files {
		files[i].Path = Join(dir, files[i].Path)
	}
	slices.SortFunc(files, byPath)
	return files, nil
}

func byPath(a, b File) int { return strings.Compare(a.Path, b.Path) }

// Open reads one version of a file, from offset to its end. Expect is about how many bytes the caller will read,
// or 0 for all: a remote store is asked for that many first. If the file has changed, or changes while it is read,
// Open or Read fails with a CauseData failure that names it. A read that the network cuts off resumes by itself.
func (c *Client) Open(ctx context.Context, file File, offset, expect int64) (io.ReadCloser, error) {
	path := file.Path
	s, within, err := c.Locate(path)
	if err != nil {
		return nil, err
	}
	file.Path = within
	r, err := s.Open(ctx, file, offset, expect)
	if err != nil {
		return nil, readFailure(path, err)
	}
	return &reader{r, path}, nil
}

// reader turns a store's read errors into failures that name the input.
type reader struct {
	io.ReadCloser
	path string
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare EOF is the end of the file
		err = readFailure(r.path, err)
	}
	return n, err
}

// WriterMemory returns the bytes of buffers that writing one file at path takes.
func WriterMemory(path string) int64 {
	switch scheme, _, _ := strings.Cut(path, "://"); scheme {
	case "s3":
		return 2 * S3Chunk
	case "node":
		return 2 * shareChunk // as it grows
	case "hdfs":
		return 2 * packetBytes
	}
	return directChunks * directChunk
}

// A FileSystem is a store with real folders and an atomic rename: a disk, a share or HDFS.
type FileSystem interface {
	Store
	// Put makes a small new file, which is not durable yet.
	Put(ctx context.Context, path string, content []byte) error
	// Sync makes files' contents and folders' entries durable.
	Sync(ctx context.Context, paths ...string) error
}
