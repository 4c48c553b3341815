package web

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/client/api"
	"github.com/shuffled/shuffled/internal/spec"
)

func report(t *testing.T, c *recorded) string {
	t.Helper()
	var html strings.Builder
	if err := Report(t.Context(), &html, api.NewClient([]string{"node"}, c), c.status, c.attempts); err != nil {
		t.Fatal(err)
	}
	return html.String()
}

func TestUsersTextStaysText(t *testing.T) {
	hostile := func(what string) string { return "\"'></title><img src=x>\x1b[2J\u202e" + what }
	shown := func(whats ...string) []string {
		for i, what := range whats {
			whats[i] = `&lt;img src=x&gt;\x1b[2J\u202e` + what
		}
		return whats
	}
	c := succeeded(6, 2)
	failure := &spec.Failure{Message: hostile("message"), Attempt: hostile("attempt"), Node: hostile("node"), File: hostile("file"), Log: hostile("tail")}
	s := &c.status
	s.Name, s.Key, s.Output, s.Waiting, s.Failure = hostile("name"), hostile("id"), hostile("output"), hostile("wait"), failure
	s.Warnings, s.Elections = []string{hostile("warning")}, []spec.Election{{Time: dawn, Leader: hostile("leader")}}
	s.Steps[0].Name, s.Steps[0].Counters = hostile("step"), spec.Counters{spec.ReduceInputGroups: 1000}
	s.Steps, s.UserCounters = append(s.Steps, spec.StepStatus{}), spec.UserCounters{hostile("group"): {hostile("counter"): 1}}
	c.log, c.nodes[0].Name, c.nodes[0].Platform = hostile("log"), hostile("member"), hostile("platform")
	c.attempts[0].State, c.attempts[0].Failure = spec.Failed, failure
	c.attempts[1].State, c.attempts[1].Progress.Status = spec.Running, hostile("status")
	c.attempts[2].Profile.HotKeys = []spec.HotKey{{Key: hostile("key"), Records: 200_000}}
	c.attempts[7].Node, c.attempts[7].Profile.Fetched = hostile("to"), map[string]int64{hostile("from"): 1}

	v := admitted(t, c)
	ofJob := shown("name", "id", "output", "wait", "message", "attempt", "node", "file", "tail", "warning", "leader", "step",
		"group", "counter", "status", "key", "to", "from")
	for html, wants := range map[string][]string{
		v.open(t, ""):                          shown("name", "id", "member"),
		v.open(t, "cluster"):                   shown("member", "platform"),
		v.open(t, "jobs/job1"):                 append(ofJob, "Advice"),
		v.open(t, "jobs/job1/0-map-00000-1.0"): shown("name", "message", "file", "log"),
		v.open(t, "jobs/job1?find="+url.QueryEscape(hostile("find"))):                            shown("find"),
		v.ask(http.MethodGet, v.auth.base+"jobs/"+url.PathEscape(hostile("path"))).Body.String(): shown("path"),
		report(t, c): append(shown("log"), ofJob...),
	} {
		mentions(t, html, wants...)
		for _, raw := range []string{"<img", "\x1b", "\u202e", "ZgotmplZ"} {
			if at := strings.Index(html, raw); at >= 0 {
				t.Errorf("the page holds %q", html[max(0, at-100):at+len(raw)])
			}
		}
	}
	whole := v.ask(http.MethodGet, v.auth.base+"jobs/job1/0-map-00000-1.0/log")
	if header := whole.Header(); !strings.HasPrefix(header.Get("Content-Type"), "text/plain") || header.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("a browser may take the log for HTML: %v", header)
	}
}

func TestAFailureShowsItsLineAsText(t *testing.T) {
	c := succeeded(1, 1)
	c.status.State = spec.Failed
	c.status.Failure = &spec.Failure{Message: "it broke", File: "/in", Offset: 4000, Line: 666, Text: "<b>oops"}
	mentions(t, report(t, c), "/in, line 666", "&lt;b&gt;oops")
	c.status.Failure = &spec.Failure{Message: "it broke", File: "/in", Line: 1, LastFile: "/in", LastLine: 9}
	mentions(t, report(t, c), "/in, in the range from line 1 to line 9")
}

func TestAReportNeedsNothingElse(t *testing.T) {
	html := report(t, succeeded(500, 2))
	mentions(t, html, "Timeline", "n0 to n2: 2.0KiB", "Partition 1: 2.9KiB")
	for _, outward := range []string{"<script", "<form", " src=", ` href="/`, ` href="?`, "http:", "https:"} {
		if strings.Contains(html, outward) {
			t.Errorf("the report holds %s", outward)
		}
	}
}

func TestAJobThatHasRunNothingHasAPage(t *testing.T) {
	c := succeeded(1, 0)
	c.attempts, c.status = nil, spec.Status{ID: "job1", State: spec.Queued, Waiting: "waiting for its turn", Steps: make([]spec.StepStatus, 1)}
	mentions(t, admitted(t, c).open(t, "jobs/job1?skip=99&time=9s..1s"), "waiting for its turn", "Cancel the job", "data-live")
}

func TestTenThousandTasksMakeFewBarsAndHideNoTrouble(t *testing.T) {
	c := succeeded(9000, 1000)
	c.attempts[4321].State, c.attempts[5432].Speculative = spec.Failed, true
	c.attempts[9777].Counters[spec.ReduceShuffleBytes] = 1 << 30
	v := admitted(t, c)
	html := v.open(t, "jobs/job1")
	mentions(t, html, "0-map-04321-1.4321: failed", "0-map-05432-1.5432: succeeded, 1s; speculative", "Partition 777: 1.0GiB", "drawn as one bar")
	if bars := strings.Count(html, `class="edge"`); bars > 600 || len(html) > 400_000 {
		t.Errorf("the page has %d bars and %d bytes", bars, len(html))
	}

	closer := v.open(t, "jobs/job1?time=100.5s..110.5s")
	if bars := strings.Count(closer, `class="edge"`); bars != 66 || strings.Contains(closer, "drawn as one bar") {
		t.Errorf("a window of 66 attempts has %d bars", bars)
	}
	mentions(t, v.open(t, "jobs/job1?find=reduce-77"), `id="row-0-reduce-00077-1.9077"`, "1 to 1 of 1:")
}

func TestPhasesLieWhereTheyHappened(t *testing.T) {
	c := succeeded(6, 6)
	c.status.Elections = []spec.Election{{Time: dawn.Add(1500 * time.Millisecond), Leader: "n2"}}
	picture := newTimeline(c.status, c.attempts, dawn.Add(time.Hour), "", nil)
	var got []string
	for _, bar := range picture.Nodes[2].Lanes[1] {
		got = append(got, fmt.Sprint(bar.Parts))
	}
	want := "[[{map 0.00% 45.00%} {spill 45.00% 5.00%}] [{copy 50.00% 25.00%} {reduce 75.00% 25.00%}]] [{75.00% n2 elected at 1.5s}] " +
		"[{0.00% 0s} {25.00% 500ms} {50.00% 1s} {75.00% 1.5s}]"
	if text := fmt.Sprint(got, picture.Elections, picture.Ticks); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestABarOfManyAttemptsShowsWhereTheirTimeWent(t *testing.T) {
	c := succeeded(6000, 0)
	for i := range c.attempts {
		c.attempts[i].Profile.Spans = []spec.Span{{Phase: spec.PhaseMap, Start: 5e8, End: 7.5e8}}
	}
	picture := newTimeline(c.status, c.attempts, dawn, "", nil)
	first := picture.Nodes[0].Lanes[0][0]
	got := fmt.Sprint(first.Width, first.Parts, picture.Phases[0], picture.Phases[len(phases)])
	if want := "1.20% [{map 0.00% 0.30%}] {map 25m0s} {overhead 1h15m0s}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnyWindowLiesWithinTheJob(t *testing.T) {
	c := succeeded(60, 0)
	for _, text := range []string{"", "..", "1s", "5s..2s", "-1h..1h", "9s..1h", "1ns..2ns", fmt.Sprint(math.MinInt64, "ns..", math.MaxInt64, "ns")} {
		w := newWindow(c.status, c.attempts, dawn, url.Values{"time": {text}})
		if w.from < 0 || w.to > 10*time.Second || w.to-w.from < minWindow || len(w.ticks()) == 0 || len(w.ticks()) > 6 {
			t.Errorf("%q gives %v to %v, with the ticks %v", text, w.from, w.to, w.ticks())
		}
	}
}

func TestADeadNodesAttemptsStayOnAPageThatHasSeenThem(t *testing.T) {
	c := succeeded(3, 0)
	c.status.Counters = spec.Counters{spec.TotalLaunchedMaps: 3}
	c.attempts[2].State = spec.Running
	v := admitted(t, c)
	v.open(t, "jobs/job1")
	c.attempts = c.attempts[:1]
	mentions(t, v.open(t, "jobs/job1"), "0-map-00001-1.1: succeeded", "0-map-00002-1.2: lost", "1 stopped or lost")
}

func TestALongLogIsCutAtALine(t *testing.T) {
	c := succeeded(1, 0)
	c.log = "first\n" + strings.Repeat("a line of some length\n", shownLog/10) + "last\n"
	v := admitted(t, c)
	html := v.open(t, "jobs/job1/0-map-00000-1.0")
	mentions(t, html, `<pre tabindex="0">a line of`, "last\n</pre>", "are left out")
	if whole := v.open(t, "jobs/job1/0-map-00000-1.0/log"); whole != c.log || len(html) > 2*shownLog {
		t.Errorf("of a log of %d bytes, the page has %d and the text %d", len(c.log), len(html), len(whole))
	}
}
