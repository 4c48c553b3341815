package consensus

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shuffled/shuffled/internal/sys/netconn"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

const (
	pooledConns = 2 // for each server: heartbeats and entries
	callTimeout = 5 * time.Second
	redialPause = 100 * time.Millisecond
)

// transport is Raft's network transport, run on the caller's connections. It uses servers' IDs as their addresses.
type transport struct {
	*raft.NetworkTransport
	options Options
	raft    atomic.Pointer[raft.Raft]
	// calls holds the requests for Raft: those of other servers, and this server's own from deliver.
	calls chan raft.RPC
	// hungUp is signalled when a connection that another server opened has ended.
	hungUp wake.Signal

	ctx        context.Context
	stop       context.CancelFunc
	forwarding sync.WaitGroup
}

func newTransport(options Options) *transport {
	t := &transport{options: options, calls: make(chan raft.RPC), hungUp: wake.NewSignal()}
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                streams{t},
		ServerAddressProvider: streams{t},
		Logger:                raftLogger(options.Logger),
		MaxPool:               pooledConns,
		Timeout:               callTimeout,
		// No pipeline: a leader batches its entries anyway, and a pipeline would bypass AppendEntries below.
		MaxRPCsInFlight:         1,
		MsgpackUseNewTimeFormat: true,
	})
	t.forwarding.Go(func() {
		for {
			select {
			case call := <-t.NetworkTransport.Consumer():
				t.pass(call)
			case <-t.ctx.Done():
				return
			}
		}
	})
	return t
}

func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

func (t *transport) pass(call raft.RPC) {
	select {
	case t.calls <- call:
	case <-t.ctx.Done():
	}
}

// deliver gives this server's own Raft a request, and waits until that has dealt with it.
func (t *transport) deliver(request raft.WithRPCHeader) {
	answered := make(chan raft.RPCResponse, 1)
	t.pass(raft.RPC{Command: request, RespChan: answered})
	select {
	case <-answered:
	case <-t.ctx.Done():
	}
}

// AppendEntries retries for as long as this server leads and the target is a member. If Raft saw the failures it would back
// off for up to ten seconds, and a voter that had come back would not count towards a majority for that long.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		if err == nil || heartbeat || !t.replicates(string(id), request.Term) || !wake.Sleep(t.ctx, redialPause) {
			return err
		}
	}
}

func (t *transport) replicates(id string, term uint64) bool {
	_, known := t.server(id)
	return known && t.raft.Load().State() == raft.Leader && t.raft.Load().CurrentTerm() == term
}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return retryStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return retryStaleConns(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

// retryStaleConns retries a call once for each pooled connection. Those to a server that has restarted each fail once, which
// would otherwise waste a round of the election.
func retryStaleConns(call func() error) error {
	err := call()
	for try := 0; err != nil && try < pooledConns; try++ {
		err = call()
	}
	return err
}

func (t *transport) server(id string) (Server, bool) {
	if running := t.raft.Load(); running != nil {
		list := servers(running.GetConfiguration().Configuration())
		if i := slices.IndexFunc(list, func(s Server) bool { return s.ID == id }); i >= 0 {
			return list[i], true
		}
	}
	return Server{ID: id}, false
}

// Close also closes every connection, which Raft's transport would leave open.
func (t *transport) Close() error {
	t.stop()
	t.forwarding.Wait()
	return t.NetworkTransport.Close()
}

// streams implements raft.StreamLayer and raft.ServerAddressProvider for the transport.
type streams struct{ t *transport }

func (s streams) ServerAddr(id raft.ServerID) (raft.ServerAddress, error) {
	return raft.ServerAddress(id), nil
}

func (s streams) Dial(id raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.t.ctx, timeout)
	defer cancel()
	server, _ := s.t.server(string(id))
	return s.own(s.t.options.Dial(ctx, server))
}

func (s streams) Accept() (net.Conn, error) {
	conn, err := s.t.options.Listener.Accept()
	return s.own(acceptedConn{conn, s.t.hungUp}, err)
}

func (s streams) Close() error   { return s.t.options.Listener.Close() }
func (s streams) Addr() net.Addr { return serverID(s.t.options.ID) }

func (s streams) own(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return netconn.WithContext(s.t.ctx, conn), nil
}

// acceptedConn signals when it is closed, which Raft does as soon as a read fails.
type acceptedConn struct {
	net.Conn
	closed wake.Signal
}

func (c acceptedConn) Close() error {
	c.closed.Notify()
	return c.Conn.Close()
}

type serverID string

func (serverID) Network() string   { return "consensus" }
func (id serverID) String() string { return string(id) }
