package server

import (
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/sched/driver"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

// forwarded marks a request that has been passed on once, so that two nodes which disagree cannot pass it in a circle.
// It holds the ID of the node for which the request is meant.
const forwarded = "Shuffled-Forwarded"

// atLeader serves a request here if this node leads, and otherwise passes it to the node that does.
func (s *Server) atLeader(here http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch to, known := s.Cluster.Leader(); {
		case s.Leader.Leading() || known && to.ID == s.Cluster.Self().ID && s.Leader.Await():
			here.ServeHTTP(w, r)
		case !known || to.ID == s.Cluster.Self().ID || r.Header.Get(forwarded) != "":
			writeError(w, s.noLeaderError())
		default:
			ctx, stop := cluster.WhileLeads(r.Context(), s.Cluster, to)
			defer stop()
			s.forward(w, r.WithContext(ctx), to)
		}
	}
}

// atLeaderIfAny is atLeader, but serves the request here if no leader is known.
func (s *Server) atLeaderIfAny(here http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, known := s.Cluster.Leader(); known {
			s.atLeader(here)(w, r)
		} else {
			here.ServeHTTP(w, r)
		}
	}
}

func (s *Server) noLeaderError() error {
	self := s.Cluster.Self().Name
	if err := s.Cluster.DiskError(); err != nil {
		return spec.Failf(spec.CauseUnavailable, "node %s cannot write to its data directory: %v", self, err)
	}
	if s.Cluster.ID() == "" {
		return spec.Failf(spec.CauseUnavailable, "node %s has not joined a cluster yet: see its log", self)
	}
	var voters int
	var missing []string
	for _, member := range s.Cluster.Members() {
		if member.Voter {
			if voters++; !member.Alive {
				missing = append(missing, member.Name)
			}
		}
	}
	if len(missing) == 0 || voters-len(missing) > voters/2 {
		return driver.ErrNotLeading
	}
	return spec.Failf(spec.CauseUnavailable, "the cluster has no majority: node %s reaches %d of %d voters; start %s again, and accepted jobs go on",
		self, voters-len(missing), voters, strings.Join(missing, " or "))
}

// atNode serves a request on the node that its path names, by name or by address.
func (s *Server) atNode(here http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("node")
		named := slices.DeleteFunc(slices.Clone(s.Cluster.Members()), func(m cluster.Member) bool { return m.Name != name && m.Addr != name })
		alive := slices.IndexFunc(named, func(m cluster.Member) bool { return m.Alive })
		switch self := s.Cluster.Self(); {
		case self.Name == name || self.Addr == name:
			here.ServeHTTP(w, r)
		case len(named) == 0:
			writeError(w, spec.Failf(spec.CauseRequest, "no node is named %q: `shuffled nodes` lists them", name))
		case alive < 0 || r.Header.Get(forwarded) != "":
			writeError(w, spec.Failf(spec.CauseTask, "node %s is not running", name))
		default:
			s.forward(w, r, named[alive])
		}
	}
}

// requireNodeID refuses a request that was meant for an earlier node at this address. Otherwise one node could be counted twice
// towards a majority.
func (s *Server) requireNodeID(here http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("id") != s.Cluster.Self().ID {
			writeError(w, spec.Failf(spec.CauseUnavailable, "another node now has its address"))
			return
		}
		here.ServeHTTP(w, r)
	}
}

// requireRecipient refuses a request that was meant for an earlier node, or cluster, at this address.
// Else a founder that restarts with an empty data directory would answer for the cluster that it has left.
func (s *Server) requireRecipient(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		node, wanted, ours := r.Header.Get(forwarded), r.Header.Get(rpc.ClusterHeader), s.Cluster.ID()
		protocol, _ := strconv.Atoi(r.Header.Get(rpc.ProtocolHeader))
		switch {
		case wanted != "" && protocol != spec.Protocol: // Only clients name a cluster. Nodes compare versions when they greet.
			writeError(w, spec.ClientMismatch(protocol, s.Cluster.Self().Name, spec.Protocol))
		case node != "" && node != s.Cluster.Self().ID:
			writeError(w, spec.Failf(spec.CauseUnavailable, "another node now has the address %s", s.Cluster.Self().Addr))
		case wanted != "" && ours != "" && wanted != ours:
			writeError(w, spec.Failf(spec.CauseUnseen, "the node at %s now belongs to another cluster", s.Cluster.Self().Addr))
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func (s *Server) forward(w http.ResponseWriter, r *http.Request, to cluster.Member) {
	proxy := httputil.ReverseProxy{
		Transport: s.Client.Transport,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "https", to.Addr
			p.Out.Header.Set(forwarded, to.ID)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			writeError(w, spec.Failf(spec.CauseUnavailable, "node %s does not answer: %v", to.Name, err))
		},
	}
	proxy.ServeHTTP(w, r)
}
