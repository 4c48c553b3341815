package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
	"github.com/shuffled/shuffled/test/compat/subset"
)

// A recorded node keeps its jobs' files in a share, whose URL holds neither a port nor this machine's paths.
const share = "node://n1/files/"

var finishedJobs = []string{"succeeded", "failed", "cancelled", "succeeded-later"}

// unfinishedJobs gives the parts that each must end with.
var unfinishedJobs = map[string]map[string]string{
	"held-in-map":    {"part-r-00000": "ANT\nBEE\nCAT\nDOG\nEEL\nFOX\n"},
	"held-in-reduce": {"part-r-00000": "a1\nc1\ne1\n", "part-r-00001": "b1\nd1\nf1\n"},
}

func prepareNode(t *testing.T) (*clustertest.Cluster, *clustertest.Node) {
	c := clustertest.New(t)
	return c, c.Add("--slots", "3", "--share", c.Path("files"), "--scratch-dir", c.Path("n1", "scratch"))
}

// recordings returns the archives of one kind, for all formats. If a new node's format has none, -update makes it.
func recordings(t *testing.T, kind string, record func(t *testing.T, archive string)) []string {
	var identity struct{ Format int }
	text, err := os.ReadFile(clustertest.Start(t, 1).Path("n1", "data", "node.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &identity))
	path := fmt.Sprintf("testdata/%s-%d.tar.gz", kind, identity.Format)
	if _, err := os.Stat(path); err != nil && !*update {
		t.Errorf("%v: `make record` makes it", err)
	} else if err != nil {
		t.Run("record", func(t *testing.T) { record(t, path) })
	}
	paths, err := filepath.Glob("testdata/" + kind + "-*.tar.gz")
	must(t, err)
	return paths
}

// startRecorded starts a node on a recorded data directory, at another path and port.
func startRecorded(t *testing.T, archive string) *clustertest.Cluster {
	c, n := prepareNode(t)
	unpack(t, archive, c.Dir)
	n.Start()
	c.Until("the node leads, or gives up", func() bool { return !n.Running() || len(c.Members().Nodes) > 0 })
	if !n.Running() {
		t.Fatal("the node does not start")
	}
	return c
}

func TestEveryRecordedDataDirectoryOpensWholeAndFinishes(t *testing.T) {
	for _, archive := range recordings(t, "data", recordDataDir) {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			c := startRecorded(t, archive)
			said := c.Files("said")
			if id := c.Members().ID; id != said["cluster"] {
				t.Errorf("cluster %s has become %s", said["cluster"], id)
			}
			for _, key := range finishedJobs {
				if err := subset.Check([]byte(said[key+".json"]), factsOf(t, c, key)); err != nil {
					t.Errorf("job %s: %v", key, err)
				}
				if log := logOf(c, key); log != said[key+".log"] {
					t.Errorf("job %s had the log %q, and has %q", key, said[key+".log"], log)
				}
			}
			for key, want := range unfinishedJobs {
				checkFinishes(t, c, key, want, recordedProtocol(said) != spec.Protocol)
			}
		})
	}
}

func recordedProtocol(said map[string]string) int {
	protocol, _ := strconv.Atoi(cmp.Or(said["protocol"], "1"))
	return protocol
}

// checkFinishes follows a job that was held when its node was killed. Under another protocol version it must start
// again, and under the same it must keep its progress. Both give the same bytes, so the test counts attempts too.
func checkFinishes(t *testing.T, c *clustertest.Cluster, key string, parts map[string]string, restarts bool) {
	status := c.Job("wait", key)
	want := maps.Clone(parts)
	want["_SUCCESS"] = ""
	if files := c.Files("files/" + key); !maps.Equal(files, want) {
		t.Errorf("job %s wrote %q, want %q", key, files, want)
	}
	done := map[string]string{"held-in-map": "1-plan-00000", "held-in-reduce": "0-reduce-00000"}[key]
	var shown struct{ Attempts []spec.Attempt }
	must(t, json.Unmarshal(factsOf(t, c, key), &shown))
	runs := slices.DeleteFunc(shown.Attempts, func(a spec.Attempt) bool {
		return a.ID.Task.String() != done && a.ID.Task.String() != "0-plan-00000"
	})
	wantRuns := map[bool]int{false: 2, true: 4}[restarts]
	if warned := strings.Contains(strings.Join(status.Warnings, "\n"), "started again"); warned != restarts {
		t.Errorf("job %s has the warnings %q", key, status.Warnings)
	}
	if records := status.Steps[len(status.Steps)-1].Counters[spec.MapInputRecords]; records != 6 || len(runs) != wantRuns {
		t.Errorf("job %s counts %d of its 6 records, and its first plan and %s have the attempts %+v", key, records, done, runs)
	}
}

// factsOf returns a job's status without what is worded anew at each request.
func factsOf(t *testing.T, c *clustertest.Cluster, key string) []byte {
	var status map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(c.Expect(0, "status", key, "--json", "--all").Stdout), &status))
	delete(status, "advice")
	delete(status, "error")
	text, err := json.Marshal(status)
	must(t, err)
	return text
}

func logOf(c *clustertest.Cluster, key string) string {
	return c.Expect(0, "logs", key, "--raw").Stdout
}

// recordDataDir kills a node that has finished and unfinished jobs both in its snapshot and in its log.
func recordDataDir(t *testing.T, archive string) {
	c, n := prepareNode(t)
	c.Env = []string{"COMPAT_HOLD=yes"}
	const hold = `while [ "$COMPAT_HOLD$SHUFFLED_TASK_INDEX" = yes1 ]; do sleep 1; done; `
	c.Write("files/animals", "fox\ndog\nbee\neel\nant\ncat\n")
	c.Write("files/letters", "f\nb\nc\nd\ne\na\n")
	c.Write("mark.sh", "sed s/$/1/")
	c.Write("two-steps.yaml", "steps:\n- {name: order, job: sort}\n- name: shout\n  reducers: 1\n  mapper: "+hold+"tr a-z A-Z\n")
	submit := func(key, input string, job ...string) {
		c.Detach(append(job, "-i", share+input, "-o", share+key, "--id", key, "--split-size", "8", "-D", "map.speculative=false")...)
	}
	await := func(key string, holds func(last spec.StepStatus) bool) {
		c.Until("job "+key+" is held", func() bool {
			steps := c.Job("status", key).Steps
			return holds(steps[len(steps)-1])
		})
	}
	n.Start()
	c.Settle()
	submit("succeeded", "animals", "stream", "--mapper", "echo reporter:counter:seen,maps,1 >&2; echo hello >&2; cat")
	submit("failed", "letters", "stream", "--mapper", "echo broken >&2; exit 3", "-D", "map.attempts=1")
	c.Expect(0, "wait", "succeeded")
	c.Expect(1, "wait", "failed")
	submit("held-in-map", "animals", "two-steps.yaml")
	await("held-in-map", func(s spec.StepStatus) bool { return s.Maps.Total > 1 && s.Maps.Done == s.Maps.Total-1 })

	n.Kill()
	c.Expect(0, "recover", "--yes", "--data-dir", c.Path("n1", "data"), "--bind", n.Addr) // which takes a snapshot
	n.Start()
	c.Settle()
	submit("cancelled", "letters", "stream", "--mapper", hold+"cat")
	await("cancelled", func(s spec.StepStatus) bool { return s.Maps.Done > 0 })
	c.Expect(0, "cancel", "cancelled")
	c.Expect(1, "wait", "cancelled")
	submit("succeeded-later", "animals", "wordcount")
	c.Expect(0, "wait", "succeeded-later")
	submit("held-in-reduce", "letters", "stream", "--file", "mark.sh", "--mapper", "cat", "--reducer", hold+"sh mark.sh", "-r", "2")
	await("held-in-reduce", func(s spec.StepStatus) bool { return s.Reduces.Done == 1 })

	for _, key := range finishedJobs {
		c.Write("said/"+key+".json", string(factsOf(t, c, key)))
		c.Write("said/"+key+".log", logOf(c, key))
	}
	if log := logOf(c, "succeeded"); !strings.Contains(log, "hello") {
		t.Fatalf("the log is %q", log)
	}
	c.Write("said/cluster", c.Members().ID)
	c.Write("said/protocol", strconv.Itoa(spec.Protocol))
	n.Kill()
	pack(t, archive, c.Dir, "n1/data", "n1/scratch", "files", "said")
}
