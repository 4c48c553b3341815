package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/shuffled/shuffled/internal/disk"
)

const (
	logFile = "log.db"
	// headroom is disk space held beyond the log's end, so that other files which fill the disk do not stop it.
	headroom   = 4 << 20
	retryPause = 250 * time.Millisecond
)

// store is Raft's files, made to outlast a full disk.
type store struct {
	*raftboltdb.BoltStore
	cached    raft.LogStore
	snapshots *snapshotStore
	file      *os.File // the log once more, to reserve space
	logger    *slog.Logger

	ctx     context.Context
	abandon context.CancelFunc

	mu       sync.Mutex
	reserved int64
	failure  error
}

// Exists reports whether dir holds a log, even an empty one.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, logFile))
	return err == nil
}

func openStore(dir string, logger *slog.Logger) (*store, error) {
	s := &store{logger: logger}
	if err := s.open(dir); err != nil {
		return nil, fmt.Errorf("open the log in %s: %w", dir, err)
	}
	s.ctx, s.abandon = context.WithCancel(context.Background())
	s.reserve()
	return s, nil
}

func (s *store) open(dir string) (err error) {
	if s.snapshots, err = openSnapshots(dir, s.logger); err != nil {
		return err
	}
	if s.cached, err = raft.NewLogCache(512, s); err != nil {
		return err
	}
	path := filepath.Join(dir, logFile)
	if s.BoltStore, err = raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		BoltOptions:             &bbolt.Options{Timeout: time.Second}, // without one it waits for a lock for ever
		MsgpackUseNewTimeFormat: true,
	}); err != nil {
		return err
	}
	if s.file, err = os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		err = disk.SyncFolder(dir)
	}
	if err != nil {
		s.Close()
	}
	return err
}

func (s *store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs may fail: a leader then steps down, and a follower is sent the entries again.
func (s *store) StoreLogs(entries []*raft.Log) error {
	err := s.write(func() error { return s.BoltStore.StoreLogs(entries) })
	if err == nil {
		s.mended()
		s.reserve()
	}
	return err
}

func (s *store) Set(key, value []byte) error {
	return s.write(func() error { return s.BoltStore.Set(key, value) })
}

// SetUint64 never fails, because Raft panics if it cannot save a term. It waits for the disk instead, and to the
// other servers this one seems paused. After abandon it gives up, and no later write succeeds.
func (s *store) SetUint64(key []byte, value uint64) error {
	if saved, err := s.GetUint64(key); value == saved && (err == nil || errors.Is(err, raftboltdb.ErrKeyNotFound)) {
		return nil // as at every start, which a full disk must not hold up
	}
	for s.write(func() error { return s.BoltStore.SetUint64(key, value) }) != nil && sleep(s.ctx, retryPause) {
	}
	return nil
}

// write logs the first failure of a series.
func (s *store) write(commit func() error) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	err := commit()
	if err == nil {
		return nil
	}
	err = fmt.Errorf("the disk of %s does not take the replicated log: %w", filepath.Dir(s.file.Name()), err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.logger.Error("this node can neither lead nor vote until its disk has space or is mended", "error", err)
	}
	s.failure = err
	return err
}

// mended ends a series of failures. Only entries show that: a term may still fit where they do not.
func (s *store) mended() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		s.logger.Info("the disk takes the replicated log again")
	}
	s.failure = nil
}

func (s *store) lastError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// reserve keeps at least half of the headroom, where the disk allows it.
func (s *store) reserve() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if info, err := s.file.Stat(); err == nil && info.Size()+headroom/2 > s.reserved && allocate(s.file, info.Size()+headroom) {
		s.reserved = info.Size() + headroom
	}
}

func (s *store) Close() error { return errors.Join(s.BoltStore.Close(), s.file.Close()) }
