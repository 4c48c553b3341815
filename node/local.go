package node

import (
	"context"
	"errors"
	"net"
	"net/http"
	"path/filepath"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

// StartLocal starts a node that is a cluster by itself, for the life of one command. It has the same state, scheduler
// and workers as any other, but no Raft, gossip, port or secret, and it leaves nothing behind.
func StartLocal(config configs.Config, options Options) (*Node, error) {
	n := newNode(options)
	alone := &solitary{machine: n.machine, requests: transport.NewPipes(), links: transport.NewPipes()}
	n.peers = alone

	var at places
	for _, parent := range disk.RunScratch(config.ScratchDirs) {
		dir, err := tempdir.Make(parent)
		if err != nil {
			return nil, errors.Join(err, alone.Close())
		}
		alone.dirs = append(alone.dirs, dir)
		at.scratch = append(at.scratch, filepath.Join(dir.Path, "scratch"))
	}
	at.data = alone.dirs[0].Path
	if err := n.assemble(config, options, at); err != nil {
		return nil, errors.Join(err, alone.Close())
	}
	return n, nil
}

// solitary stands in for the cluster of a local node: it always leads, and its log is a function call.
type solitary struct {
	machine         *state.Machine
	requests, links *transport.Listener
	dirs            []*tempdir.Dir
}

func (*solitary) Self() cluster.Member {
	return cluster.Member{ID: "local", Name: "local", Addr: "local", Alive: true, Voter: true}
}

func (s *solitary) Members() []cluster.Member          { return []cluster.Member{s.Self()} }
func (s *solitary) Leader() (cluster.Member, bool)     { return s.Self(), true }
func (*solitary) ID() string                           { return "local" }
func (*solitary) Changed() <-chan struct{}             { return nil }
func (*solitary) Tolerates() int                       { return 0 }
func (*solitary) DiskError() error                     { return nil }
func (*solitary) Retire(context.Context) error         { return nil }
func (*solitary) VerifyLeader(context.Context) error   { return nil }
func (*solitary) HandOver(context.Context) error       { return errors.ErrUnsupported }
func (*solitary) JobCredential(string) ([]byte, error) { return nil, nil }
func (s *solitary) Requests() net.Listener             { return s.requests }
func (s *solitary) Links() net.Listener                { return s.links }

func (*solitary) Forget(context.Context, string) error { return errors.ErrUnsupported }

func (*solitary) Lead(ctx context.Context, lead func(context.Context, uint64)) { lead(ctx, 1) }

func (s *solitary) Propose(_ context.Context, entry []byte) ([]byte, error) {
	return s.machine.Apply(entry), nil
}

func (s *solitary) DialLink(ctx context.Context, _ string) (net.Conn, error) {
	return s.links.Dial(ctx)
}

func (s *solitary) RoundTripper() http.RoundTripper {
	return &http.Transport{DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return s.requests.Dial(ctx) }}
}

func (s *solitary) Close() (err error) {
	for _, dir := range s.dirs {
		err = errors.Join(err, dir.Remove())
	}
	return err
}
