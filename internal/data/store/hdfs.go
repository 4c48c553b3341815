package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync"
	"syscall"

	"github.com/colinmarc/hdfs/v2"

	"github.com/shuffled/shuffled/internal/spec"
)

// hdfsStore is the Store for one HDFS, which has one name node or a high-availability pair.
type hdfsStore struct {
	host string
	conf map[string]string
	// umask and replication are the job's, or else those of conf. A replication of 0 is the name node's.
	umask       fs.FileMode
	replication int
	excluded    exclusions

	// alive is cancelled when the store is closed, which closes the connections to the name nodes.
	alive context.Context
	end   context.CancelFunc

	mu     sync.Mutex
	client *hdfs.Client
}

func connectHDFS(host string, rules spec.FileRules) (Store, error) {
	conf, err := loadHadoopConf()
	if err != nil {
		return nil, err
	}
	s := &hdfsStore{host: host, conf: conf}
	if s.umask, s.replication, err = hdfsFileRules(conf, rules); err != nil {
		return nil, err
	}
	s.alive, s.end = context.WithCancel(context.Background())
	return s, nil
}

func (s *hdfsStore) String() string { return "hdfs://" + s.host }

func (s *hdfsStore) Close() error {
	s.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		s.client.Close() // fails, since its connection is closed already
		s.client = nil
	}
	return nil
}

func (s *hdfsStore) connect() (*hdfs.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	options, err := hdfsOptions(s.conf, s.host)
	if err != nil {
		return nil, err
	}
	options.DatanodeDialFunc = dialWithDeadlines
	options.NamenodeDialFunc = func(_ context.Context, network, addr string) (net.Conn, error) {
		return dialUntilDone(s.alive, network, addr)
	}
	client, err := hdfs.NewClient(options)
	if err != nil {
		return nil, err
	}
	// The client caches these without a lock, so they are fetched before it is shared.
	if _, err := client.ServerDefaults(); err != nil {
		client.Close()
		return nil, err
	}
	s.client = client
	return client, nil
}

// query makes a call of the HDFS library and translates its error. The library takes no context, so the call is abandoned if ctx ends.
func query[T any](ctx context.Context, s *hdfsStore, call func(*hdfs.Client) (T, error)) (T, error) {
	return Interruptible(ctx, func() (value T, err error) {
		if err := ctx.Err(); err != nil {
			return value, err
		}
		client, err := s.connect()
		if err == nil {
			value, err = call(client)
		}
		return value, s.translate(ctx, client, err)
	})
}

// call is query for a call that has no result.
func (s *hdfsStore) call(ctx context.Context, call func(*hdfs.Client) error) error {
	_, err := query(ctx, s, func(client *hdfs.Client) (struct{}, error) { return struct{}{}, call(client) })
	return err
}

// javaException is an error that a name node or a data node sent.
type javaException interface {
	error
	hdfs.Error
}

// translate turns an error of the HDFS library into the one that a disk would give.
func (s *hdfsStore) translate(ctx context.Context, client *hdfs.Client, err error) error {
	for _, known := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, syscall.ENOTDIR, ErrChanged} {
		if errors.Is(err, known) {
			return err
		}
	}
	if IsExplained(err) {
		return err
	}
	remote, answered := errors.AsType[javaException](err)
	if !answered {
		s.dropClient(client)
		return unavailable(ctx, s.String(), Reason(err))
	}
	text, _, _ := strings.Cut(remote.Message(), "\n")
	switch exception := remote.Exception(); {
	case strings.HasSuffix(exception, ".SafeModeException"), strings.HasSuffix(exception, ".RetriableException"):
		return unavailable(ctx, s.String(), errors.New(text))
	case strings.HasSuffix(exception, "QuotaExceededException"):
		return &describedError{text, syscall.EDQUOT}
	case strings.HasSuffix(exception, ".ParentNotDirectoryException"):
		return syscall.ENOTDIR
	case strings.HasSuffix(exception, ".FileNotFoundException"):
		return fs.ErrNotExist
	case strings.HasSuffix(exception, ".InvalidPathException"):
		return &describedError{text, fs.ErrNotExist}
	case strings.Contains(text, "destination directory is not empty"):
		return syscall.ENOTEMPTY
	}
	return errors.New(text)
}

// dropClient discards a client whose connection broke. The library would avoid that name node for several seconds, and a new client
// does not.
func (s *hdfsStore) dropClient(client *hdfs.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if client != nil && s.client == client {
		client.Close()
		s.client = nil
	}
}

func describeHDFS(info fs.FileInfo) File {
	file := describe(info)
	if status := info.Sys().(*hdfs.FileStatus); file.Dir {
		file.Inode = fmt.Sprintf("%x", status.GetFileId())
	} else {
		file.Version += fmt.Sprintf(".%x", status.GetFileId())
		file.BlockSize = int64(status.GetBlocksize())
	}
	return file
}

func (s *hdfsStore) Stat(ctx context.Context, path string) (File, error) {
	info, err := query(ctx, s, func(client *hdfs.Client) (fs.FileInfo, error) { return client.Stat(path) })
	// If the path leads through a file, the name node answers "permission denied", as if that were a folder without the execute bit.
	if errors.Is(err, fs.ErrPermission) && path != "/" {
		if parent, err := s.Stat(ctx, Dir(path)); IsMissing(err) || err == nil && !parent.Dir {
			return File{}, syscall.ENOTDIR
		}
	}
	if err != nil {
		return File{}, err
	}
	return describeHDFS(info), nil
}

func (s *hdfsStore) List(ctx context.Context, dir, prefix string) ([]File, error) {
	list, err := query(ctx, s, func(client *hdfs.Client) (*listing, error) {
		f, err := client.Open(dir)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if !f.Stat().IsDir() {
			return nil, syscall.ENOTDIR
		}
		for list := newListing(ctx, dir); ; {
			infos, err := f.Readdir(listBatch)
			if err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			}
			for _, info := range infos {
				if file := describeHDFS(info); strings.HasPrefix(info.Name(), prefix) {
					file.Path = info.Name()
					list.add(file)
				}
			}
			if len(infos) < listBatch {
				return list, nil
			}
		}
	})
	return list.result(err)
}

func (s *hdfsStore) Open(ctx context.Context, file File, offset, _ int64) (io.ReadCloser, error) {
	fetch := func(ctx context.Context, offset, _ int64) (io.ReadCloser, error) {
		return query(ctx, s, func(client *hdfs.Client) (io.ReadCloser, error) { return openHDFS(client, file, offset) })
	}
	return openRemote(ctx, s, s.String(), fetch, file, offset, 0)
}

// openHDFS checks the file's version once, after reading the first byte. By then the reader has the file's list of blocks, and the
// bytes of a block never change.
func openHDFS(client *hdfs.Client, file File, offset int64) (io.ReadCloser, error) {
	f, err := client.Open(file.Path)
	if err != nil {
		return nil, err
	}
	if err := checkPlain(f.Stat()); err != nil {
		f.Close()
		return nil, err
	}
	var first [1]byte
	_, readErr := f.ReadAt(first[:], offset)
	info, err := client.Stat(file.Path)
	if err == nil && describeHDFS(info).Version != file.Version {
		err = ErrChanged
	} else if err == nil {
		err = readErr
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(strings.NewReader(string(first[:])), f), f}, nil
}

// checkPlain refuses an encrypted or erasure-coded file. The library would read or write its blocks as if they were plain data.
func checkPlain(info fs.FileInfo) error {
	if status := info.Sys().(*hdfs.FileStatus); status.GetFileEncryptionInfo() != nil || status.GetEcPolicy() != nil {
		return &describedError{"it is encrypted or erasure-coded, which only Hadoop's own client can read and write", fs.ErrPermission}
	}
	return nil
}

func (s *hdfsStore) Mkdir(ctx context.Context, path string) error {
	return s.call(ctx, func(client *hdfs.Client) error { return client.Mkdir(path, 0o777&^s.umask) })
}

func (s *hdfsStore) Rename(ctx context.Context, from, to string) error {
	return s.call(ctx, func(client *hdfs.Client) error { return client.Rename(from, to) })
}

func (s *hdfsStore) Remove(ctx context.Context, path string) error {
	return s.call(ctx, func(client *hdfs.Client) error { return client.Remove(path) })
}

// removeAll removes a folder in one call, so that the name node can refuse one that is protected (fs.protected.directories) or has
// snapshots. Removing it file by file would get around that protection.
func (s *hdfsStore) removeAll(ctx context.Context, path string) error {
	if err := s.Remove(ctx, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.call(ctx, func(client *hdfs.Client) error { return client.RemoveAll(path) })
}

// Sync has nothing to do: the name node logs a change before it answers, and a file is synced when it is closed.
func (s *hdfsStore) Sync(context.Context, ...string) error { return nil }
