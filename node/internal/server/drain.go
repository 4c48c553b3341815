package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/shuffled/shuffled/internal/spec"
)

// drain drains this node, unless that would cost the cluster its majority and the client has not said to force it. The node
// marks itself as leaving before it asks the others. So if two nodes are drained at once, at least one notices the other.
func (s *Server) drain(r *http.Request) (struct{}, error) {
	s.drains.Add(1)
	if !r.URL.Query().Has("force") && !s.Link.Draining() {
		if err := s.checkMajorityStays(r.Context()); err != nil {
			s.drains.Add(-1)
			return struct{}{}, err
		}
	}
	return struct{}{}, s.Drain(r.Context())
}

func (s *Server) leaving(*http.Request) (bool, error) {
	return s.drains.Load() > 0 || s.Link.Draining(), nil
}

// checkMajorityStays asks the nodes themselves, since gossip takes seconds to notice a crash.
// A non-voter that stays counts too, because it takes the vote of one that leaves.
func (s *Server) checkMajorityStays(ctx context.Context) error {
	leaves := gather[bool](ctx, s, http.MethodGet, "/leaving", nil)
	self := s.Cluster.Self()
	var voters, votersUp, staying int
	var absent []string
	for _, m := range s.Cluster.Members() {
		leaving, up := leaves[m.ID]
		if m.Voter {
			if voters++; up || m.ID == self.ID {
				votersUp++
			}
		}
		switch {
		case m.ID == self.ID:
		case !up:
			absent = append(absent, m.Name+" does not answer")
		case leaving:
			absent = append(absent, m.Name+" is draining")
		default:
			staying++
		}
	}
	// Nothing is lost if the majority is gone already, or if the cluster needs no node but this one.
	if majority := voters/2 + 1; staying >= majority || votersUp < majority || voters == 1 && self.Voter {
		return ctx.Err()
	}
	return spec.Failf(spec.CauseRequest, "without node %s the cluster would have no majority of its %d voters, and all jobs would wait: %s. "+
		"Start another node first, or add --force", self.Name, voters, strings.Join(absent, ", "))
}

func (s *Server) forget(r *http.Request) (struct{}, error) {
	return struct{}{}, s.Cluster.Forget(r.Context(), r.PathValue("node"))
}
