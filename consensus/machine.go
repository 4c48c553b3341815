package consensus

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// Machine is the replicated state machine. The Log calls its methods one at a time, but other goroutines may be reading it.
// Commands are replayed at every start, so Apply must be deterministic and have no side effects.
type Machine interface {
	// Apply carries out a committed command. Its answer goes to the caller of Propose.
	Apply(command []byte) []byte
	// Snapshot returns the whole state, in bytes that will not change.
	Snapshot() ([]byte, error)
	// Restore replaces the whole state with a snapshot.
	Restore(snapshot []byte) error
}

type machineAdapter struct {
	machine        Machine
	serversChanged func()
	// bytesUntilSnapshot is how many more bytes of commands must be applied before the next snapshot.
	bytesUntilSnapshot int
}

func (m *machineAdapter) Apply(entry *raft.Log) any {
	m.bytesUntilSnapshot -= len(entry.Data)
	return m.machine.Apply(entry.Data)
}

func (m *machineAdapter) StoreConfiguration(uint64, raft.Configuration) { m.serversChanged() }

// Snapshot declines until the log has grown by a quarter of the last snapshot's size. Raft asks after a fixed number of
// entries, so a large state would otherwise be rewritten far too often.
func (m *machineAdapter) Snapshot() (raft.FSMSnapshot, error) {
	if m.bytesUntilSnapshot > 0 {
		return nil, raft.ErrNothingNewToSnapshot
	}
	state, err := m.machine.Snapshot()
	m.bytesUntilSnapshot = len(state) / 4
	return snapshot(state), err
}

func (m *machineAdapter) Restore(source io.ReadCloser) error {
	state, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	defer m.serversChanged()
	return m.machine.Restore(state)
}

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
