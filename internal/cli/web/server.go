// Package web shows a cluster and its jobs in a browser, and writes a job's page as one file. Start with server.go, which has the routes;
// the templates are in assets.
//
// Pages and their charts are rendered on the server, and work without JavaScript. The one script only requests its page again and patches
// what has changed. A Server is safe for concurrent use.
package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// refreshHeader marks the script's requests.
const refreshHeader = "Shuffled-Refresh"

type Options struct {
	// Addrs are the addresses that the user gave, and Nodes the nodes known so far. The server discovers nodes that join later.
	Addrs     []string
	Nodes     []spec.Node
	Transport http.RoundTripper
	// ShowLink is called with a path and query that log one browser in: once at the start, and again each time a link is used.
	ShowLink func(link string)
}

// Server serves the pages. It must listen on a loopback address.
type Server struct {
	auth   *auth
	source *source
	pages  http.Handler
}

// New returns a server to which no browser is logged in yet.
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
		// The script keeps the page and shows this text on it. The status is 202 because browsers log 400 and above as errors.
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

// cancel redirects to the job once the cluster has accepted the request. Until then it serves a page that repeats the request.
func (s *Server) cancel(w http.ResponseWriter, r *http.Request) {
	unsent := func(why string) {
		send(w, http.StatusOK, &page{Base: s.auth.base, Title: "The job is not cancelled yet", Live: true, Unsent: true, Trouble: why})
	}
	if r.Header.Get(refreshHeader) == "" { // A user clicked, and should not have to wait while the client searches for a leader.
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

// reportedLogs is how many logs a report holds.
const reportedLogs = 8

// ReportSource gives what a report shows besides the job's status and attempts.
type ReportSource interface {
	Nodes(ctx context.Context) (spec.Cluster, error)
	Log(ctx context.Context, job string, attempt spec.Attempt, offset int64) ([]byte, error)
}

// IsReport reports whether a file begins as a report does.
func IsReport(file io.Reader) bool {
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return bytes.HasPrefix(head, []byte("<!doctype html>")) && bytes.Contains(head, []byte(" · shuffled</title>"))
}

// Report writes a job's page as one self-contained file without script. It includes the logs of the last failed attempts, as far as they
// can be fetched before ctx ends.
func Report(ctx context.Context, w io.Writer, client ReportSource, status spec.Status, attempts []spec.Attempt) error {
	var cluster spec.Cluster
	if missing(status.Counters, attempts) > 0 {
		cluster, _ = client.Nodes(ctx) // Without an answer the report names no dead node.
	}
	view := newJobView(status, attempts, cluster.Nodes, "", nil)
	for _, a := range slices.Backward(attempts) {
		if a.State == spec.Failed && len(view.Logs) < reportedLogs {
			view.Logs = append(view.Logs, newAttemptView(ctx, client, status, a))
		}
	}
	return (&page{Title: fmt.Sprintf("%s (%s)", status.Name, status.State), Job: view}).render(w)
}
