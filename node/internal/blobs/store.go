// Package blobs keeps what jobs need besides facts: descriptions, plans, binaries, side files and standard input.
// A blob is named by its content, belongs to one job, and is on a majority of the voters before any fact names it.
// A Store is safe for concurrent use.
package blobs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/task"
	"github.com/shuffled/shuffled/node/internal/cluster"
	"github.com/shuffled/shuffled/node/internal/disk"
)

// Store is one node's blobs, as files named JOB/HASH, and its way to the other nodes'.
type Store struct {
	root     string
	peers    Peers
	client   *http.Client
	fetching singleflight.Group
}

// Peers is the cluster, as far as copying blobs goes.
type Peers interface {
	Self() cluster.Member
	Members() []cluster.Member
}

// Open returns the store in the folder root.
func Open(root string, peers Peers, client *http.Client) (*Store, error) {
	return &Store{root: root, peers: peers, client: client}, makeDurably(root)
}

// makeDurably makes a folder that a power cut cannot take away again.
func makeDurably(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

// Dir is the folder of a job's blobs.
func (s *Store) Dir(job string) string { return filepath.Join(s.root, job) }

// Path is the file of a blob.
func (s *Store) Path(job string, hash api.Hash) string {
	return filepath.Join(s.root, job, string(hash))
}

// CheckHash refuses what is not a blob's name, and so might lead out of the store.
func CheckHash(hash api.Hash) error {
	if sum, err := hex.DecodeString(string(hash)); err != nil || len(sum) != 32 {
		return api.Failf(api.CauseRequest, "%q is not a SHA-256 hash", hash)
	}
	return nil
}

// Add stores content durably on this node, and returns its name.
func (s *Store) Add(job string, content io.Reader) (api.Hash, error) {
	if err := makeDurably(s.Dir(job)); err != nil {
		return "", s.diskFailure(err)
	}
	hash, err := task.WriteBlob(s.Dir(job), func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile {
		return "", s.diskFailure(err)
	}
	return hash, err
}

func (s *Store) diskFailure(err error) error {
	return api.Failf(api.CauseUnavailable, "node %s cannot write to its data directory: %v", s.peers.Self().Name, err)
}

// Put is Add for content whose name is known, and checks it.
func (s *Store) Put(job string, hash api.Hash, content io.Reader) error {
	got, err := s.Add(job, content)
	if err == nil && got != hash {
		return fmt.Errorf("a file of job %s changed on its way: its hash is %s, not %s", job, got, hash)
	}
	return err
}

func (s *Store) has(job string, hash api.Hash) bool {
	_, err := os.Stat(s.Path(job, hash))
	return err == nil
}

// Jobs returns the jobs that have blobs here, and when each last gained one.
func (s *Store) Jobs() map[string]time.Time { return disk.Folders(s.root) }

// Remove removes a job's blobs.
func (s *Store) Remove(job string) error { return os.RemoveAll(s.Dir(job)) }
