package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

func omits(t *testing.T, html string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if at := strings.Index(html, text); at >= 0 {
			t.Errorf("the page says %q", html[max(0, at-100):at+len(text)])
		}
	}
}

// reducing returns a running reducer that copied its bytes in its first second.
func reducing(partition int, bytes int64) spec.Attempt {
	a := spec.Attempt{ID: spec.AttemptID{Task: spec.TaskID{Kind: spec.KindReduce, Index: partition}}, Node: "n0", State: spec.Running, Started: dawn}
	a.Advance(spec.Progress{Phase: spec.PhaseCopy}, dawn)
	a.Advance(spec.Progress{Phase: spec.PhaseReduce, Copied: bytes}, dawn.Add(time.Second))
	return a
}

func TestAReducersTimeGoesToThePhasesThatItReported(t *testing.T) {
	now := dawn.Add(15 * time.Second)
	for _, state := range []spec.State{spec.Running, spec.Failed, spec.Cancelled, spec.Lost} {
		a, silent := reducing(0, 1), reducing(1, 0)
		silent.Progress, silent.Profile = spec.Progress{}, spec.Profile{}
		if state != spec.Running {
			a.End(state, now)
			silent.End(state, now)
		}
		got := fmt.Sprint(timeByPhase([]*spec.Attempt{&a, &silent}, now))
		if want := "[{map 0s} {spill 0s} {copy 1s} {merge 0s} {reduce 14s} {other 0s} {overhead 0s}]"; got != want {
			t.Errorf("%s: got %s, want %s", state, got, want)
		}
	}
}

func TestAnUnfinishedReducersPartitionIsDrawn(t *testing.T) {
	c := succeeded(1, 3)
	failed, retry, spare := reducing(2, 1<<30), reducing(2, 1<<20), reducing(0, 1<<10)
	c.attempts = append(c.attempts[:3], retry, spare)
	mentions(t, report(t, c), "Partition 2: 1.0MiB copied by a running reducer", "largest holds <b>1.0MiB", "Partition 0: 2.9KiB, reduced",
		"the 2 of 3 reducers that succeeded")
	failed.End(spec.Failed, dawn.Add(time.Minute))
	c.attempts = append(c.attempts, failed)
	mentions(t, report(t, c), "Partition 2: 1.0GiB copied by a failed reducer")
}

func TestOnlyAJobThatSucceededHasWrittenItsOutput(t *testing.T) {
	for state, want := range map[spec.State]string{
		spec.Succeeded: "Wrote</dt><dd><b>162KiB", spec.Running: "To publish</dt><dd><b>162KiB",
		spec.Cancelled: "Wrote</dt><dd><b>nothing", spec.Failed: "Wrote</dt><dd><b>no result",
	} {
		c := succeeded(1, 1)
		c.status.State, c.status.Steps[0].Counters = state, spec.Counters{spec.BytesWritten: 162 << 10}
		mentions(t, report(t, c), want)
	}
}

func TestTheTotalsCountEveryAttemptThatDidNotSucceed(t *testing.T) {
	c := succeeded(4, 0)
	c.attempts[0].ID.Task.Kind, c.attempts[0].State = spec.KindPlan, spec.Failed
	c.attempts[1].State, c.attempts[2].State = spec.Lost, spec.Cancelled
	c.status.Counters = spec.Counters{spec.NumFailedMaps: 2, spec.NumKilledMaps: 1}
	mentions(t, report(t, c), "<b>3</b> 2 stopped or lost")
}

func TestOnlyNodesThatAreDownAreBlamedForMissingAttempts(t *testing.T) {
	c := succeeded(1, 0)
	c.status.Counters = spec.Counters{spec.TotalLaunchedMaps: 3, spec.NumKilledMaps: 2}
	html := report(t, c)
	mentions(t, html, "lack 2 attempts", "just as it started")
	omits(t, html, "are down")
	c.nodes = append(c.nodes, spec.Node{Name: "n1", State: spec.Dead})
	mentions(t, report(t, c), "lack 2 attempts", "are down: n1.")
	mentions(t, admitted(t, c).open(t, "jobs/job1"), "lack 2 attempts", "are down: n1.")
}

func TestFindPicksWhatItIsAskedFor(t *testing.T) {
	c := succeeded(12, 2)
	c.attempts[4].Speculative = true
	v := admitted(t, c)
	for search, want := range map[string]int{
		"map-0": 1, "Map-1": 1, "0-map-0": 1, "map-00011": 1, "0-reduce-00001-1.13": 1, "reduce": 2, "map n1": 4, "speculative": 1, "00001": 2,
	} {
		mentions(t, v.open(t, "jobs/job1?find="+url.QueryEscape(search)), fmt.Sprintf("1 to %d of %[1]d:", want))
	}
}

func TestWithoutAMajorityThePagesSaySoAndClaimNothingElse(t *testing.T) {
	c := succeeded(1, 0)
	c.nodes = []spec.Node{
		{Name: "n0", Voter: true, State: spec.Alive}, {Name: "n1", Voter: true, State: spec.Dead}, {Name: "n2", Voter: true, State: spec.Dead},
	}
	v := admitted(t, c)
	html := v.open(t, "cluster")
	mentions(t, html, "no majority", "1 of 3 voters", "Start n1 or n2")
	omits(t, html, "0B", "0 busy", "Can lose")
	answer := v.ask(http.MethodPost, v.auth.base+"jobs/job1/cancel", "Origin", "http://"+ownHost)
	mentions(t, answer.Body.String(), "not cancelled yet", "no majority", `id="unsent"`)
}
