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
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// job is one job under test. In its folder, its input is in, and its output result/out.
type job struct {
	workload
	a         *harness
	name, dir string
	// sort says what sort of job it is, for the score.
	sort string
	// args is the command line after submit, without the output. flags holds those that need not change the result.
	args, flags []string
	// old is the output that --overwrite replaces, if there is one. Both are by each file's path within the output.
	old, want map[string]string

	id     string
	ended  chan struct{}
	result clustertest.Result
}

// workload is what differs between a job of commands and a table job. Each has a gate, which holds a task in the chosen phase.
type workload interface {
	// atGate lists the nodes on which a task has come to the gate. If there is one, it also sets the job's id.
	atGate() []node
	openGates()
	// check looks at a job that has succeeded, and whose output is right.
	check(spec.Status)
}

func (a *harness) newJob(name string, aimed phase) *job {
	j := &job{a: a, name: name, dir: filepath.Join("jobs", name), ended: make(chan struct{})}
	a.must(os.MkdirAll(j.path("result"), 0o755))
	if a.chance(2) {
		j.workload = newTable(j, aimed)
	} else {
		j.workload = newCommands(j, aimed)
	}
	if a.chance(3) {
		j.flags = append(j.flags, "-D", "shuffle.compress=true")
	}
	if a.chance(3) {
		j.flags = append(j.flags, "-D", "pool.keep=0")
	}
	if a.chance(2) {
		j.writeOldOutput()
	}
	return j
}

// cutIntoSplits gives the job twice as many maps as there are slots. It has more reducers than slots too, so that some always need
// what a fault has hit.
func (j *job) cutIntoSplits(inputBytes int) {
	j.args = append(j.args, "--split-size", fmt.Sprint(inputBytes/(2*len(j.a.Nodes))))
}

// writeOldOutput makes an output for the job to replace, with parts in some of the folders that the job will write.
func (j *job) writeOldOutput() {
	j.flags, j.old = append(j.flags, "--overwrite"), map[string]string{"_SUCCESS": ""}
	parts := slices.DeleteFunc(slices.Sorted(maps.Keys(j.want)), func(name string) bool { return name == "_SUCCESS" })
	for i := range 1 + j.a.random.IntN(30) {
		j.old[filepath.Join(filepath.Dir(pick(j.a.random, parts)), partName(i))] = fmt.Sprintln("old part", i)
	}
	for name, content := range j.old {
		j.a.Write(filepath.Join(j.dir, "result", "out", name), content)
	}
}

func (j *job) path(name string) string { return j.a.Path(j.dir, name) }
func (j *job) out() string             { return j.path("result/out") }

func (j *job) shape() string { return strings.Join(append([]string{j.sort + ";"}, j.flags...), " ") }

// submit starts a client that stays attached through all faults. If the job hangs, the client is killed in the end.
func (j *job) submit() {
	wait := j.a.Begin(j.a.Command(slices.Concat([]string{"submit"}, j.args, j.flags, []string{"-o", j.out(), "--json"})...))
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

// verify waits for the job's end, and checks it. It reports whether there was an election, or a task ran again.
func (j *job) verify() (disrupted bool) {
	<-j.ended
	var status spec.Status
	if err := json.Unmarshal([]byte(j.result.Stdout), &status); err != nil || j.result.Exit != 0 || status.State != spec.Succeeded {
		j.a.t.Fatalf("the job did not succeed (exit status %d):\n%s\n%s", j.result.Exit, j.result.Stderr, j.a.Run("status", j.id).Stdout)
	}
	j.checkOutput()
	j.check(status)
	launched := status.Counters[spec.TotalLaunchedMaps] + status.Counters[spec.TotalLaunchedReduces]
	return len(status.Elections) > 0 || launched > int64(status.Maps.Total+status.Reduces.Total)
}

// checkCounter checks that a counter takes in each task once, however often it ran.
func (j *job) checkCounter(counters spec.Counters, name string, want int64) {
	if got := counters[name]; got != want {
		j.a.t.Fatalf("%s of job %s is %d, and should be %d", name, j.name, got, want)
	}
}

// tree lists what a folder holds at any depth, by the paths within it. It lists a folder only if that is empty.
func tree(root string) (names []string) {
	entries, _ := os.ReadDir(root) // A job may be moving it.
	for _, entry := range entries {
		var below []string
		if entry.IsDir() {
			below = tree(filepath.Join(root, entry.Name()))
		}
		if below == nil {
			below = []string{""}
		}
		for _, name := range below {
			names = append(names, filepath.Join(entry.Name(), name))
		}
	}
	return names
}

func contents(root string, names []string) map[string]string {
	files := map[string]string{}
	for _, name := range names {
		content, _ := os.ReadFile(filepath.Join(root, name))
		files[name] = string(content)
	}
	return files
}

// parts lists the parts that a reader of the output would find.
func (j *job) parts() []string {
	return slices.DeleteFunc(tree(j.out()), func(name string) bool {
		return strings.HasPrefix(name, "_") || !strings.HasPrefix(filepath.Base(name), "part-")
	})
}

func (j *job) checkOutput() {
	got, beside := contents(j.out(), tree(j.out())), j.a.Files(filepath.Join(j.dir, "result"))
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
	got := contents(j.out(), append(j.parts(), "_SUCCESS"))
	if after, err := os.Stat(success); err == nil && os.SameFile(before, after) && !maps.Equal(got, j.old) && !maps.Equal(got, j.want) {
		j.a.t.Fatalf("_SUCCESS stands beside a mixed output: %q", slices.Sorted(maps.Keys(got)))
	}
}
