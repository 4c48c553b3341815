package web

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/client/api"
	"github.com/shuffled/shuffled/internal/spec"
)

// rememberedJobs is how many jobs' attempts a source keeps.
const rememberedJobs = 4

// source reads from the cluster for as long as the server runs, so it must not depend on any one node.
type source struct {
	seeds     []string
	transport http.RoundTripper

	mu      sync.Mutex
	addrs   []string
	current *api.Client
	seen    []attemptCache // most recently used last
}

// attemptCache is every attempt of a job that had been seen at some time.
type attemptCache struct {
	job      string
	time     time.Time
	attempts []spec.Attempt
}

func newSource(addrs []string, transport http.RoundTripper) *source {
	return &source{seeds: addrs, transport: transport, addrs: addrs, current: api.NewClient(addrs, transport)}
}

func (s *source) client() *api.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *source) nodes(ctx context.Context) (spec.Cluster, error) {
	cluster, err := s.client().Nodes(ctx)
	s.addNodes(cluster.Nodes)
	return cluster, err
}

// addNodes adds the live nodes to the addresses that the client may ask.
func (s *source) addNodes(nodes []spec.Node) {
	addrs := slices.Clone(s.seeds)
	for _, node := range nodes {
		if node.State != spec.Dead && node.Addr != "" && !slices.Contains(addrs, node.Addr) {
			addrs = append(addrs, node.Addr)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(addrs, func(addr string) bool { return !slices.Contains(s.addrs, addr) }) {
		s.addrs, s.current = addrs, api.NewClient(addrs, s.transport)
	}
}

// attempts lists a job's attempts, which the caller must not change. Only the node that ran an attempt has its record, so the attempts of a
// node that has stopped answering come from the cache.
func (s *source) attempts(ctx context.Context, job string) ([]spec.Attempt, error) {
	attempts, err := s.client().Attempts(ctx, job)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := slices.IndexFunc(s.seen, func(seen attemptCache) bool { return seen.job == job }); at >= 0 {
		attempts = s.seen[at].complete(attempts)
		s.seen = slices.Delete(s.seen, at, at+1)
	}
	if s.seen = append(s.seen, attemptCache{job, time.Now(), attempts}); len(s.seen) > rememberedJobs {
		s.seen = slices.Delete(s.seen, 0, 1)
	}
	return attempts, nil
}

func (s attemptCache) complete(attempts []spec.Attempt) []spec.Attempt {
	present := make(map[spec.AttemptID]bool, len(attempts))
	for i := range attempts {
		present[attempts[i].ID] = true
	}
	for _, a := range s.attempts {
		if present[a.ID] {
			continue
		}
		if a.State == spec.Running {
			a.End(spec.Lost, s.time)
		}
		attempts = append(attempts, a)
	}
	return attempts
}
