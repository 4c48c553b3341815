package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/disk"
)

// format is the version of the data directory, and of all that nodes say to each other.
// It rises only when an older release would misread either.
const format = 1

// The data directory. The rest of it belongs to the node.
//
//	lock        held while a node runs
//	node.json   the identity
//	peers.json  the address book
//	raft/       the replicated log and its snapshot
const (
	lockFile     = "lock"
	identityFile = "node.json"
	peersFile    = "peers.json"
	logFolder    = "raft"
)

// An identity lives and dies with the log beside it: a node that has lost its log has forgotten its votes,
// and must come back as another node.
type identity struct {
	Format int    `json:"format"`
	Node   string `json:"node"`
	// Cluster is set once, when the node founds or joins. Until then the log holds nothing that anyone relies on.
	Cluster string `json:"cluster,omitempty"`
}

const idLength = 16

func newID() string { return strings.ToLower(rand.Text()[:idLength]) }

type dataDir struct {
	path     string
	lock     *os.File
	identity identity // zero in a new directory
}

// lockDataDir takes the directory for this process, and reads its identity.
func lockDataDir(path string) (*dataDir, error) {
	if path == "" {
		return nil, api.Failf(api.CauseRequest, "this account has no home to hold a data directory: give --data-dir")
	}
	d := &dataDir{path: path}
	err := d.acquire()
	if err == nil {
		if err = d.load(); err != nil {
			d.unlock() //nolint:errcheck // the first error is the one to report
		}
	}
	if err != nil {
		return nil, api.Failf(api.CauseRequest, "data directory %s %v", path, err)
	}
	return d, nil
}

func (d *dataDir) acquire() (err error) {
	if err = os.MkdirAll(d.path, 0o700); err == nil {
		d.lock, err = os.OpenFile(filepath.Join(d.path, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot be used: %w", err)
	}
	if err = unix.Flock(int(d.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return nil
	}
	d.lock.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errors.New("is in use by another node: stop that one, or give this one its own --bind port and --data-dir")
	}
	return fmt.Errorf("cannot be locked: %w", err)
}

// unlock does not leave it to Close, since a child between fork and exec holds the file too.
func (d *dataDir) unlock() error {
	return errors.Join(unix.Flock(int(d.lock.Fd()), unix.LOCK_UN), d.lock.Close())
}

func (d *dataDir) load() error {
	const remedy = "restore it, or empty the directory and start the node with --join"
	text, err := os.ReadFile(filepath.Join(d.path, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		if entries, _ := os.ReadDir(d.logDir()); len(entries) > 0 {
			return fmt.Errorf("holds %s/ but no %s: %s", logFolder, identityFile, remedy)
		}
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	// A newer format may give the other fields other types, so the version is judged before the error.
	err = json.Unmarshal(text, &d.identity)
	switch {
	case d.identity.Format > format:
		return fmt.Errorf("has format %d, and this release reads format %d at most: run the newer shuffled that wrote it",
			d.identity.Format, format)
	case err != nil || d.identity.Format < 1 || len(d.identity.Node) != idLength:
		return fmt.Errorf("has a damaged %s: %s", identityFile, remedy)
	case d.identity.Cluster != "" && !consensus.Exists(d.logDir()):
		return fmt.Errorf("has lost its log in %s/: %s", logFolder, remedy)
	}
	return nil
}

// prepare gives a new directory its identity, and removes the log of a founding that was cut short.
func (d *dataDir) prepare() error {
	switch {
	case d.identity.Node == "":
		d.identity = identity{Format: format, Node: newID()}
		return d.setCluster("")
	case d.identity.Cluster == "":
		return os.RemoveAll(d.logDir())
	}
	return nil
}

func (d *dataDir) logDir() string { return filepath.Join(d.path, logFolder) }

func (d *dataDir) setCluster(id string) error {
	next := d.identity
	next.Cluster = id
	text, err := json.Marshal(next)
	if err == nil {
		err = disk.Replace(filepath.Join(d.path, identityFile), append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write to data directory %s: %w", d.path, err)
	}
	d.identity = next
	return nil
}
