package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
)

// format is the version of the data directory. It rises only when an older release would misread it.
const format = 2

// The files that this package keeps in the data directory. Package node owns the others.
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

// An identity is the content of node.json. It is valid only with the log beside it: a node that has lost its log has
// forgotten its votes, and must come back with a new ID.
type identity struct {
	Format int    `json:"format"`
	Node   string `json:"node"`
	// Cluster is set once, when the node founds or joins. Until then the log holds nothing that anyone relies on.
	Cluster string `json:"cluster,omitempty"`
	// Sum is the checksum of the other fields. Format 1 has none.
	Sum string `json:"sum,omitempty"`
}

func (i identity) checksum() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Appendf(nil, "%d %s %s", i.Format, i.Node, i.Cluster)))
}

// damageRemedy follows the name of a file that is damaged or missing.
const damageRemedy = "The node may have forgotten its votes, so it cannot start from this directory. " +
	"Move the directory aside and start the node with --join: it gets all jobs from the others. " +
	"If they can form no majority without it, run `shuffled recover` on one of them first. " +
	"If there are no others, start it without --join, and submit its unfinished jobs again"

// explainDamage adds the remedy to the error of a damaged log, and returns any other as it is.
func explainDamage(err error) error {
	if damage, ok := errors.AsType[*consensus.DamageError](err); ok {
		return spec.Failf(spec.CauseRequest, "%v. %s", damage, damageRemedy)
	}
	return err
}

const idLength = 16

func newID() string { return strings.ToLower(rand.Text()[:idLength]) }

type dataDir struct {
	path     string
	lock     *flock.Flock
	identity identity // zero in a new directory
}

// lockDataDir takes the directory for this process, and reads its identity.
func lockDataDir(path string) (*dataDir, error) {
	if path == "" {
		return nil, spec.Failf(spec.CauseRequest, "this account has no home to hold a data directory: give --data-dir")
	}
	d := &dataDir{path: path}
	err := d.acquire()
	if err == nil {
		if err = d.load(); err != nil {
			d.lock.Unlock() //nolint:errcheck // the first error is the one to report
		}
	}
	if err != nil {
		return nil, spec.Failf(spec.CauseRequest, "data directory %s %v", path, err)
	}
	return d, nil
}

func (d *dataDir) acquire() error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return fmt.Errorf("cannot be used: %w", err)
	}
	d.lock = flock.New(filepath.Join(d.path, lockFile), flock.SetFlag(os.O_RDWR|os.O_CREATE))
	if locked, err := d.lock.TryLock(); err != nil {
		return fmt.Errorf("cannot be used: %w", err)
	} else if !locked {
		return errors.New("is in use by another node: stop that one, or give this one its own --bind port and --data-dir")
	}
	return nil
}

func (d *dataDir) load() error {
	text, err := os.ReadFile(filepath.Join(d.path, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		if entries, _ := os.ReadDir(d.logDir()); len(entries) > 0 {
			return fmt.Errorf("holds %s/ but no %s. %s", logFolder, identityFile, damageRemedy)
		}
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	// A newer format may give the other fields other types, so the version is checked before the decoding error. Unknown
	// fields are refused because format 1 has no checksum, and a corrupt key shows in no other way.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&d.identity)
	unsummed := d.identity.Format == 1 && d.identity.Sum == ""
	switch {
	case d.identity.Format > format:
		return fmt.Errorf("has format %d, and this release reads format %d at most: run the newer shuffled that wrote its %s",
			d.identity.Format, format, identityFile)
	case err != nil || len(d.identity.Node) != idLength || !unsummed && d.identity.Sum != d.identity.checksum():
		return fmt.Errorf("has a damaged %s. %s", identityFile, damageRemedy)
	case d.identity.Cluster != "" && !consensus.Exists(d.logDir()):
		return fmt.Errorf("has lost its log, %s. %s", filepath.Join(logFolder, consensus.LogFile), damageRemedy)
	}
	return nil
}

// prepare gives a new directory its identity, and removes the log left by an interrupted attempt to found or join.
func (d *dataDir) prepare() error {
	switch {
	case d.identity.Node == "":
		d.identity = identity{Node: newID()}
		return d.setCluster("")
	case d.identity.Cluster == "":
		return os.RemoveAll(d.logDir())
	}
	return nil
}

// upgrade writes the current format to node.json. The log must have been converted first.
func (d *dataDir) upgrade() error {
	if d.identity.Format == format {
		return nil
	}
	return d.setCluster(d.identity.Cluster)
}

func (d *dataDir) logDir() string { return filepath.Join(d.path, logFolder) }

func (d *dataDir) setCluster(id string) error {
	next := d.identity
	next.Format, next.Cluster = format, id
	next.Sum = next.checksum()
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
