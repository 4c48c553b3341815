// Package consensus elects a leader among servers and keeps a replicated log of opaque commands, with Raft. It knows servers
// only by ID: the caller finds and authenticates them, through Options.Dial and Options.Listener. Read consensus.go first,
// failover.go for how a leader is replaced, and store.go for what is on disk. A Log is safe for concurrent use.
package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shuffled/shuffled/internal/sys/wake"
)

// Options configure a Log. Logger, Timeout and OnChange are optional.
type Options struct {
	// ID names this server for as long as Dir lasts. A server that has lost Dir must take a new ID, since it has
	// forgotten its votes. An ID holds no space.
	ID string
	// Dir holds the log and its snapshot.
	Dir     string
	Machine Machine
	// Listener must yield connections only from servers of this cluster, because Raft cannot tell clusters apart. The Log
	// closes it. If Open fails on the log's files, it leaves Listener open, so that Open can be tried again.
	Listener net.Listener
	// Dial connects to the server's Listener. It must fail if a server with another ID answers.
	Dial func(ctx context.Context, server Server) (net.Conn, error)
	// Logger is slog's default if it is nil.
	Logger *slog.Logger
	// Timeout is how long followers wait for a heartbeat before they start an election. The default is 800 ms. They do not
	// wait for a leader whose port refuses connections, if Dial's error wraps the system's.
	Timeout time.Duration
	// OnChange is called after the leader or the servers have changed. It must not block.
	OnChange func()
}

// ErrNotLeader is the error of a request to a server that does not lead. The request had no effect.
var ErrNotLeader = errors.New("this server does not lead")

// Log is one server's copy of the replicated log.
type Log struct {
	id        string
	timeout   time.Duration
	raft      *raft.Raft
	store     *store
	transport *transport
	onChange  func()
	changed   wake.Broadcast
	lost      atomic.Pointer[reign] // the one that this server has given up, unless it has followed a leader since

	ctx      context.Context
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// Open starts the server. With an empty Dir it waits for Bootstrap, or for a leader to add it.
// If the files in Dir are damaged, the error wraps a *DamageError.
func Open(options Options) (*Log, error) {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	l := &Log{
		id:       options.ID,
		timeout:  cmp.Or(options.Timeout, 800*time.Millisecond),
		onChange: options.OnChange,
	}
	var err error
	if l.store, err = openStore(options.Dir, options.Logger); err != nil {
		return nil, err
	}
	l.transport = newTransport(options)
	machine := &machineAdapter{machine: options.Machine, serversChanged: l.signal}
	config := raftConfig(l.id, l.timeout, options.Logger)
	if l.raft, err = raft.NewRaft(config, machine, l.store, l.store, l.store.snapshots, l.transport); err != nil {
		return nil, errors.Join(fmt.Errorf("open the log in %s: %w", options.Dir, err), l.transport.Close(), l.store.Close())
	}
	l.transport.raft.Store(l.raft)
	l.raft.RegisterObserver(raft.NewObserver(nil, false, l.observe))
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.watching.Go(l.watchLeader)
	if servers := l.Servers(); len(voters(servers)) == 1 {
		l.expireElectionTimer()
	}
	return l, nil
}

func raftConfig(id string, timeout time.Duration, logger *slog.Logger) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(id)
	config.Logger = raftLogger(logger)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = timeout, timeout, timeout
	config.ShutdownOnRemove = false
	// The log is held in memory too, so it must never be long.
	config.SnapshotInterval = time.Second
	config.SnapshotThreshold = 1024
	config.TrailingLogs = 512
	return config
}

// Bootstrap creates a cluster of the given servers, which must include this one. Call it once, on one server only.
func (l *Log) Bootstrap(servers []Server) error {
	if err := l.raft.BootstrapCluster(configuration(servers)).Error(); err != nil {
		return fmt.Errorf("found the log: %w", err)
	}
	l.expireElectionTimer()
	l.signal()
	return nil
}

// Propose appends a command, and returns what this server's Machine answered once a majority held it.
// After any error but ErrNotLeader the command may still take effect.
func (l *Log) Propose(ctx context.Context, command []byte) ([]byte, error) {
	var future raft.ApplyFuture
	if err := l.await(ctx, func() raft.Future { future = l.raft.Apply(command, 0); return future }); err != nil {
		return nil, err
	}
	answer, _ := future.Response().([]byte)
	return answer, nil
}

// await makes a request in a goroutine, since both Raft's queues and its futures block without a limit.
func (l *Log) await(ctx context.Context, request func() raft.Future) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if l.raft.State() != raft.Leader {
		return ErrNotLeader
	}
	done := make(chan error, 1)
	go func() { done <- request().Error() }()
	select {
	case err := <-done:
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			return ErrNotLeader
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
		return errors.New("the log is closed")
	}
}

// Applied returns the index of the last entry that was handed to the Machine.
func (l *Log) Applied() uint64 { return l.raft.AppliedIndex() }

// LastIndex returns the index of the last entry on this server's disk.
func (l *Log) LastIndex() uint64 { return l.raft.LastIndex() }

// DiskError returns the error of the last failed write. It is nil again once an entry has been stored.
func (l *Log) DiskError() error { return l.store.lastError() }

// Close stops the server without telling the others. It may be called only once.
func (l *Log) Close() error {
	l.stop()
	// Close the transport first. After stopWrites the store no longer saves the term, so no vote may be sent.
	err := l.transport.Close()
	l.watching.Wait()
	l.store.stopWrites()
	return errors.Join(err, l.raft.Shutdown().Error(), l.store.Close())
}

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
