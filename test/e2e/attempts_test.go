package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func reducing(a spec.Attempt) bool {
	return a.State == spec.Running && a.Progress.Phase == spec.PhaseReduce
}

func TestReducersThatDoNotSucceedKeepTheirPhasesAndSize(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	failOnceThenWait := fmt.Sprintf("mkdir %s && exit 3; sleep 999", c.Path("tried"))
	id := c.Detach("stream", "--mapper", "cat", "--reducer", failOnceThenWait, "-i", c.Write("in", "a\n"), "-o", "out")
	c.Await(id, "the second reducer reduces", func(status spec.Status, attempts []spec.Attempt) bool {
		return status.Counters[spec.NumFailedReduces] == 1 && slices.ContainsFunc(attempts, reducing)
	})
	c.Expect(0, "cancel", id)
	c.Expect(1, "wait", id)

	var states []spec.State
	for _, a := range c.Nodes[0].Attempts(id) {
		if a.ID.Task.Kind != spec.KindReduce {
			continue
		}
		states = append(states, a.State)
		spans := a.Profile.Spans
		if len(spans) == 0 || spans[len(spans)-1].Phase != spec.PhaseReduce || a.Progress.Copied == 0 {
			t.Errorf("the %s reducer has the spans %v, and copied %d bytes", a.State, spans, a.Progress.Copied)
		}
	}
	if !slices.Equal(states, []spec.State{spec.Failed, spec.Cancelled}) {
		t.Errorf("the reducers ended as %v", states)
	}
}

func TestAnAttemptThatDiesWithTheLeaderStaysInTheStatusAndTheReport(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	mapper := fmt.Sprintf("until [ -e %s ]; do sleep 0.1; done; cat", c.Path("open"))
	id := c.Detach("stream", "--mapper", mapper, "-r", "0", "-i", c.Write("in", "a\n"), "-o", "out")
	c.Await(id, "the map is on record", func(status spec.Status, _ []spec.Attempt) bool {
		note, _ := os.ReadFile(c.Path("n1", "data", "logs", "running-0.json"))
		return status.Counters[spec.TotalLaunchedMaps] == 1 && strings.Contains(string(note), "0-map-")
	})
	c.Nodes[0].Kill()
	c.Write("open", "")
	c.Nodes[0].Start()
	c.Settle()
	c.Job("wait", id, "--report", "report.html")

	status := c.Expect(0, "status", id).Stdout
	if !strings.Contains(status, "1 attempt stopped or lost") || !strings.Contains(status, " lost  ") {
		t.Errorf("the status is:\n%s", status)
	}
	report, err := os.ReadFile(c.Path("report.html"))
	if html := string(report); err != nil || !strings.Contains(html, `class="state lost"`) || strings.Contains(html, `id="missing"`) {
		t.Errorf("the report does not list the lost attempt: %v", err)
	}
}

func TestAHotKeyIsNamedByWhatPlacesIt(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	var lines strings.Builder
	for i := range 12_000 {
		fmt.Fprintf(&lines, "%s\t%d\n", []string{"hot", fmt.Sprint("cold", i)}[i%2], i)
	}
	c.Write("in", lines.String())
	for i, flags := range [][]string{
		{"--key-fields", "2", "--partition-fields", "1"},
		{"--sort", "2,2n", "--partition-fields", "1"},
		{"--key-fields", "2", "--partition-fields", "1", "--total-order"},
	} {
		args := []string{"submit", "stream", "--mapper", "cat", "--reducer", "cat", "-r", "2", "-i", "in", "-o", fmt.Sprint("out", i)}
		if summary := c.Expect(0, append(args, flags...)...).Stderr; !strings.Contains(summary, `The key "hot" holds about`) {
			t.Errorf("with %v the summary is:\n%s", flags, summary)
		}
	}
	log := c.Expect(0, "hadoop", "jar", "hadoop-streaming.jar", "-D", "stream.num.map.output.key.fields=2",
		"-D", "mapreduce.partition.keypartitioner.options=-k1,1", "-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner",
		"-mapper", "cat", "-reducer", "cat", "-numReduceTasks", "2", "-input", "in", "-output", "hadoop").Stderr
	_, id, _ := strings.Cut(log, "Its ID in shuffled is ")
	id, _, _ = strings.Cut(id, "\n")
	if summary := c.Expect(0, "status", id).Stdout; !strings.Contains(summary, `The key "hot" holds about`) {
		t.Errorf("under hadoop the summary is:\n%s", summary)
	}
}
