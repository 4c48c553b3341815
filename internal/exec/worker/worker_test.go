package worker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// node gives one worker the attempts of a planned job, by hand.
type node struct {
	*bench
	worker *worker.Worker
	order  spec.Assignment
}

func (b *bench) plan() *node {
	b.Helper()
	b.ID = spec.NewJobID()
	description, err := json.Marshal(b.Job)
	must(b.T, err)
	n := &node{bench: b, order: spec.Assignment{Job: b.ID, Description: b.blob(string(description))}}
	n.worker, err = worker.Start(b.Command)
	must(b.T, err)
	b.Cleanup(n.worker.Close)
	plan := n.win(spec.KindPlan, 0, attempt.Hooks{}).Plan
	n.order.Plan, n.order.Maps, n.order.Reducers = plan.Blob, plan.Maps, plan.Reducers
	return n
}

func (n *node) request(kind spec.Kind, index int) attempt.Request {
	n.order.Attempt = spec.AttemptID{Task: spec.TaskID{Kind: kind, Index: index}, Term: 1, Serial: n.order.Attempt.Serial + 1}
	return attempt.Request{Assignment: n.order, Node: "n1", Blobs: n.Options.Blobs, JobDir: n.ScratchDirs[0], Dir: n.TempDir(), Memory: 32 << 20}
}

func (n *node) win(kind spec.Kind, index int, hooks attempt.Hooks) spec.Result {
	n.Helper()
	result, _ := n.worker.Run(n.Context(), n.request(kind, index), hooks)
	if result.Failure != nil {
		n.Fatal(result.Failure)
	}
	return result
}

// runMap returns the source of a map's output, and its profile.
func (n *node) runMap(index int) (shuffle.Source, spec.Profile) {
	n.Helper()
	request := n.request(spec.KindMap, index)
	result, profile := n.worker.Run(n.Context(), request, attempt.Hooks{})
	if result.Failure != nil {
		n.Fatal(result.Failure)
	}
	return shuffle.Source{Map: index, Attempt: request.Attempt.String(), IndexSum: result.Output.IndexSum, Node: "n1", Dir: request.Dir}, profile
}

func TestEachAttemptGetsItsOwnLog(t *testing.T) {
	b := newBench(t, "obey", "print one\nsh echo >&2 two\n", "fail early\n", "sh yes | head -c 3000000 >&2\nprint end\n")
	b.Steps[0].Inputs[0].Format.FilePerMap, b.Steps[0].Inputs[2].Format.FilePerMap = true, true
	n := b.plan()
	for i, want := range []string{"onetwo\n", "", strings.Repeat("y\n", 1_500_000) + "end"} {
		var log strings.Builder
		n.worker.Run(t.Context(), n.request(spec.KindMap, i), attempt.Hooks{Log: &log})
		if log.String() != want || !n.worker.Alive() {
			t.Errorf("map %d logged %.40q (%d bytes), want %.40q; alive: %v", i, log.String(), log.Len(), want, n.worker.Alive())
		}
	}
}

// A command holds a pipe open, through a child of its own, so the pipe's end is the end of the whole group.
func TestCommandsEndWithTheirTask(t *testing.T) {
	for name, stop := range map[string]func(*node, context.CancelFunc){
		"cancelled":   func(_ *node, cancel context.CancelFunc) { cancel() },
		"closed":      func(n *node, _ context.CancelFunc) { n.worker.Close() },
		"node's gone": func(n *node, _ context.CancelFunc) { n.worker.Orphan() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fifo := filepath.Join(t.TempDir(), "fifo")
			must(t, syscall.Mkfifo(fifo, 0o600))
			n := newBench(t, "obey", fmt.Sprintf("sh sleep 999 >%q & wait\n", fifo)).plan()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			running, ended := make(chan struct{}), make(chan spec.Result)
			announce := sync.OnceFunc(func() { close(running) })
			request := n.request(spec.KindMap, 0)
			go func() {
				result, _ := n.worker.Run(ctx, request, attempt.Hooks{Progress: func(p spec.Progress) {
					if p.Status == "running" && p.Phase == spec.PhaseMap && p.File == n.input(0) {
						announce()
					}
				}})
				ended <- result
			}()
			pipe, err := os.Open(fifo)
			must(t, err)
			defer pipe.Close()
			<-running

			stop(n, cancel)
			_, err = io.ReadAll(pipe)
			must(t, err)
			if result := <-ended; result.Failure == nil || n.worker.Alive() {
				t.Errorf("result %+v, alive: %v; want a failure and a dead worker", result, n.worker.Alive())
			}
		})
	}
}

func TestJobsGetTheirVariablesAndNoneOfOurs(t *testing.T) {
	t.Setenv("SHUFFLED_SECRET_FILE", "/etc/secret")
	b := newBench(t, "obey", "write $GREETING.$SHUFFLED_SECRET_FILE.$SHUFFLED_WORKER\nsh echo $GREETING; env | grep SHUFFLED_ | grep -v ^SHUFFLED_FAMILY=; true\n")
	b.Env = []string{"GREETING=a=b c"}
	_, parts := b.succeed()
	wantParts(t, parts, map[string]string{"part-m-00000": "a=b c..\na=b c\n"})
}

func TestWorkersWriteProfilesOnRequest(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("SHUFFLED_WORKER_PROFILES", dir)
	newBench(t, "count", "a\n").succeed()
	if all := joined(readFolder(t, dir)); !strings.HasPrefix(all, "\x1f\x8b") {
		t.Errorf("the folder holds %.20q, want a packed profile", all)
	}
}

func TestAReducerComplainsAndWaitsForAReplacement(t *testing.T) {
	n := newBench(t, "count", "a b\n", "b c\n").set("split.size=4", "task.timeout=2s").plan()
	lost, _ := n.runMap(0)
	again, _ := n.runMap(0)
	other, _ := n.runMap(1)
	must(t, os.RemoveAll(lost.Dir))

	sources := make(attempt.SourceQueue, 1)
	sources.Add(shuffle.ListSources(slices.Values([]shuffle.Source{lost, other})))
	var complaints []spec.FetchFailure
	result, profile := n.worker.Run(t.Context(), n.request(spec.KindReduce, 0), attempt.Hooks{
		Sources: sources,
		Complain: func(complaint spec.FetchFailure) {
			if complaints = append(complaints, complaint); len(complaints) == 1 {
				sources.Add(shuffle.ListSources(slices.Values([]shuffle.Source{again})))
			}
		},
	})
	if result.Failure != nil || len(complaints) == 0 || complaints[0].Attempt.String() != lost.Attempt {
		t.Fatalf("failure %v, complaints %v; want one of %s", result.Failure, complaints, lost.Attempt)
	}
	if profile.Fetched["n1"] != result.Counters[spec.ReduceShuffleBytes] || !hasSpan(profile, spec.PhaseCopy) || !hasSpan(profile, spec.PhaseReduce) {
		t.Errorf("profile %+v", profile)
	}

	n.order.Receipts = []string{result.Receipt}
	for range 2 {
		n.win(spec.KindPublish, 0, attempt.Hooks{})
		wantParts(t, readFolder(t, n.Output.Path), map[string]string{"part-r-00000": "a\t1\nb\t2\nc\t1\n", "_SUCCESS": ""})
	}
}

func hasSpan(profile spec.Profile, phase spec.Phase) bool {
	return slices.ContainsFunc(profile.Spans, func(s spec.Span) bool { return s.Phase == phase && 0 <= s.Start && s.Start <= s.End })
}

func TestAMapsProfileNamesItsHotKey(t *testing.T) {
	text, _ := randomLines(6, 3000)
	n := newBench(t, "sort", text+strings.Repeat("hot\n", 2000)).plan()
	_, profile := n.runMap(0)
	if len(profile.HotKeys) == 0 || profile.HotKeys[0].Key != "hot" || !hasSpan(profile, spec.PhaseMap) || !hasSpan(profile, spec.PhaseSpill) {
		t.Errorf("profile %+v", profile)
	}
}

func TestPlanningAndAbortingMayBeRepeated(t *testing.T) {
	n := newBench(t, "obey", "write a\n").plan()
	request := n.request(spec.KindPlan, 0)
	if again, _ := n.worker.Run(t.Context(), request, attempt.Hooks{}); again.Plan.Blob != n.order.Plan {
		t.Errorf("the second plan is %+v, want the first again", again)
	}
	n.win(spec.KindMap, 0, attempt.Hooks{})
	for range 2 {
		n.win(spec.KindAbort, 0, attempt.Hooks{})
	}
	late, _ := n.worker.Run(t.Context(), n.request(spec.KindMap, 0), attempt.Hooks{})
	if _, err := os.Stat(n.Output.Path); err == nil || late.Failure == nil || late.Failure.Cause != spec.CauseUnseen {
		t.Errorf("after the abort the output gives %v, and a late map %v", err, late.Failure)
	}
}

func TestThePlanWarnsOfShortScratchSpace(t *testing.T) {
	n := newBench(t, "sort", strings.Repeat("a\n", 500)).plan()
	for free, warnings := range map[int64]int{999: 1, 1 << 20: 0, 0: 0} {
		request := n.request(spec.KindPlan, 0)
		request.ScratchFree = free
		if result, _ := n.worker.Run(t.Context(), request, attempt.Hooks{}); len(result.Warnings) != warnings {
			t.Errorf("with %d bytes free: %+v, want %d warnings", free, result, warnings)
		}
	}
}

func TestAnAttemptAsksForTheMemoryThatItsCodecNeeds(t *testing.T) {
	b := newBench(t, "obey", "write a\n")
	b.Steps[0].Write.Codec = "bzip2"
	n := b.plan()
	request := n.request(spec.KindMap, 0)
	request.Memory = 16 << 20
	result, _ := n.worker.Run(t.Context(), request, attempt.Hooks{})
	if result.Failure == nil || result.Need < 24<<20 || result.Need > 32<<20 {
		t.Fatalf("with 16 MiB: %+v, want it to ask for 24 to 32", result)
	}
	request.Memory, request.Need = result.Need, result.Need
	if result, _ := n.worker.Run(t.Context(), request, attempt.Hooks{}); result.Failure != nil {
		t.Errorf("with what it asked for: %v", result.Failure)
	}
}

func TestATaskWithoutAPartNeedsTheClaim(t *testing.T) {
	b := newBench(t, "obey", "nothing\n")
	b.Steps[0].Write.Lazy = true
	n := b.plan()
	n.order.Receipts = []string{n.win(spec.KindMap, 0, attempt.Hooks{}).Receipt}
	n.win(spec.KindAbort, 0, attempt.Hooks{})
	n.win(spec.KindPlan, 0, attempt.Hooks{})
	if late, _ := n.worker.Run(t.Context(), n.request(spec.KindPublish, 0), attempt.Hooks{}); late.Failure == nil {
		t.Error("the receipt was published under a later claim")
	}
}

func TestABinaryThatIsNoWorkerIsNamedAsSuch(t *testing.T) {
	for script, says := range map[string]string{
		`echo usage: other >&2; exit 64`:       "usage: other",
		`echo '{"protocol": 99}' >&4; cat <&3`: "protocol 99",
		`echo '{"protocol": 1}' >&4; cat <&3`:  "rebuild it",
		`echo hello >&4; cat <&3`:              "descriptor 4",
	} {
		b := newBench(t, "count", "a\n")
		b.Command = []string{"sh", "-c", script}
		if status := b.run(); !strings.Contains(status.Error, says) {
			t.Errorf("%s: the error does not say %q: %s", script, says, status.Error)
		}
	}
}
