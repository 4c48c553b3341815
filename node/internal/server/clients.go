package server

import (
	"errors"
	"io"
	"net/http"
	"net/http/pprof"
	"strconv"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
)

func (s *Server) identity(*http.Request) (rpc.Identity, error) {
	return rpc.Identity{Name: s.Cluster.Self().Name, Cluster: s.Cluster.ID(), Protocol: spec.Protocol}, nil
}

func (s *Server) nodes(*http.Request) (spec.Cluster, error) {
	nodes, tolerates := s.Leader.Nodes(), max(0, s.Cluster.Tolerates()-s.Leader.Unlinked())
	return spec.Cluster{ID: s.Cluster.ID(), Nodes: nodes, Tolerates: tolerates}, nil
}

func (s *Server) jobs(w http.ResponseWriter, r *http.Request) {
	if !acquire(w, r, s.listing) {
		return
	}
	defer func() { <-s.listing }()
	writeEach(w, s.Leader.Machine.List)
}

func (s *Server) submit(w http.ResponseWriter, r *http.Request) {
	if !acquire(w, r, s.submitting) {
		return
	}
	defer func() { <-s.submitting }()
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
	handleJSON(func(r *http.Request, job spec.Job) (spec.Status, error) { return s.Leader.Submit(r.Context(), job) })(w, r)
}

func (s *Server) repeated(r *http.Request) (*spec.Status, error) {
	query := r.URL.Query()
	return s.Leader.Repeated(r.Context(), &spec.Job{Key: query.Get("key"), Fingerprint: query.Get("fingerprint")})
}

func (s *Server) status(r *http.Request) (spec.Status, error) {
	wait, _ := time.ParseDuration(r.URL.Query().Get("wait"))
	return s.Leader.Status(r.Context(), r.PathValue("job"), min(wait, time.Minute))
}

func (s *Server) cancel(r *http.Request) (spec.Status, error) {
	return s.Leader.Cancel(r.Context(), r.PathValue("job"))
}

func (s *Server) attempts(r *http.Request) (jsonLines, error) {
	status, err := s.Leader.Status(r.Context(), r.PathValue("job"), 0)
	if err != nil {
		return nil, err
	}
	return func(w io.Writer) {
		var mu sync.Mutex
		s.broadcast(r.Context(), http.MethodGet, "/jobs/"+status.ID+"/attempts", nil, func(_ string, answer io.Reader) error {
			return rpc.EachLine(answer, func(line []byte) error {
				mu.Lock()
				defer mu.Unlock()
				_, err := w.Write(line)
				return err
			})
		})
	}, nil
}

func (s *Server) summary(r *http.Request) (sum spec.Summary, err error) {
	status, err := s.Leader.Status(r.Context(), r.PathValue("job"), 0)
	if err != nil {
		return sum, err
	}
	for _, own := range gather[spec.Summary](r.Context(), s, http.MethodGet, "/jobs/"+status.ID+"/summary", nil) {
		sum.Merge(own)
	}
	return sum, nil
}

// upload stores a blob from a client and replicates it at once, since this node may be gone when the job is submitted. Syncing
// a large blob takes longer than a client's time-out, so it runs under handle, which sends keep-alives.
func (s *Server) upload(r *http.Request) (struct{}, error) {
	job, hash := r.PathValue("job"), spec.Hash(r.PathValue("hash"))
	err := s.Blobs.Put(job, hash, http.MaxBytesReader(nil, r.Body, spec.MaxShippedBytes))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		err = spec.Failf(spec.CauseRequest, "a job's files and standard input are over the limit of %s: name large data as an input", spec.Size(spec.MaxShippedBytes))
	}
	if err == nil {
		err = s.Blobs.Replicate(r.Context(), job, hash)
	}
	return struct{}{}, err
}

func (s *Server) log(w http.ResponseWriter, r *http.Request) {
	var attempt spec.AttemptID
	if err := attempt.UnmarshalText([]byte(r.PathValue("attempt"))); err != nil {
		writeError(w, spec.Failf(spec.CauseRequest, "%v", err))
		return
	}
	offset, _ := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64)
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := s.Agent.History.CopyLog(w, r.PathValue("job"), attempt, max(0, offset)); err != nil {
		writeError(w, err)
	}
}

func profile(w http.ResponseWriter, r *http.Request) {
	handler := pprof.Handler(r.PathValue("profile"))
	if r.PathValue("profile") == "cpu" {
		handler = http.HandlerFunc(pprof.Profile)
	}
	handler.ServeHTTP(w, r)
}
