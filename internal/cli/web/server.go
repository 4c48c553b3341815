// Package web shows a cluster and its jobs in a browser, and writes a job's page as one file.
//
// Pages are made here, pictures included, and work without script: the one script only requests its page again and
// patches what has changed. A Server is safe for concurrent use.
package web

import (
	"bytes"
	"errors"
	"net/http"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// refreshHeader marks the script's requests.
const refreshHeader = "Shuffled-Refresh"

// Options are a Server's means.
type Options struct {
	// Addrs are where the user says that nodes are, and Nodes those known so far. The server learns of later ones.
	Addrs     []string
	Nodes     []spec.Node
	Transport http.RoundTripper
	// ShowLink is given a path and query that let one browser in: at once, and again whenever they have been used.
	ShowLink func(link string)
}

// Server serves the pages. It belongs on a loopback address.
type Server struct {
	auth   *auth
	source *source
	pages  http.Handler
}

// New returns a server that has admitted nobody yet.
func New(options Options) *Server {
	s := &Server{auth: newAuth(options.ShowLink), source: newSource(options.Addrs, options.Transport)}
	s.source.addNodes(options.Nodes)
	base := s.auth.base
	mux := http.NewServeMux()
	mux.Handle("GET "+base+"{$}", s.show(s.jobs))
	mux.Handle("GET "+base+"cluster", s.show(s.cluster))
	mux.Handle("GET "+base+"jobs/{job}", s.show(s.job))
	mux.Handle("GET "+base+"jobs/{job}/{attempt}", s.show(s.attempt))
	mux.HandleFunc("GET "+base+"jobs/{job}/{attempt}/log", s.wholeLog)
	mux.HandleFunc("POST "+base+"jobs/{job}/cancel", s.cancel)
	s.pages = mux
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy":      livePolicy(),
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Referrer-Policy":              "same-origin",
		"X-Content-Type-Options":       "nosniff",
		"Cache-Control":                "no-store",
	} {
		w.Header().Set(name, value)
	}
	if s.auth.authorize(w, r) {
		s.pages.ServeHTTP(w, r)
	}
}

// show makes a handler of a function that fills in a page.
func (s *Server) show(fill func(*http.Request, *page) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p := &page{Base: s.auth.base, Live: true}
		var err error
		if p.Cluster, err = s.source.nodes(r.Context()); err == nil {
			err = fill(r, p)
		}
		if err != nil {
			s.sendError(w, r, err)
			return
		}
		send(w, http.StatusOK, p)
	}
}

// sendError answers a request that the cluster refused, or did not answer.
func (s *Server) sendError(w http.ResponseWriter, r *http.Request, err error) {
	p := &page{Base: s.auth.base, Title: "Waiting for the cluster", Live: true, Trouble: err.Error()}
	code := http.StatusServiceUnavailable
	if refused(err) {
		p.Title, p.Live, code = "Not found", false, http.StatusNotFound
	}
	if r.Header.Get(refreshHeader) != "" {
		// The page keeps what it shows and adds this text. Browsers would log a status of 400 or more as the page's error.
		http.Error(w, printable.Line(p.Trouble), http.StatusAccepted)
		return
	}
	send(w, code, p)
}

// refused reports whether the cluster has answered that a request is wrong, so that repeating it is of no use.
func refused(err error) bool {
	failure, ok := errors.AsType[*spec.Failure](err)
	return ok && failure.Cause == spec.CauseRequest
}

func send(w http.ResponseWriter, code int, p *page) {
	var html bytes.Buffer
	if err := p.render(&html); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = html.WriteTo(w)
}

// cancel leads back to the job once the cluster has taken the request, and until then gives a page that repeats it.
func (s *Server) cancel(w http.ResponseWriter, r *http.Request) {
	unsent := func(why string) {
		send(w, http.StatusOK, &page{Base: s.auth.base, Title: "The job is not cancelled yet", Live: true, Unsent: true, Trouble: why})
	}
	if r.Header.Get(refreshHeader) == "" { // A user is waiting, and should not sit through the client's search for a leader.
		if cluster, err := s.source.nodes(r.Context()); err == nil && cluster.Trouble() != "" {
			unsent(cluster.Trouble())
			return
		}
	}
	switch status, err := s.source.client().Cancel(r.Context(), r.PathValue("job")); {
	case err == nil:
		http.Redirect(w, r, s.auth.base+"jobs/"+status.ID, http.StatusSeeOther)
	case refused(err):
		s.sendError(w, r, err)
	default:
		unsent(err.Error())
	}
}
