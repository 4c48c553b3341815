package consensus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shuffled/shuffled/internal/sys/wake"
)

const (
	// LogFile is the name of the log in a server's folder.
	LogFile    = "log.db"
	retryPause = 250 * time.Millisecond
	// snapshotKey is the key under which the last snapshot's index is stored, to detect a missing snapshot.
	snapshotKey = "SnapshotIndex"
)

// store implements Raft's LogStore and StableStore, and survives a full disk. It reads and checks its files once, when it
// opens, and then answers from memory, because Raft panics if a later read fails.
type store struct {
	snapshots *snapshotStore
	logger    *slog.Logger

	ctx        context.Context
	stopWrites context.CancelFunc

	writing sync.Mutex // guards journal, and is taken before mu
	journal journal

	mu       sync.Mutex
	contents contents
	failure  error
}

// Exists reports whether dir holds a log, even one without entries.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, LogFile))
	return err == nil
}

func openStore(dir string, logger *slog.Logger) (*store, error) {
	s := &store{logger: logger, journal: journal{path: filepath.Join(dir, LogFile)}}
	if err := s.open(dir); err != nil {
		return nil, errors.Join(fmt.Errorf("open the log in %s: %w", dir, err), s.Close())
	}
	s.ctx, s.stopWrites = context.WithCancel(context.Background())
	return s, nil
}

func (s *store) open(dir string) (err error) {
	if s.snapshots, err = openSnapshots(dir, s.logger, s.noteSnapshot); err != nil {
		return err
	}
	// Raft creates world-readable snapshots, so restrict the folder.
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	content, err := os.ReadFile(s.journal.path)
	isNew, isOld := errors.Is(err, fs.ErrNotExist), isFormat1(content)
	switch {
	case isNew:
		err = nil
	case isOld:
		s.contents, err = readFormat1(s.journal.path, len(content))
	case err == nil:
		if content, err = s.journal.body(content); err == nil {
			s.contents, err = decodeContents(content)
		}
	}
	if err != nil {
		return err
	}

	snapshot, err := s.snapshots.check(isOld)
	switch {
	case err != nil:
		return err
	case isNew && snapshot > 0:
		return damaged(s.journal.path, "it is missing")
	case snapshot < s.contents.number(snapshotKey) || !s.contents.hasNoGapAfter(snapshot):
		return damaged(s.snapshots.dir, "it lacks the snapshot from which %s goes on", LogFile)
	case isNew || isOld:
		s.contents.apply(numberChange(snapshotKey, snapshot))
		return s.journal.replace(s.contents.encode())
	}
	return s.journal.open()
}

func (s *store) FirstIndex() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entries := s.contents.entries; len(entries) > 0 {
		return entries[0].Index, nil
	}
	return 0, nil
}

func (s *store) LastIndex() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entries := s.contents.entries; len(entries) > 0 {
		return entries[len(entries)-1].Index, nil
	}
	return 0, nil
}

func (s *store) GetLog(index uint64, log *raft.Log) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, found := s.contents.find(index)
	if !found {
		return raft.ErrLogNotFound
	}
	e := s.contents.entries[i]
	*log = raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data}
	return nil
}

func (s *store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs may fail: a leader then steps down, and a follower is sent the entries again.
func (s *store) StoreLogs(logs []*raft.Log) error {
	entries := make([]entry, len(logs))
	for i, log := range logs {
		entries[i] = entryOf(log)
	}
	err := s.write(change{Entries: entries})
	if err == nil {
		s.clearFailure()
	}
	return err
}

// DeleteRange also compacts the file. If the disk is too full for that, the next call tries again.
func (s *store) DeleteRange(first, last uint64) error {
	if err := s.write(change{Delete: &span{first, last}}); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.journal.replace(s.contents.encode()); err != nil {
		s.logger.Warn("cannot shorten the replicated log yet", "error", err)
	}
	return nil
}

// Get returns nil for a key that was never set.
func (s *store) Get(key []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contents.values[string(key)], nil
}

func (s *store) Set(key, value []byte) error {
	return s.write(change{Values: map[string][]byte{string(key): value}})
}

func (s *store) GetUint64(key []byte) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contents.number(string(key)), nil
}

// SetUint64 never fails, because Raft panics if it cannot save a term. It retries until the disk takes the write, and
// meanwhile this server seems paused to the others. After stopWrites it gives up, and no later write succeeds.
func (s *store) SetUint64(key []byte, value uint64) error {
	if saved, _ := s.GetUint64(key); value == saved {
		return nil // Raft saves the same term at every start, which must work on a full disk
	}
	for s.write(numberChange(string(key), value)) != nil && wake.Sleep(s.ctx, retryPause) {
	}
	return nil
}

func numberChange(key string, value uint64) change {
	return change{Values: map[string][]byte{key: binary.BigEndian.AppendUint64(nil, value)}}
}

func (s *store) noteSnapshot(index uint64) error { return s.write(numberChange(snapshotKey, index)) }

// write stores a change and then applies it. It logs the first failure of a series.
func (s *store) write(next change) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	err := s.journal.append(next.encode())
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.contents.apply(next)
		return nil
	}
	err = fmt.Errorf("the disk of %s does not take the replicated log: %w", filepath.Dir(s.journal.path), err)
	if s.failure == nil {
		s.logger.Error("this node can neither lead nor vote until its disk has space or is mended", "error", err)
	}
	s.failure = err
	return err
}

// clearFailure is called only after entries were stored: a nearly full disk may have room for a term but not for entries.
func (s *store) clearFailure() {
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

func (s *store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.journal.close()
}

// DamageError reports that a server's files are corrupt or missing. The server may have lost votes and entries that others
// rely on, so it must never run again under its ID.
type DamageError struct {
	// Path is the damaged file, or the folder from which one is missing.
	Path   string
	Reason string
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s is damaged (%s)", e.Path, e.Reason) }

func damaged(path, format string, args ...any) error {
	return &DamageError{Path: path, Reason: fmt.Sprintf(format, args...)}
}

// Check reads the files of the stopped server in dir, as Open would, and returns a *DamageError if they are damaged.
func Check(dir string) error {
	store, err := openStore(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	store.stopWrites()
	return store.Close()
}
