package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
)

// recorded answers as a cluster that has one job, and notes what it is asked.
type recorded struct {
	status   spec.Status
	attempts []spec.Attempt
	nodes    []spec.Node
	log      string
	asked    []string
}

func (c *recorded) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	c.asked = append(c.asked, r.URL.Path)
	var err error
	switch path, encoder := r.URL.Path, json.NewEncoder(w); {
	case path == "/v1/identity":
		err = encoder.Encode(rpc.Identity{Cluster: "c", Protocol: spec.Protocol})
	case path == "/v1/nodes":
		err = encoder.Encode(spec.Cluster{Nodes: c.nodes})
	case path == "/v1/jobs":
		err = encoder.Encode([]spec.Status{c.status})
	case !strings.Contains(path, c.status.ID):
		w.WriteHeader(http.StatusBadRequest)
		err = encoder.Encode(spec.Failf(spec.CauseRequest, "no job at %s", path))
	case strings.HasSuffix(path, "/attempts"):
		_, err = io.WriteString(w, `{"id":"torn by a cra`+"\n")
		for _, attempt := range c.attempts {
			err = errors.Join(err, encoder.Encode(attempt))
		}
	case strings.HasSuffix(path, "/log"):
		_, err = io.WriteString(w, c.log)
	default:
		err = encoder.Encode(c.status)
	}
	return w.Result(), err
}

var dawn = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// succeeded returns a job whose tasks took a second each, on three nodes of two slots.
func succeeded(maps, reducers int) *recorded {
	c := &recorded{nodes: []spec.Node{{Name: "n0", State: spec.Alive, Leader: true, Resources: spec.Resources{Slots: 2}}}}
	for i := range maps + reducers {
		a := spec.Attempt{
			ID:   spec.AttemptID{Task: spec.TaskID{Kind: spec.KindMap, Index: i}, Term: 1, Serial: uint64(i)},
			Node: fmt.Sprint("n", i%3), Slot: i / 3 % 2, State: spec.Succeeded, Started: dawn.Add(time.Duration(i/6) * time.Second),
			Counters: spec.Counters{spec.MapOutputRecords: 100_000},
			Profile:  spec.Profile{Spans: []spec.Span{{Phase: spec.PhaseMap, End: 9e8}, {Phase: spec.PhaseSpill, Start: 9e8, End: 1e9}}},
		}
		if i >= maps {
			a.ID.Task = spec.TaskID{Kind: spec.KindReduce, Index: i - maps}
			a.Counters = spec.Counters{spec.ReduceShuffleBytes: 3000}
			a.Profile = spec.Profile{
				Spans:   []spec.Span{{Phase: spec.PhaseCopy, End: 5e8}, {Phase: spec.PhaseReduce, Start: 5e8, End: 1e9}},
				Fetched: map[string]int64{"n0": 2000, "n1": 1000},
			}
		}
		a.Ended = a.Started.Add(time.Second)
		c.attempts = append(c.attempts, a)
	}
	totals := spec.Totals{Maps: spec.Tasks{Total: maps, Done: maps}, Reduces: spec.Tasks{Total: reducers, Done: reducers}}
	c.status = spec.Status{
		ID: "job1", Name: "count", State: spec.Succeeded, Submitted: dawn, Started: dawn, Ended: c.attempts[len(c.attempts)-1].Ended,
		Steps: []spec.StepStatus{{Name: "count", State: spec.Succeeded, Totals: totals}}, Totals: totals,
	}
	return c
}

// visitor is a browser with a server of its own.
type visitor struct {
	*Server
	links  []string
	cookie *http.Cookie
}

const ownHost = "127.0.0.1:7441"

func arrive(c *recorded) *visitor {
	v := &visitor{}
	v.Server = New(Options{Addrs: []string{"node"}, Transport: c, ShowLink: func(link string) { v.links = append(v.links, link) }})
	return v
}

func admitted(t testing.TB, c *recorded) *visitor {
	t.Helper()
	v := arrive(c)
	cookies := v.ask(http.MethodGet, v.links[0]).Result().Cookies()
	if len(cookies) != 1 {
		t.Fatalf("the link gave the cookies %v", cookies)
	}
	v.cookie = cookies[0]
	return v
}

// ask takes headers as names and values in turn.
func (v *visitor) ask(method, path string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, "http://"+ownHost+path, nil), httptest.NewRecorder()
	if v.cookie != nil {
		r.AddCookie(v.cookie)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		if r.Header.Set(headers[0], headers[1]); headers[0] == "Host" {
			r.Host = headers[1]
		}
	}
	v.ServeHTTP(w, r)
	return w
}

func (v *visitor) open(t testing.TB, page string) string {
	t.Helper()
	w := v.ask(http.MethodGet, v.auth.base+page)
	if w.Code != http.StatusOK {
		t.Fatalf("%s: %d %s", page, w.Code, w.Body)
	}
	return w.Body.String()
}

func mentions(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			_, body, _ := strings.Cut(text, "</style>")
			t.Errorf("no mention of %q in:\n%.6000s", want, body)
		}
	}
}
