package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// pythonJob runs a work of peers/python_jobs.py. All tools use one interpreter. A peer's output is synced, as ours is, and a
// peer runs in a network namespace that has only loopback, so that nothing reaches its ports and it reaches no service.
func pythonJob(b *testing.B, name, work, input string) contender {
	argv := []string{tool("python/bin/python"), "peers/python_jobs.py", name, work, data(input)}
	env := append(os.Environ(), "PYTHONPATH="+filepath.Join(clustertest.Root(), "python"), "SHUFFLED_BINARY="+clustertest.Binary(b))
	run := contender(func(out string) *exec.Cmd {
		command := exec.Command(argv[0], append(slices.Clone(argv[1:]), out)...)
		command.Env = env
		return command
	})
	if name == "shuffled" {
		return run
	}
	return run.under("unshare", "--map-root-user", "--net", "sh", "-ec", `ip link set lo up; "$@"; sync -f "$6"`, "sh")
}

// pythonRow has the fields of every work's output. The tools spell JSON in different ways, so outputs are compared as rows.
type pythonRow struct {
	Word, User, Page                string
	Count, Start, End, Time, Status int64
}

// pythonRows sums up the rows of a folder of JSON Lines, in any order.
func pythonRows(b *testing.B, dir string) (d digest) {
	parts, _ := filepath.Glob(filepath.Join(dir, "[^_.]*"))
	for _, part := range parts {
		file, err := os.Open(part)
		rows := json.NewDecoder(file)
		for rows.DisallowUnknownFields(); err == nil; {
			var row pythonRow
			if err = rows.Decode(&row); err == nil {
				d.lines, d.set = d.lines+1, d.set+maphash.Comparable(seed, row)
			}
		}
		if file.Close(); !errors.Is(err, io.EOF) {
			b.Fatalf("%s: %v", part, err)
		}
	}
	return d
}

// racePython reports how many times as fast as each peer we are. The outputs are compared in the first round.
func racePython(b *testing.B, work, input string, wrap []string, peers ...string) {
	names := append([]string{"shuffled"}, peers...)
	seconds, out := make([][]float64, len(names)), filepath.Join(b.TempDir(), "out")
	var want digest
	for round := range pairs {
		for i, name := range names {
			job := pythonJob(b, name, work, input)
			if wrap != nil {
				job = job.under(wrap...)
			}
			if seconds[i] = append(seconds[i], timed(b, job, out)); round == 0 {
				got := pythonRows(b, out)
				if i == 0 {
					want = got
				}
				if !sameSet(got, want) {
					b.Fatalf("the outputs differ, or are empty: %+v and %s's %+v", want, name, got)
				}
			}
			if err := os.RemoveAll(out); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.Logf("seconds of %s: %.3g", names, seconds)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(seconds[0]), "s")
	for i, name := range peers {
		b.ReportMetric(median(seconds[i+1]), "s-"+name)
		b.ReportMetric(median(seconds[i+1])/median(seconds[0]), "x-"+name)
	}
}

// BenchmarkPython times whole scripts, from the start of Python until their output is synced.
func BenchmarkPython(b *testing.B) {
	b.Run("wordcount", func(b *testing.B) { racePython(b, "wordcount", "prose-small.txt", nil, "spark", "dask", "ray") })
	b.Run("sessions", func(b *testing.B) { racePython(b, "sessions", "clicks.jsonl", nil, "spark", "dask", "ray") })
	b.Run("map-on-one-core", func(b *testing.B) { racePython(b, "map", "clicks.jsonl", []string{"taskset", "-c", "0"}, "loop") })
	b.Run("tiny", func(b *testing.B) { racePython(b, "wordcount", "tiny.txt", nil) })
}

// BenchmarkPythonMemory gives 1 GB of rows with one key to a Python function. It fails if shuffled's own processes hold more
// than --memory and 96 MiB. It reports what the Python processes held too, the script's included.
func BenchmarkPythonMemory(b *testing.B) {
	const memory = 128
	out := filepath.Join(b.TempDir(), "out")
	command := pythonJob(b, "shuffled", "one-key", "docs.jsonl")(out)
	command.Env = append(command.Env, fmt.Sprint("MEMORY=", memory, "MiB"))
	binary, err := os.Stat(clustertest.Binary(b))
	if err != nil {
		b.Fatal(err)
	}
	var python int64
	held := watch(b, command, func() int64 {
		var ours, others []int
		for _, pid := range clustertest.Family(command.Process.Pid) {
			if program, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid)); err == nil && os.SameFile(program, binary) {
				ours = append(ours, pid)
			} else {
				others = append(others, pid)
			}
		}
		python = max(python, clustertest.Resident(others...))
		return clustertest.Resident(ours...)
	})
	b.ReportMetric(float64(python)/(1<<20), "MiB-python")
	if held == 0 || held > (memory+96)<<20 {
		b.Errorf("%d MiB were held", held>>20)
	}
	const sameCount = `cat "$0"/part-* | tr -d ' ' | grep -x "{\"count\":$(wc -l <"$1")}"`
	if err := exec.Command("sh", "-c", sameCount, out, data("docs.jsonl")).Run(); err != nil {
		b.Errorf("the function did not get every row: %v", err)
	}
}
