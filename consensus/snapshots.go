package consensus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/shuffled/shuffled/internal/sys/disk"
)

// A snapshot is a folder, whose name ends in draftSuffix until it is complete. Raft writes the first two files.
const (
	stateFile   = "state.bin"
	metaFile    = "meta.json" // the index, the term and the servers, and the size and checksum of stateFile
	sumFile     = "meta.sum"  // the checksum of the index, the term and the servers
	draftSuffix = ".tmp"
)

// snapshotStore wraps Raft's file store, and adds a checksum of each snapshot's metadata. It also removes the folders of
// failed snapshots, since on a full disk Raft would leave one behind every second.
type snapshotStore struct {
	*raft.FileSnapshotStore
	dir string
	// stored is called with the index of each completed snapshot.
	stored func(index uint64) error

	mu      sync.Mutex
	writing int
}

func openSnapshots(dir string, logger *slog.Logger, stored func(uint64) error) (*snapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, raftLogger(logger))
	return &snapshotStore{FileSnapshotStore: files, dir: filepath.Join(dir, "snapshots"), stored: stored}, err
}

func metaSum(meta raft.SnapshotMeta) []byte {
	text := fmt.Append(nil, meta.Index, meta.Term, meta.ConfigurationIndex)
	for _, server := range meta.Configuration.Servers {
		text = fmt.Appendf(text, " %q %q %d", server.ID, server.Address, server.Suffrage)
	}
	return fmt.Appendf(nil, "%08x\n", crc32.Checksum(text, castagnoli))
}

// check reads the newest snapshot, and returns its index, or 0 if there is none.
// A snapshot of format 1 has no sumFile, and gets one.
func (s *snapshotStore) check(format1 bool) (uint64, error) {
	id, err := s.newest()
	if id == "" {
		return 0, err
	}
	path := func(name string) string { return filepath.Join(s.dir, id, name) }
	var meta raft.SnapshotMeta
	text, err := os.ReadFile(path(metaFile))
	if err != nil {
		return 0, missingAsDamage(err)
	}
	if json.Unmarshal(text, &meta) != nil || meta.Version != 1 || meta.ID != id || !strings.HasPrefix(id, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) {
		return 0, damaged(path(metaFile), "it does not describe its snapshot")
	}
	if format1 {
		if err := disk.Replace(path(sumFile), metaSum(meta)); err != nil {
			return 0, err
		}
	}
	if sum, err := os.ReadFile(path(sumFile)); err != nil {
		return 0, missingAsDamage(err)
	} else if !bytes.Equal(sum, metaSum(meta)) {
		return 0, damaged(path(metaFile), "its checksum is not the one in %s", sumFile)
	}
	_, state, err := s.Open(id)
	if err != nil {
		return 0, err
	}
	defer state.Close()
	size, err := io.Copy(io.Discard, state)
	if err == nil && size != meta.Size {
		err = damaged(path(metaFile), "it gives another size than %s has", stateFile)
	}
	return meta.Index, err
}

// newest finds the latest snapshot by its folder's name, TERM-INDEX-TIME. Raft's List would silently skip a damaged one.
func (s *snapshotStore) newest() (id string, err error) {
	folders, err := os.ReadDir(s.dir)
	var newest []uint64
	for _, folder := range folders {
		order := make([]uint64, 3)
		_, parseErr := fmt.Sscanf(folder.Name(), "%d-%d-%d", &order[0], &order[1], &order[2])
		if parseErr == nil && !strings.HasSuffix(folder.Name(), draftSuffix) && slices.Compare(order, newest) > 0 {
			id, newest = folder.Name(), order
		}
	}
	return id, err
}

// missingAsDamage turns a "file does not exist" error into a DamageError.
func missingAsDamage(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		return damaged(failed.Path, "it is missing")
	}
	return err
}

// Open is like Raft's Open, but its errors name the damaged file.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, state, err := s.FileSnapshotStore.Open(id)
	if _, isIOError := errors.AsType[*fs.PathError](err); err != nil && !isIOError {
		err = damaged(filepath.Join(s.dir, id, stateFile), "its checksum is not the one in %s", metaFile)
	}
	return meta, state, missingAsDamage(err)
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, config raft.Configuration, configIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writing == 0 {
		s.removeDrafts()
	}
	draft, err := s.FileSnapshotStore.Create(version, index, term, config, configIndex, transport)
	if err != nil {
		return nil, err
	}
	sum := metaSum(raft.SnapshotMeta{Index: index, Term: term, Configuration: config, ConfigurationIndex: configIndex})
	if err := disk.Replace(filepath.Join(s.dir, draft.ID()+draftSuffix, sumFile), sum); err != nil {
		return nil, errors.Join(err, draft.Cancel())
	}
	s.writing++
	return &sink{SnapshotSink: draft, store: s, index: index}, nil
}

// removeDrafts deletes unfinished snapshots. It ignores errors, since it runs again before the next snapshot.
func (s *snapshotStore) removeDrafts() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), draftSuffix) {
			os.RemoveAll(filepath.Join(s.dir, entry.Name()))
		}
	}
}

// A sink is a snapshot that is being written. Raft may close or cancel it twice; the second call does nothing.
type sink struct {
	raft.SnapshotSink
	store *snapshotStore
	index uint64
	ended bool
}

func (s *sink) Close() error {
	if s.ended {
		return nil
	}
	defer s.end()
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	// A newer snapshot may have arrived from the leader meanwhile. Then only that one is kept.
	kept, err := s.store.List()
	if err != nil || len(kept) == 0 || kept[0].Index != s.index {
		return err
	}
	return s.store.stored(s.index)
}

func (s *sink) Cancel() error {
	if s.ended {
		return nil
	}
	defer s.end()
	return s.SnapshotSink.Cancel()
}

func (s *sink) end() {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.ended = true
	s.store.writing--
}
