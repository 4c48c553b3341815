package consensus

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"
)

// Recover makes the stopped server in dir the only voter of its cluster, and returns the index of its last entry. Entries
// that it never received are lost, and those that it holds count as committed. The former servers must never reach it again
// with their old logs. The machine must be empty, and must be discarded afterwards.
func Recover(dir string, self Server, machine Machine, nonVoters ...Server) (uint64, error) {
	if !Exists(dir) {
		return 0, fmt.Errorf("%s holds no log", dir)
	}
	quiet := slog.New(slog.DiscardHandler)
	store, err := openStore(dir, quiet)
	if err != nil {
		return 0, err
	}
	defer store.stopWrites()
	self.Voter = true
	index, err := store.rewrite(self, nonVoters, machine, quiet)
	if err := errors.Join(err, store.Close()); err != nil {
		return 0, fmt.Errorf("recover the log in %s: %w", dir, err)
	}
	return index, nil
}

func (s *store) rewrite(self Server, nonVoters []Server, machine Machine, logger *slog.Logger) (uint64, error) {
	_, unused := raft.NewInmemTransport(raft.ServerAddress(self.ID))
	adapter := &machineAdapter{machine: machine, serversChanged: func() {}}
	config := raftConfig(self.ID, time.Second, logger)
	if err := raft.RecoverCluster(config, adapter, s, s, s.snapshots, unused, configuration(append([]Server{self}, nonVoters...))); err != nil {
		return 0, err
	}
	snapshots, err := s.snapshots.List()
	if err != nil || len(snapshots) == 0 {
		return 0, errors.Join(errors.New("the new snapshot cannot be read"), err)
	}
	return snapshots[0].Index, nil
}
