package faults

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
	"github.com/shuffled/shuffled/test/clustertest"
)

const (
	// Each map reads one record for each of these keys.
	keys       = "abcdef"
	recordForm = "%c\t%03d\n"
	recordSize = 6
)

// gated is a streaming job that a test holds at any task. Each of its commands notes where it runs, waits for its
// gate to be opened, and then copies its input.
type gated struct {
	id             string
	maps, reducers int
	// mapper and reducer are what the commands do past their gates.
	mapper, reducer string
	// output is relative to the cluster's folder.
	output string

	t    testing.TB
	c    *clustertest.Cluster
	name string
}

func newGated(t testing.TB, c *clustertest.Cluster, name string, maps, reducers int) *gated {
	j := &gated{maps: maps, reducers: reducers, mapper: "cat", reducer: "cat", output: name + "/out", t: t, c: c, name: name}
	c.Write(name+"/in", j.input())
	c.Write(name+"/runs", "")
	return j
}

func (j *gated) input() string {
	var text strings.Builder
	for index := range j.maps {
		for _, key := range keys {
			fmt.Fprintf(&text, recordForm, key, index)
		}
	}
	return text.String()
}

// args is the job's command line, after `run` or `submit`. A held task is a straggler, so speculation is off.
func (j *gated) args(flags ...string) []string {
	command := func(kind spec.Kind, then string) string {
		return fmt.Sprintf(`echo %[2]s $SHUFFLED_TASK_INDEX $SHUFFLED_NODE_NAME >> %[1]s/runs; `+
			`until [ -e %[1]s/%[2]s-$SHUFFLED_TASK_INDEX ]; do sleep 0.1; done; %[3]s`, j.c.Path(j.name), kind, then)
	}
	return append([]string{
		"stream", "--mapper", command(spec.KindMap, j.mapper), "--reducer", command(spec.KindReduce, j.reducer),
		"-i", j.name + "/in", "-o", j.output, "-r", strconv.Itoa(j.reducers), "--split-size", strconv.Itoa(len(keys) * recordSize),
		"-D", "mapreduce.map.speculative=false", "-D", "mapreduce.reduce.speculative=false",
	}, flags...)
}

func (j *gated) submit(flags ...string) *gated {
	j.t.Helper()
	j.id = j.c.Detach(j.args(flags...)...)
	return j
}

// open lets the first n tasks of a kind pass.
func (j *gated) open(kind spec.Kind, n int) {
	for index := range n {
		j.c.Write(fmt.Sprintf("%s/%s-%d", j.name, kind, index), "")
	}
}

func (j *gated) openAll() {
	j.open(spec.KindMap, j.maps)
	j.open(spec.KindReduce, j.reducers)
}

// runs returns, for each task of a kind that has begun, the names of the nodes that ran its command, in order.
func (j *gated) runs(kind spec.Kind) map[int][]string {
	runs := map[int][]string{}
	text, _ := os.ReadFile(j.c.Path(j.name, "runs"))
	for line := range strings.Lines(string(text)) {
		var index int
		var node string
		if _, err := fmt.Sscanf(line, string(kind)+" %d %s\n", &index, &node); err == nil {
			runs[index] = append(runs[index], node)
		}
	}
	return runs
}

// awaitBegun waits until n tasks of a kind have reached their gates.
func (j *gated) awaitBegun(kind spec.Kind, n int) {
	j.t.Helper()
	j.c.Until(fmt.Sprintf("%d %s tasks begin", n, kind), func() bool { return len(j.runs(kind)) >= n })
}

// awaitDone waits until the replicated log holds the winners of that many maps and reducers.
func (j *gated) awaitDone(maps, reducers int) {
	j.t.Helper()
	j.c.Await(j.id, fmt.Sprintf("%d maps and %d reducers are done", maps, reducers), func(status spec.Status, _ []spec.Attempt) bool {
		return status.Maps.Done >= maps && status.Reduces.Done >= reducers
	})
}

// holdInMaps brings a job to where each of that many one-slot nodes has finished one map and runs a second.
func (j *gated) holdInMaps(nodes int) {
	j.t.Helper()
	j.awaitBegun(spec.KindMap, nodes)
	j.open(spec.KindMap, nodes)
	j.awaitBegun(spec.KindMap, 2*nodes)
	j.awaitDone(nodes, 0)
}

// holdInReducers brings a job to where each of that many one-slot nodes has map output, and runs a reducer that has copied.
func (j *gated) holdInReducers(nodes int) {
	j.t.Helper()
	j.awaitBegun(spec.KindMap, nodes)
	j.open(spec.KindMap, j.maps)
	j.awaitDone(j.maps, 0)
	j.awaitBegun(spec.KindReduce, nodes)
}

// want is the output of the job with its plain mapper and reducer.
func (j *gated) want() map[string]string {
	files := map[string]string{"_SUCCESS": ""}
	for partition := range j.reducers {
		files[fmt.Sprintf("part-r-%05d", partition)] = ""
	}
	for _, key := range keys {
		part := fmt.Sprintf("part-r-%05d", shuffle.HashPartition([]byte{byte(key)}, j.reducers))
		for index := range j.maps {
			files[part] += fmt.Sprintf(recordForm, key, index)
		}
	}
	return files
}

// finish opens all gates. The job must then succeed, with the right bytes and nothing else in its output.
func (j *gated) finish() spec.Status {
	j.t.Helper()
	j.openAll()
	status := j.c.Job("wait", j.id)
	sameFiles(j.t, j.c.Files(j.output), j.want())
	return status
}

// expectRedone checks that the tasks of a kind which ran twice are just those that redone picks by their first run.
func (j *gated) expectRedone(kind spec.Kind, redone func(index int, node string) bool) {
	j.t.Helper()
	runs := j.runs(kind)
	for _, index := range slices.Sorted(maps.Keys(runs)) {
		if nodes := runs[index]; len(nodes) > 2 || redone(index, nodes[0]) != (len(nodes) == 2) {
			j.t.Errorf("%s %d ran on %v; all runs: %v", kind, index, nodes, runs)
		}
	}
}

func none(int, string) bool { return false }

func on(lost *clustertest.Node) func(int, string) bool {
	return func(_ int, node string) bool { return node == lost.Name }
}

func sameFiles(t testing.TB, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("the folder holds\n%.1000s\nand should hold\n%.1000s", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
}

func mentions(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Fatalf("no mention of %q in:\n%s", want, text)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
