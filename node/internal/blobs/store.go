// Package blobs owns the files of jobs that are too large for the Raft log: descriptions, plans, binaries, side files and
// standard input. A blob is named by its SHA-256, belongs to one job, and is on a majority of the voters before the log refers
// to it.
//
// Read store.go first, then replicate.go. A Store is safe for concurrent use.
package blobs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

// Store holds one node's blobs, as files named JOB/HASH, and copies blobs to and from other nodes.
type Store struct {
	root     string
	peers    Peers
	client   *http.Client
	fetching singleflight.Group
	// unverified holds the paths of blobs that an earlier process wrote, and whose hashes have not been checked yet.
	unverified sync.Map
}

// Peers lists the nodes that blobs are copied between.
type Peers interface {
	Self() cluster.Member
	Members() []cluster.Member
}

func Open(root string, peers Peers, client *http.Client) (*Store, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	s := &Store{root: root, peers: peers, client: client}
	for job := range s.Jobs() {
		entries, err := os.ReadDir(s.Dir(job))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			s.unverified.Store(s.Path(job, spec.Hash(entry.Name())), true)
		}
	}
	return s, disk.SyncFolder(filepath.Dir(root))
}

// syncJob syncs the folders of a job's blobs, so that their names survive a power cut. Their content was synced before it was
// renamed.
func (s *Store) syncJob(job string) error {
	if err := cmp.Or(disk.SyncFolder(s.Dir(job)), disk.SyncFolder(s.root)); err != nil {
		return s.diskFailure(err)
	}
	return nil
}

func (s *Store) Dir(job string) string { return filepath.Join(s.root, job) }

func (s *Store) Path(job string, hash spec.Hash) string {
	return filepath.Join(s.root, job, string(hash))
}

// CheckHash refuses a name that is not a SHA-256, since such a name could be a path out of the store.
func CheckHash(hash spec.Hash) error {
	if sum, err := hex.DecodeString(string(hash)); err != nil || len(sum) != 32 {
		return spec.Failf(spec.CauseRequest, "%q is not a SHA-256 hash", hash)
	}
	return nil
}

// Add stores content on this node, and returns its name. Until Replicate or FetchAndSync, a power cut may remove the blob, but
// never a part of it.
func (s *Store) Add(job string, content io.Reader) (spec.Hash, error) {
	if err := os.MkdirAll(s.Dir(job), 0o700); err != nil {
		return "", s.diskFailure(err)
	}
	hash, err := attempt.WriteBlob(s.Dir(job), true, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile {
		return "", s.diskFailure(err)
	}
	return hash, err
}

func (s *Store) diskFailure(err error) error {
	return spec.Failf(spec.CauseUnavailable, "node %s cannot write to its data directory: %v", s.peers.Self().Name, err)
}

// Put is Add for content whose name is known, and checks it.
func (s *Store) Put(job string, hash spec.Hash, content io.Reader) error {
	got, err := s.Add(job, content)
	if err == nil && got != hash {
		return fmt.Errorf("a file of job %s changed on its way: its hash is %s, not %s", job, got, hash)
	}
	return err
}

func (s *Store) has(job string, hash spec.Hash) bool {
	_, unchecked := s.unverified.Load(s.Path(job, hash))
	_, err := os.Stat(s.Path(job, hash))
	return !unchecked && err == nil
}

// verify checks the hash of a blob that an earlier process wrote, and removes the blob if it is damaged.
func (s *Store) verify(job string, hash spec.Hash) {
	path := s.Path(job, hash)
	if _, unchecked := s.unverified.Load(path); !unchecked {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return // It stays unchecked, so nobody uses it.
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err == nil && hex.EncodeToString(sum.Sum(nil)) == string(hash) || os.Remove(path) == nil {
		s.unverified.Delete(path)
	}
}

// Jobs yields the jobs that have blobs here, and when each last gained one.
func (s *Store) Jobs() iter.Seq2[string, time.Time] { return disk.Folders(s.root) }

func (s *Store) Remove(job string) error { return os.RemoveAll(s.Dir(job)) }
