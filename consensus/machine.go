package consensus

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// Machine is the state that the log's commands build. Its methods are called one at a time, but beside whatever
// else reads it. Commands are replayed at every start, so Apply must be deterministic and have no other effect.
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
	// bytesUntilSnapshot is a quarter of the last snapshot's size, less the commands since.
	bytesUntilSnapshot int
}

func (m *machineAdapter) Apply(entry *raft.Log) any {
	m.bytesUntilSnapshot -= len(entry.Data)
	return m.machine.Apply(entry.Data)
}

func (m *machineAdapter) StoreConfiguration(uint64, raft.Configuration) { m.serversChanged() }

// Snapshot waits until the log has grown by a share of the last one's size. Raft goes by the number of entries alone,
// so a command's share of the bytes written would grow with the state.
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
