//go:build linux

package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// query is a table job's command line, on the rows of randomRows.
type query struct {
	name, args string
	// hot gives it an input in which one key has enough bytes to be shared among the reducers.
	hot bool
	// small gives it so many small maps and reducers that the nodes bundle their map output.
	small bool
}

var queries = []query{
	{name: "sort --by", args: "sort --by amount:desc,key"},
	{name: "sort --by a hot key", args: "sort --by key --select id,key", hot: true},
	{name: "sort --by, in bundles", args: "sort --by key", small: true},
	{name: "group", args: "group --by key --agg count,sum:amount,first:id,median:amount,distinct:text"},
	{name: "join with a hot key", args: "join --on key --how left --select id,key,name -D join.small=0", hot: true},
	{name: "distinct --near", args: "distinct --by text --near 0.8"},
	{name: "shuffle", args: "shuffle --seed 7 --split train=3,test=1"},
	{name: "copy --partition-by", args: "copy --partition-by shop"},
}

// table is one of the queries. It must give the bytes and counters that it gives on one machine, with no fault and no cache.
type table struct {
	*job
	reference spec.Status
	cached    bool

	// The gate stops the first worker that is seen at a task of this step and kind, with at least this index.
	aim    spec.TaskID
	holder node
	held   processes
}

func newTable(base *job, aimed phase) *table {
	j, a := &table{job: base}, base.a
	q := pick(a.random, queries)
	input := randomRows(a.random, q.hot)
	j.sort, j.args = q.name, append(strings.Fields(q.args), "-i", a.Write(filepath.Join(j.dir, "in"), input), "--format", "csv")
	if j.args[0] == "join" {
		j.args = append(j.args, "--with", a.Write(filepath.Join(j.dir, "with.csv"), randomNames(a.random)))
	}
	if q.small {
		j.args = append(j.args, "-r", "16", "--split-size", fmt.Sprint(len(input)/(24*len(a.Nodes))))
	} else {
		j.args = append(j.args, "-r", fmt.Sprint(len(a.Nodes)+1+a.random.IntN(3)))
		j.cutIntoSplits(len(input))
	}
	if q.hot {
		if plan := a.Expect(0, append([]string{"explain"}, j.args...)...); !strings.Contains(plan.Stdout+plan.Stderr, "very frequent") {
			a.t.Fatalf("%s shares no key:\n%s%s", q.name, plan.Stdout, plan.Stderr)
		}
	}
	j.reference, j.want = j.runHere()
	if j.cached = !q.hot && a.chance(2); j.cached {
		j.sort, j.flags = j.sort+" --cache", append(j.flags, "--cache", filepath.Join(j.dir, "cache"))
	}
	j.aimAt(aimed)
	return j
}

// runHere runs the job without the cluster, and returns its output too.
func (j *table) runHere(flags ...string) (spec.Status, map[string]string) {
	out := j.path("here")
	status := j.a.Job(slices.Concat([]string{"run"}, j.args, flags, []string{"-o", out})...)
	defer os.RemoveAll(out)
	return status, contents(out, tree(out))
}

// aimAt chooses the task for the gate, in a step that has the phase. A map comes after some that have left their output.
func (j *table) aimAt(aimed phase) {
	var aims []spec.TaskID
	for i, step := range j.reference.Steps {
		aim := spec.TaskID{Step: j.reference.TaskStep(i), Kind: spec.KindReduce}
		switch {
		case aimed == publishing && i < len(j.reference.Steps)-1, step.Reduces.Total == 0:
		case aimed == reducing || aimed == publishing:
			aims = append(aims, aim)
		case step.Maps.Total > len(j.a.Nodes):
			aim.Kind, aim.Index = spec.KindMap, len(j.a.Nodes)
			aims = append(aims, aim)
		}
	}
	if len(aims) == 0 {
		j.a.t.Fatalf("%s has no step with a %s phase: %+v", j.sort, aimed, j.reference.Steps)
	}
	j.aim = pick(j.a.random, aims)
}

// atGate watches the nodes' scratch folders for a task to stop. Tasks are short, so it looks often.
func (j *table) atGate() []node {
	for ; j.holder == nil; time.Sleep(time.Millisecond) {
		if !j.running() {
			return nil
		}
		if claims, _ := filepath.Glob(filepath.Join(j.out(), "_temporary", "*", "owner")); j.id == "" && len(claims) == 1 {
			j.id = filepath.Base(filepath.Dir(claims[0]))
		}
		if at := slices.IndexFunc(j.a.Nodes, j.stopsTaskOn); at >= 0 {
			j.holder = j.a.Nodes[at]
		}
	}
	return []node{j.holder}
}

func (j *table) stopsTaskOn(n node) bool {
	unfinished := func(dir string) bool {
		var id spec.AttemptID
		_, err := os.Stat(filepath.Join(dir, "output"))
		return err != nil && id.UnmarshalText([]byte(filepath.Base(dir))) == nil &&
			id.Task.Step == j.aim.Step && id.Task.Kind == j.aim.Kind && id.Task.Index >= j.aim.Index
	}
	atWork := func() bool { return j.id != "" && slices.ContainsFunc(j.scratchFiles(n, "*"), unfinished) }
	if !atWork() {
		return false
	}
	var held processes
	for _, worker := range clustertest.Family(n.PID())[1:] {
		held = append(held, j.a.stop(worker)...)
	}
	if len(held) == 0 || !atWork() {
		held.signal(syscall.SIGCONT)
		return false
	}
	j.held = held
	return true
}

func (j *table) openGates() {
	if !j.a.frozen[j.holder] { // Otherwise the end of that fault resumes it.
		j.held.signal(syscall.SIGCONT)
	}
	j.held = nil
}

func (j *table) check(status spec.Status) {
	for _, name := range []string{spec.MapInputRecords, spec.ReduceOutputRecords, spec.RemovedRows} {
		j.checkCounter(status.Counters, name, j.reference.Counters[name])
	}
	if j.cached {
		again, files := j.runHere(j.flags...)
		if !maps.Equal(files, j.want) || again.Counters[spec.CachedMaps] == 0 {
			j.a.t.Fatalf("with the cache that job %s left, a run reuses %d maps, and its output is right: %t",
				j.name, again.Counters[spec.CachedMaps], maps.Equal(files, j.want))
		}
	}
}

// randomRows returns a table in which keys and amounts repeat, and a third of the texts are an earlier one with a word changed. If it is
// hot, it has 25 MB, of which key 0 has most.
func randomRows(random *rand.Rand, hot bool) string {
	rows, padding := 1000+random.IntN(2000), ""
	if hot {
		rows, padding = 25_000, strings.Repeat("x", 850)
	}
	var table strings.Builder
	var texts [][]string
	table.WriteString("id,key,shop,amount,text,padding\n")
	for id := range rows {
		words := make([]string, 30)
		for i := range words {
			words[i] = fmt.Sprint("w", random.IntN(5000))
		}
		if len(texts) > 0 && random.IntN(3) == 0 {
			copy(words, pick(random, texts)[:len(words)-1])
		}
		key := random.IntN(300)
		if hot && random.IntN(10) > 0 {
			key = 0
		}
		texts = append(texts, words)
		fmt.Fprintf(&table, "%d,%d,shop%d,%d.%02d,%s,%s\n", id, key, random.IntN(20), random.IntN(50), random.IntN(4)*25, strings.Join(words, " "), padding)
	}
	return table.String()
}

// randomNames returns the right side of a join. Key 0 has two rows, and each other key up to two.
func randomNames(random *rand.Rand) string {
	table := "key,name\n0,first\n0,second\n"
	for key := 1; key < 300; key++ {
		for row := range random.IntN(3) {
			table += fmt.Sprintf("%d,name%d.%d\n", key, key, row)
		}
	}
	return table
}
