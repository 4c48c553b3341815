package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// shownLog is how many bytes from the end of a log a page shows.
const shownLog = 128 << 10

type attemptView struct {
	spec.Attempt
	Job, JobURL string
	Note        string
	Phases      []phaseTime
	Groups      []counterGroup
	// Log is the log's end, and Cut the number of bytes before that.
	Log      string
	Cut      int64
	LogError string
}

func (s *Server) attempt(r *http.Request, p *page) error {
	status, a, err := s.find(r)
	if err != nil {
		return err
	}
	view := newAttemptView(r.Context(), s.source.client(), status, a)
	view.JobURL = p.Base + "jobs/" + status.ID
	p.Title, p.Attempt, p.Live = a.ID.String(), &view, a.State == spec.Running
	return nil
}

func (s *Server) wholeLog(w http.ResponseWriter, r *http.Request) {
	status, a, err := s.find(r)
	var log []byte
	if err == nil {
		log, err = s.source.client().Log(r.Context(), status.ID, a, 0)
	}
	if err != nil {
		s.sendError(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, printable.Text(string(log)))
}

func (s *Server) find(r *http.Request) (spec.Status, spec.Attempt, error) {
	status, err := s.source.client().Status(r.Context(), r.PathValue("job"))
	if err != nil {
		return status, spec.Attempt{}, err
	}
	attempts, err := s.source.attempts(r.Context(), status.ID)
	if err != nil {
		return status, spec.Attempt{}, err
	}
	name := r.PathValue("attempt")
	at := slices.IndexFunc(attempts, func(a spec.Attempt) bool { return a.ID.String() == name })
	if at < 0 {
		return status, spec.Attempt{}, spec.Failf(spec.CauseRequest, "no node that answers has an attempt %s of job %s", name, status.ID)
	}
	return status, attempts[at], nil
}

func newAttemptView(ctx context.Context, client ReportSource, status spec.Status, a spec.Attempt) attemptView {
	view := attemptView{Attempt: a, Job: status.Name, Note: noteOn(&a), Groups: groupCounters(a.Counters, nil)}
	view.Phases = slices.DeleteFunc(timeByPhase([]*spec.Attempt{&a}, time.Now()), func(p phaseTime) bool { return p.Spent == 0 })
	log, err := client.Log(ctx, status.ID, a, 0)
	if err != nil {
		view.LogError = fmt.Sprintf("The log is on %s, and cannot be read now: %v", a.Node, err)
	}
	tail := log[max(0, len(log)-shownLog):]
	if _, lines, _ := bytes.Cut(tail, []byte("\n")); len(tail) < len(log) && len(lines) > 0 {
		tail = lines
	}
	view.Log, view.Cut = string(tail), int64(len(log)-len(tail))
	return view
}
