package consensus

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/raft"
)

// snapshotStore removes what failed snapshots leave. On a full disk Raft would add a folder every second.
type snapshotStore struct {
	*raft.FileSnapshotStore
	dir     string
	mu      sync.Mutex
	writing int
}

func openSnapshots(dir string, logger *slog.Logger) (*snapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, foldLogs(logger))
	return &snapshotStore{FileSnapshotStore: files, dir: filepath.Join(dir, "snapshots")}, err
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, config raft.Configuration, configIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writing == 0 {
		s.sweep()
	}
	sink, err := s.FileSnapshotStore.Create(version, index, term, config, configIndex, transport)
	if err != nil {
		return nil, err
	}
	s.writing++
	return &countedSink{sink, sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writing--
	})}, nil
}

// sweep ignores errors: what stays is tried again at the next snapshot.
func (s *snapshotStore) sweep() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".tmp") {
			os.RemoveAll(filepath.Join(s.dir, entry.Name()))
		}
	}
}

type countedSink struct {
	raft.SnapshotSink
	done func()
}

func (s *countedSink) Close() error {
	defer s.done()
	return s.SnapshotSink.Close()
}

func (s *countedSink) Cancel() error {
	defer s.done()
	return s.SnapshotSink.Cancel()
}
