// Package server owns the HTTP routes on a node's port: the clients' API, requests between nodes, map output and shares. Any
// node takes any request, and forwards it to the leader or to the node that it names.
//
// Read server.go first: it lists the routes. A Server is safe for concurrent use.
package server

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/agent"
	"github.com/shuffled/shuffled/internal/sched/driver"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/node/internal/blobs"
	"github.com/shuffled/shuffled/node/internal/cluster"
	"github.com/shuffled/shuffled/node/internal/leader"
	"github.com/shuffled/shuffled/shuffle"
)

const shufflePath = "/v1/shuffle/"

// Cluster is what the server needs to know of the other nodes.
type Cluster interface {
	blobs.Peers
	cluster.Leadership
	ID() string
	Tolerates() int
	DiskError() error
	Forget(ctx context.Context, name string) error
}

// Server is the parts of a node that requests reach.
type Server struct {
	Cluster Cluster
	Leader  *leader.Leader
	Agent   *agent.Agent
	Link    *driver.Node
	Blobs   *blobs.Store
	Shares  http.Handler
	// Client reaches the other nodes.
	Client *http.Client
	// Drain returns once the node can stop.
	Drain func(context.Context) error
	// Running reports whether a job has been accepted and has not ended.
	Running func(job string) bool

	// submitting is a semaphore that limits how many jobs' descriptions are in memory at once.
	submitting chan struct{}
	// listing does the same for lists of all jobs, which are long when the queue is full.
	listing    chan struct{}
	clientLoad clientLoad
	// drains counts the requests to drain this node, less those that were refused.
	drains atomic.Int64
}

func (s *Server) Handler() http.Handler {
	s.submitting, s.listing = make(chan struct{}, 16), make(chan struct{}, 2)
	s.clientLoad.openFiles = int64(transport.OpenFiles())
	mux := http.NewServeMux()
	client := func(pattern string, handler http.Handler) { mux.Handle(pattern, s.limitClients(handler)) }
	mux.Handle("GET /v1/identity", s.noWaitIfBusy(handle(s.identity).ServeHTTP))
	client("GET /v1/nodes", s.atLeaderIfAny(handle(s.nodes)))
	client("GET /v1/jobs", s.atLeader(http.HandlerFunc(s.jobs)))
	client("POST /v1/jobs", s.atLeader(http.HandlerFunc(s.submit)))
	client("GET /v1/repeated", s.atLeader(handle(s.repeated)))
	client("GET /v1/jobs/{job}", s.atLeader(handle(s.status)))
	client("POST /v1/jobs/{job}/cancel", s.atLeader(handle(s.cancel)))
	client("GET /v1/jobs/{job}/attempts", s.atLeader(handle(s.attempts)))
	client("GET /v1/jobs/{job}/summary", s.atLeader(handle(s.summary)))
	client("PUT /v1/jobs/{job}/blobs/{hash}", validatePath(handle(s.upload)))

	client("POST /v1/nodes/{node}/drain", s.atNode(handle(s.drain)))
	client("POST /v1/nodes/{node}/forget", s.atLeader(handle(s.forget)))
	client("GET /v1/nodes/{node}/jobs/{job}/attempts/{attempt}/log", s.atNode(validatePath(s.log)))
	client("GET /v1/nodes/{node}/pprof/{profile}", s.atNode(http.HandlerFunc(profile)))

	mux.Handle("GET /v1/peers/{id}/jobs/{job}/blobs/{hash}", s.requireNodeID(validatePath(s.blob)))
	mux.Handle("POST /v1/peers/{id}/jobs/{job}/blobs", s.requireNodeID(validatePath(handleJSON(s.pull))))
	mux.Handle("GET /v1/peers/{id}/jobs/{job}/attempts", s.requireNodeID(validatePath(handle(s.ownAttempts))))
	mux.Handle("GET /v1/peers/{id}/jobs/{job}/summary", s.requireNodeID(validatePath(handle(s.ownSummary))))
	mux.Handle("GET /v1/peers/{id}/leaving", s.requireNodeID(handle(s.leaving)))
	mux.Handle("POST /v1/peers/{id}/witness", s.requireNodeID(handleJSON(comparePaths)))

	mux.Handle(shufflePath, shuffle.Handler(s.Agent.Scratch.Locate))
	mux.HandleFunc(store.SharePath, s.share)
	return s.restrictJobCredential(s.requireRecipient(mux))
}

// share refuses a request that was meant for a dead node whose address this one has taken.
// Else node://* would read this node's files twice, and the dead one's not at all.
func (s *Server) share(w http.ResponseWriter, r *http.Request) {
	switch wanted := r.Header.Get(store.NodeHeader); {
	case wanted != "" && wanted != s.Cluster.Self().Name:
		writeError(w, spec.Failf(spec.CauseUnavailable, "another node now has its address"))
	case transport.JobOf(r.TLS) == "":
		s.limitClients(s.Shares)(w, r)
	default:
		s.Shares.ServeHTTP(w, r)
	}
}

// restrictJobCredential lets a job's credential fetch that job's map output, and use the shares while the job runs.
func (s *Server) restrictJobCredential(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch job := transport.JobOf(r.TLS); {
		case job == "" || r.URL.Path == shufflePath+job:
			next.ServeHTTP(w, r)
		case !strings.HasPrefix(r.URL.Path, store.SharePath):
			write(w, http.StatusForbidden, spec.Failf(spec.CauseRequest, "a job's credential is good for that job's data only"))
		case s.Running(job):
			next.ServeHTTP(w, r)
		default:
			writeError(w, spec.Failf(spec.CauseUnavailable, "node %s knows of no running job %s", s.Cluster.Self().Name, job))
		}
	})
}
