package server

import (
	"net"
	"net/http"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/spec"
)

// clientLoad counts clients' connections and requests, to keep them from using up the file descriptors that tasks and other
// nodes need. Idle connections may take an eighth of the process's limit, and requests a quarter.
type clientLoad struct {
	openFiles   int64
	connections atomic.Int64 // all HTTP connections, since one shows whose it is only by its requests
	requests    atomic.Int64 // of clients
}

// CountConnection is the ConnState of the http.Server.
func (s *Server) CountConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.clientLoad.connections.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.clientLoad.connections.Add(-1)
	}
}

// noWaitIfBusy turns a long poll into an immediate answer, and closes the connection, once connections or requests use an
// eighth of the file descriptors. So clients that only wait for a job leave room for one that submits or cancels.
func (s *Server) noWaitIfBusy(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.clientLoad.connections.Load() > s.clientLoad.openFiles/8 || s.filesFor(s.clientLoad.requests.Load()) >= s.clientLoad.openFiles/8 {
			askToRetryLater(w)
			if query := r.URL.Query(); query.Has("wait") {
				query.Del("wait")
				r = r.Clone(r.Context())
				r.URL.RawQuery = query.Encode()
			}
		}
		next(w, r)
	}
}

// filesFor returns how many descriptors this many requests may hold: each its own connection, and one to every node.
func (s *Server) filesFor(requests int64) int64 { return requests * int64(1+len(s.Cluster.Members())) }

// askToRetryLater closes the connection after the answer, and asks the client to pause before its next request.
func askToRetryLater(w http.ResponseWriter) {
	w.Header().Set("Connection", "close")
	w.Header().Set("Retry-After", "1")
}

// limitClients guards a route that any number of clients may use at once. When too many do, it tells the next to try again.
func (s *Server) limitClients(next http.Handler) http.HandlerFunc {
	return s.noWaitIfBusy(func(w http.ResponseWriter, r *http.Request) {
		others := s.clientLoad.requests.Add(1) - 1
		defer s.clientLoad.requests.Add(-1)
		if others > 0 && s.filesFor(others) >= s.clientLoad.openFiles/4 {
			askToRetryLater(w)
			writeError(w, spec.Failf(spec.CauseUnavailable, "node %s is busy with other clients: try again, or raise its limit of %d open files (ulimit -n)",
				s.Cluster.Self().Name, s.clientLoad.openFiles))
			return
		}
		next.ServeHTTP(w, r)
	})
}
