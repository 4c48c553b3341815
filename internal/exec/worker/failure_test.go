package worker_test

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

func TestAFailureNamesItsRecordAndItsCause(t *testing.T) {
	const before = "write fine\nprint last words\n"
	for line, says := range map[string][]string{
		"fail no such user":        {"no such user", "| last words"},
		"panic out of cheese":      {"panic: out of cheese", "worker_test.obey\n", "programs_test.go:"},
		"crash in the background":  {"exit status 2", "panic: in the background"},
		"exit 3":                   {"exit status 3", "| last words"},
		"exit 0":                   {"exit status 0"},
		"goexit":                   {"without returning"},
		"sh echo >&2 oops; exit 7": {"exit status 7", "oops"},
		"sh kill -9 $PPID":         {"killed"},
	} {
		t.Run(line, func(t *testing.T) {
			b := newBench(t, "obey", "write other\n", before+line+"\nwrite never\n")
			failure := b.fail(spec.CauseTask, append(says, "task 0-map-00000")...)
			if failure.File != b.input(1) || failure.Offset != int64(len(before)) || failure.Line != 3 || failure.Text != line {
				t.Errorf("got %+v, want line 3 of %s, at %d", failure, b.input(1), len(before))
			}
		})
	}
}

func TestAPanicInThisProcessFailsOnlyTheJob(t *testing.T) {
	b := newBench(t, "obey")
	b.Steps[0].Inputs = []spec.Input{{Blob: b.blob("write a\npanic here\n")}}
	b.Command, b.Program = nil, program
	b.fail(spec.CauseTask, "panic: here", "(standard input), line 2", "text: panic here")
}

func TestLimitsStopATask(t *testing.T) {
	t.Run("time-out", func(t *testing.T) {
		t.Parallel()
		b := newBench(t, "obey", "write a\nhang\n")
		b.Steps[0].Settings = spec.Settings{"task.timeout": "1s"}
		b.fail(spec.CauseTask, "no progress for 1s", "in-0.txt, line 2", "text: hang")
	})
	t.Run("memory of Go code", func(t *testing.T) {
		t.Parallel()
		newBench(t, "obey", "hoard 100\n").set("task.memory=50MiB").fail(spec.CauseTask, "--task-memory 50MiB")
	})
	t.Run("memory of a command", func(t *testing.T) {
		t.Parallel()
		const hoarder = `sh awk 'BEGIN { s = "x"; while (length(s) < 2^26) s = s s; system("sleep 999") }'`
		newBench(t, "obey", hoarder).set("task.memory=30MiB").fail(spec.CauseTask, "--task-memory 30MiB")
	})
	t.Run("counters", func(t *testing.T) {
		t.Parallel()
		newBench(t, "obey", "count 1000\n").succeed()
		newBench(t, "obey", "count 1001\n").fail(spec.CauseData, "limit of 1000 user counters")
		newBench(t, "obey", "count 1001\nhang\n").fail(spec.CauseData, "limit of 1000 user counters")
	})
}

func TestTheEnginesBuffersAreNotTaskMemory(t *testing.T) {
	text, sorted := randomLines(4, 150_000)
	if _, parts := newBench(t, "sort", text).set("task.memory=4MiB", "split.size=1GB").succeed(); joined(parts) != sorted {
		t.Error("the output is not the sorted input")
	}
}

// failingFS fails the nth operation of its process, and says so on stderr.
type failingFS struct{ left *atomic.Int64 }

const injected = "the fault was injected"

func newFailingFS(n int64) failingFS {
	f := failingFS{new(atomic.Int64)}
	f.left.Store(n)
	return f
}

func (f failingFS) try(operation func() error) error {
	if f.left.Add(-1) == 0 {
		fmt.Fprintln(os.Stderr, injected)
		return syscall.EIO
	}
	return operation()
}

func (f failingFS) open(path string, flags int) (file failingFile, err error) {
	file.fs = f
	err = f.try(func() (err error) {
		file.file, err = os.OpenFile(path, flags, 0o600)
		return err
	})
	return file, err
}

func (f failingFS) Create(path string) (io.WriteCloser, error) {
	return f.open(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
}
func (f failingFS) Open(path string) (shuffle.File, error) { return f.open(path, os.O_RDONLY) }
func (f failingFS) Rename(from, to string) error {
	return f.try(func() error { return os.Rename(from, to) })
}
func (f failingFS) Remove(path string) error { return f.try(func() error { return os.Remove(path) }) }

type failingFile struct {
	fs   failingFS
	file *os.File
}

func (f failingFile) Write(data []byte) (n int, err error) {
	err = f.fs.try(func() (err error) { n, err = f.file.Write(data); return err })
	return n, err
}

func (f failingFile) ReadAt(into []byte, offset int64) (n int, err error) {
	err = f.fs.try(func() (err error) { n, err = f.file.ReadAt(into, offset); return err })
	return n, err
}

func (f failingFile) Stat() (info os.FileInfo, err error) {
	err = f.fs.try(func() (err error) { info, err = f.file.Stat(); return err })
	return info, err
}

func (f failingFile) Close() error { return f.fs.try(f.file.Close) }

func TestEveryScratchOperationMayFail(t *testing.T) {
	text, sorted := randomLines(5, 1500)
	b := newBench(t, "sort", text).set("reducers=2", "split.size=40KB", "merge.fan-in=2")
	b.Slots, b.Output.Overwrite = 1, true
	old := map[string]string{"part-r-00007": "as it was"}
	failures := 0
	for n := 1; n == 1 || strings.Contains(b.log.String(), injected); n++ {
		must(t, os.RemoveAll(b.Output.Path))
		must(t, os.Mkdir(b.Output.Path, 0o755))
		must(t, os.WriteFile(b.Output.Path+"/part-r-00007", []byte(joined(old)), 0o644))
		b.log.Reset()
		b.Command = []string{b.Command[0], strconv.Itoa(n)}

		status := b.run()
		output := readFolder(t, b.Output.Path)
		if status.State == spec.Succeeded {
			if joined(output) != sorted {
				t.Fatalf("operation %d failed, and the job succeeded with a wrong output: %.40q", n, output)
			}
			continue
		}
		failures++
		if status.Failure.Cause != spec.CauseDisk || !strings.Contains(status.Error, syscall.EIO.Error()) {
			t.Errorf("operation %d failed, and the job blamed %s: %s", n, status.Failure.Cause, status.Error)
		}
		wantParts(t, output, old)
	}
	if failures < 20 {
		t.Errorf("only %d faults failed the job: the test no longer reaches the engine's files", failures)
	}
}
