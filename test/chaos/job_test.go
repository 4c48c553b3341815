//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// job is a chain of steps that each swap their lines' two fields, and sort by the new key. Some jobs have a distinct,
// a join and a sort before their last step. Its folder holds:
//
//	in, job.yaml   what is submitted
//	with           the join's right input
//	gate           a named pipe, which commands cannot open until the test has
//	arrivals       the job's ID and a node's name, for each command that came to the gate
//	result/out     the output
type job struct {
	a         *harness
	name, dir string
	// reducers has each step's count.
	reducers []int
	// tables says that the job has a distinct, a join and a sort.
	tables bool
	flags  []string
	// read is the number of lines that each step of the chain reads, and removed the number that distinct removes.
	read    []int
	removed int
	// old is the output that --overwrite replaces, if there is one.
	old, want map[string]string

	id     string
	gate   *os.File
	ended  chan struct{}
	result clustertest.Result
}

func (a *harness) newJob(name string, aimed phase) *job {
	j := &job{a: a, name: name, dir: filepath.Join("jobs", name), ended: make(chan struct{})}
	for range pick(a.random, []int{1, 1, 1, 2, 2, 3}) {
		j.reducers = append(j.reducers, len(a.Nodes)+1+a.random.IntN(3))
	}
	input := randomLines(a.random, 1000+a.random.IntN(2000))
	with := ""
	if j.tables = len(j.reducers) > 1; j.tables {
		with = randomMatches(a.random, input)
		a.Write(filepath.Join(j.dir, "with"), with)
	}
	j.reference(input, with)
	a.Write(filepath.Join(j.dir, "in"), input)
	a.Write(filepath.Join(j.dir, "job.yaml"), j.describe(aimed))
	a.must(syscall.Mkfifo(j.path("gate"), 0o600))
	a.must(os.Mkdir(j.path("result"), 0o755))

	// Twice as many maps as slots, and more reducers than slots, so that some always need what a fault has hit.
	j.flags = []string{"--split-size", fmt.Sprint(len(input) / (2 * len(a.Nodes)))}
	if a.chance(3) {
		j.flags = append(j.flags, "-D", "shuffle.compress=true")
	}
	if j.tables && !a.chance(3) {
		j.flags = append(j.flags, "-D", "join.small=0")
	}
	if a.chance(3) {
		j.flags = append(j.flags, "-D", "pool.keep=0")
	}
	if a.chance(2) {
		j.flags, j.old = append(j.flags, "--overwrite"), map[string]string{"_SUCCESS": ""}
		for i := range 1 + a.random.IntN(30) {
			j.old[partName(i)] = fmt.Sprintln("old part", i)
		}
		for name, content := range j.old {
			a.Write(filepath.Join(j.dir, "result", "out", name), content)
		}
	}
	return j
}

func (j *job) path(name string) string { return j.a.Path(j.dir, name) }
func (j *job) out() string             { return j.path("result/out") }

func (j *job) shape() string {
	return fmt.Sprint("reducers ", j.reducers, " ", strings.Join(j.flags[2:], " "))
}

// describe writes the job file, with the gate in the commands of one step's tasks.
func (j *job) describe(aimed phase) string {
	gated := len(j.reducers) - 1
	if aimed != publishing {
		gated = j.a.random.IntN(len(j.reducers))
	}
	gate := func(test string, index int) string {
		return fmt.Sprintf(`if [ $SHUFFLED_TASK_INDEX %s %d ]; then echo $SHUFFLED_JOB_ID $SHUFFLED_NODE_NAME >>'%s'; : <'%s'; fi; `,
			test, index, j.path("arrivals"), j.path("gate"))
	}
	text := "steps:\n"
	for step, reducers := range j.reducers {
		mapper, reducer := `exec awk '{ print $2 "\t" $1 }'`, "exec cat"
		switch {
		case step != gated:
		case aimed == mapping:
			mapper = gate("-ge", len(j.a.Nodes)) + mapper
		case aimed == copying:
			mapper = gate("-eq", 0) + mapper
		case aimed == reducing:
			reducer = `read -r line && echo "$line"; ` + gate("-ge", j.a.random.IntN(2)) + reducer
		case aimed == publishing:
			reducer = gate("-eq", reducers-1) + reducer
		}
		if j.tables && step == len(j.reducers)-1 {
			text += fmt.Sprintf("  - {name: unique, job: distinct, reducers: %d}\n", reducers)
			text += fmt.Sprintf("  - {name: joined, job: join, with: with, on: line, how: semi, reducers: %d}\n", reducers)
			text += "  - {name: sorted, job: sort}\n" // The order of a join is not specified.
		}
		text += fmt.Sprintf("  - {name: s%d, mapper: %q, reducer: %q, reducers: %d}\n", step, mapper, reducer, reducers)
	}
	return text
}

// submit starts a client that stays attached through all faults. If the job hangs, the client is killed in the end.
func (j *job) submit() {
	wait := j.a.Begin(j.a.Command(append([]string{"submit", j.path("job.yaml"), "-i", j.path("in"), "-o", j.out(), "--json"}, j.flags...)...))
	j.a.t.Cleanup(func() {
		j.openGates()
		_ = j.gate.Close()
	})
	go func() {
		defer close(j.ended)
		j.result = wait()
	}()
}

func (j *job) running() bool {
	select {
	case <-j.ended:
		return false
	default:
		return true
	}
}

// pass lets time pass, but not beyond the job's end. It reports whether the job still runs.
func (j *job) pass(d time.Duration) bool {
	select {
	case <-j.ended:
	case <-time.After(d):
	}
	return j.running()
}

// atGate lists the nodes on which a command has come to the gate.
func (j *job) atGate() (nodes []node) {
	arrivals, _ := os.ReadFile(j.path("arrivals"))
	for line := range strings.Lines(string(arrivals)) {
		if fields := strings.Fields(line); strings.HasSuffix(line, "\n") {
			j.id, nodes = fields[0], append(nodes, j.a.Node(fields[1]))
		}
	}
	return nodes
}

func (j *job) openGates() {
	if j.gate == nil {
		var err error
		j.gate, err = os.OpenFile(j.path("gate"), os.O_RDWR, 0)
		j.a.must(err)
	}
}

// verify waits for the job's end, and checks it. It reports whether there was an election, or a task ran again.
func (j *job) verify() (disrupted bool) {
	<-j.ended
	var status spec.Status
	if err := json.Unmarshal([]byte(j.result.Stdout), &status); err != nil || j.result.Exit != 0 || status.State != spec.Succeeded {
		j.a.t.Fatalf("the job did not succeed (exit status %d):\n%s\n%s", j.result.Exit, j.result.Stderr, j.a.Run("status", j.id).Stdout)
	}
	j.checkOutput()
	// Counters too must take in each task once, however often it ran.
	for i, lines := range j.read {
		step := status.Steps[slices.IndexFunc(status.Steps, func(step spec.StepStatus) bool { return step.Name == fmt.Sprint("s", i) })]
		for _, counter := range []string{spec.MapInputRecords, spec.ReduceOutputRecords} {
			if got := step.Counters[counter]; got != int64(lines) {
				j.a.t.Fatalf("%s of step %s is %d, and should be %d", counter, step.Name, got, lines)
			}
		}
	}
	if got := status.Counters[spec.RemovedRows]; got != int64(j.removed) {
		j.a.t.Fatalf("%s is %d, and should be %d", spec.RemovedRows, got, j.removed)
	}
	launched := status.Counters[spec.TotalLaunchedMaps] + status.Counters[spec.TotalLaunchedReduces]
	return len(status.Elections) > 0 || launched > int64(status.Maps.Total+status.Reduces.Total)
}

func (j *job) checkOutput() {
	got, beside := j.a.Files(filepath.Join(j.dir, "result", "out")), j.a.Files(filepath.Join(j.dir, "result"))
	if !maps.Equal(got, j.want) || len(beside) != 1 {
		wrong := slices.DeleteFunc(slices.Sorted(maps.Keys(j.want)), func(name string) bool { return got[name] == j.want[name] })
		j.a.t.Fatalf("the output of job %s is wrong in %q. It holds %q, and the folder above it %q",
			j.name, wrong, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(beside)))
	}
}

// checkMarked checks, while the job runs, that _SUCCESS only ever stands beside the whole old output or the whole new one.
func (j *job) checkMarked() {
	success := filepath.Join(j.out(), "_SUCCESS")
	before, err := os.Stat(success)
	if err != nil {
		return
	}
	got := map[string]string{"_SUCCESS": ""}
	paths, _ := filepath.Glob(filepath.Join(j.out(), "part-*"))
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		got[filepath.Base(path)] = string(content)
	}
	if after, err := os.Stat(success); err == nil && os.SameFile(before, after) && !maps.Equal(got, j.old) && !maps.Equal(got, j.want) {
		j.a.t.Fatalf("_SUCCESS stands beside a mixed output: %q", slices.Sorted(maps.Keys(got)))
	}
}
