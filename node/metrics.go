package node

import (
	"context"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/node/internal/metrics"
)

// serveMetrics answers on the metrics port until the node stops. It limits the connections, so that they leave file descriptors
// for tasks.
func (n *Node) serveMetrics(port net.Listener) {
	server := &http.Server{
		Handler: n.metrics.Handler(), ErrorLog: n.server.ErrorLog,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	defer context.AfterFunc(n.ctx, func() { _ = server.Close() })()
	_ = server.Serve(netutil.LimitListener(port, max(2, transport.OpenFiles()/16)))
}

// ended counts an attempt, on a node that has a metrics port.
func (n *Node) ended(attempt spec.Attempt) {
	if n.metrics != nil {
		n.metrics.Ended(attempt)
	}
}

func (n *Node) readMetrics() metrics.Reading {
	r := metrics.Reading{
		Jobs: map[spec.State]int{}, Tolerates: n.peers.Tolerates(),
		Leading: n.leader.Leading(), Draining: n.link.Draining(), DiskFailing: n.peers.DiskError() != nil,
	}
	r.Resources, r.Running = n.agent.Load()
	_, r.LeaderKnown = n.peers.Leader()
	for _, member := range n.peers.Members() {
		if member.Alive {
			r.Alive++
		} else {
			r.Dead++
		}
		if member.Voter {
			r.Voters++
		}
	}
	for job := range n.machine.List {
		if r.Jobs[job.State]++; job.State == spec.Failed && job.Ended.After(r.LastFailure) {
			r.LastFailure = job.Ended
		}
	}
	return r
}
