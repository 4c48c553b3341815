package worker_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/client/local"
	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/spec"
)

// bench is a job with folders of its own, which runs in real workers.
type bench struct {
	*testing.T
	spec.Job
	local.Options
	dir string
	log strings.Builder
}

// newBench returns a job of one step, whose input files have the given contents.
func newBench(t *testing.T, builtin string, inputs ...string) *bench {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	b := &bench{T: t, dir: t.TempDir()}
	b.Options = local.Options{Blobs: t.TempDir(), ScratchDirs: []string{t.TempDir()}, Slots: 2, Memory: 112 << 20}
	b.Command, b.Workers.Log = []string{self}, &b.log
	b.set("map.attempts=1", "reduce.attempts=1")
	b.Output.Path = filepath.Join(b.dir, "out")
	b.Steps = []spec.Step{{Name: builtin, Program: spec.Program{Builtin: builtin}}}
	for i, content := range inputs {
		must(t, os.WriteFile(b.input(i), []byte(content), 0o644))
		b.Steps[0].Inputs = append(b.Steps[0].Inputs, spec.Input{Path: b.input(i)})
	}
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *bench) input(i int) string { return filepath.Join(b.dir, fmt.Sprintf("in-%d.txt", i)) }

func (b *bench) set(pairs ...string) *bench {
	b.Helper()
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		must(b.T, b.Settings.Set(name, value))
	}
	return b
}

func (b *bench) blob(content string) spec.Hash {
	hash, err := attempt.WriteBlob(b.Options.Blobs, false, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
	must(b.T, err)
	return hash
}

// run runs the job, and checks that it leaves no scratch file.
func (b *bench) run() spec.Status {
	b.Helper()
	status, err := local.Run(b.Context(), &b.Job, b.Options)
	if refusal, ok := errors.AsType[*spec.Failure](err); ok && !status.State.Ended() {
		status = spec.Status{State: spec.Failed, Failure: refusal, Error: refusal.Error()}
	}
	if left := readFolder(b.T, b.ScratchDirs[0]); len(left) > 0 {
		b.Errorf("the job left scratch files: %v", slices.Collect(maps.Keys(left)))
	}
	return status
}

func (b *bench) succeed() (spec.Status, map[string]string) {
	b.Helper()
	status := b.run()
	if status.State != spec.Succeeded {
		b.Fatalf("the job %s: %s", status.State, status.Error)
	}
	parts := readFolder(b.T, b.Output.Path)
	if _, ok := parts["_SUCCESS"]; !ok {
		b.Error("the output has no _SUCCESS")
	}
	delete(parts, "_SUCCESS")
	return status, parts
}

// fail checks that the job fails, leaves no output, and says all of the given things.
func (b *bench) fail(cause spec.Cause, says ...string) spec.Failure {
	b.Helper()
	status := b.run()
	if status.State != spec.Failed || status.Failure.Cause != cause {
		b.Fatalf("the job %s with %+v, want a failure of cause %s", status.State, status.Failure, cause)
	}
	for _, text := range says {
		if !strings.Contains(status.Error, text) {
			b.Errorf("the error does not say %q:\n%s", text, status.Error)
		}
	}
	if _, err := os.Stat(b.Output.Path); err == nil {
		b.Error("the failed job left an output")
	}
	return *status.Failure
}

func readFolder(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		files[entry.Name()] = string(content)
	}
	return files
}

func joined(parts map[string]string) string {
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		all.WriteString(parts[name])
	}
	return all.String()
}

func wantParts(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("parts:\n got %.200q\nwant %.200q", got, want)
	}
}

func wantCounters(t *testing.T, got, want spec.Counters) {
	t.Helper()
	for id, n := range want {
		if got[id] != n {
			t.Errorf("%s = %d, want %d", id, got[id], n)
		}
	}
}

func randomLines(seed uint64, n int) (text, sorted string) {
	random := rand.New(rand.NewPCG(seed, 0))
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf("%016x%s\n", random.Uint64(), strings.Repeat("x", random.IntN(100)))
	}
	text = strings.Join(lines, "")
	slices.Sort(lines)
	return text, strings.Join(lines, "")
}

func TestWordsAreCountedIntoHadoopsPartitions(t *testing.T) {
	first, second := "My name is Tony\nMy Company is pivotal\n", "My name is Lisa\nMy Company is EMC\n"
	for _, where := range []string{"workers", "this process"} {
		t.Run(where, func(t *testing.T) {
			b := newBench(t, "count", first, second).set("reducers=2")
			if where == "this process" {
				b.Command, b.Program = nil, program
			}
			status, parts := b.succeed()
			want := map[string]string{
				"part-r-00000": "Company\t2\nEMC\t1\nLisa\t1\nname\t2\npivotal\t1\n",
				"part-r-00001": "My\t4\nTony\t1\nis\t4\n",
			}
			wantParts(t, parts, want)
			wantCounters(t, status.Counters, spec.Counters{
				spec.MapInputRecords: 4, spec.MapOutputRecords: 16, spec.CombineInputRecords: 16, spec.CombineOutputRecords: 8,
				spec.ReduceInputRecords: 8, spec.ReduceInputGroups: 8, spec.ReduceOutputRecords: 8, spec.ShuffledMaps: 2,
				spec.BytesRead: int64(len(first + second)), spec.BytesWritten: int64(len(joined(want))), spec.MapSpills: 1,
				spec.ReduceShuffleBytes: status.Counters[spec.MapOutputMaterializedBytes],
			})
			wantCounters(t, status.UserCounters["test"], spec.Counters{"lines": 4})
		})
	}
}

func TestEmptyInputGivesEmptyParts(t *testing.T) {
	for _, builtin := range []string{"count", "sort"} {
		_, parts := newBench(t, builtin, "").set("reducers=2").succeed()
		wantParts(t, parts, map[string]string{"part-r-00000": "", "part-r-00001": ""})

		b := newBench(t, builtin).set("reducers=2")
		b.Steps[0].Inputs = []spec.Input{{Path: t.TempDir()}}
		_, parts = b.succeed()
		wantParts(t, parts, map[string]string{"part-r-00000": "", "part-r-00001": ""})
	}
}

func TestRangesAreEvenAndDependOnTheInputAlone(t *testing.T) {
	const lines = 40_000
	text, sorted := randomLines(1, lines)
	status, want := newBench(t, "sort", text).set("reducers=4").succeed()
	if joined(want) != sorted {
		t.Fatal("the parts, joined, are not the sorted input")
	}
	for name, part := range want {
		if share := float64(len(part)) / float64(len(text)); share < 0.22 || share > 0.28 {
			t.Errorf("%s has %.2f of the records, want about a quarter", name, share)
		}
	}
	// The sample task ran the mapper too.
	wantCounters(t, status.UserCounters["test"], spec.Counters{"lines": lines})
	wantCounters(t, status.Counters, spec.Counters{spec.MapInputRecords: lines})

	status, got := newBench(t, "sort", text).set("reducers=4", "split.size=100KB", "shuffle.compress=true", "merge.fan-in=3").succeed()
	wantParts(t, got, want)
	if status.Maps.Total < 20 {
		t.Errorf("%d maps, want the split size to have made many", status.Maps.Total)
	}
}

func TestEngineSettingsTakeEffect(t *testing.T) {
	text, sorted := randomLines(2, 40_000)
	counters := func(settings ...string) spec.Counters {
		status, parts := newBench(t, "sort", text).set("reducers=1").set(settings...).succeed()
		if joined(parts) != sorted {
			t.Errorf("with %v the output is not the sorted input", settings)
		}
		return status.Counters
	}
	plain := counters()
	pooled := []string{"split.size=100KB", "pool.size=1MB"}
	for _, test := range []struct {
		counter  string
		settings []string
	}{
		{spec.MapSpills, []string{"sort.buffer=1MiB"}},
		{spec.MemoryToDiskMerges, pooled},
		{spec.DiskToDiskMerges, append(pooled, "merge.fan-in=2")},
		{spec.MemoryToMemoryMerges, []string{"split.size=100KB", "pool.memory-merge=true", "pool.memory-merge-at=3"}},
	} {
		if got := counters(test.settings...)[test.counter]; got <= plain[test.counter] {
			t.Errorf("with %v %s = %d, want more than the usual %d", test.settings, test.counter, got, plain[test.counter])
		}
	}
	if got := counters("shuffle.compress=true")[spec.ReduceShuffleBytes]; got >= plain[spec.ReduceShuffleBytes]*3/4 {
		t.Errorf("%d bytes were shuffled with compression, and %d without", got, plain[spec.ReduceShuffleBytes])
	}
}

func TestGroupsAreHashedWholeAndOrderedByTheRestOfTheKey(t *testing.T) {
	_, parts := newBench(t, "sessions", "ann 3\nbob 2\ncyd 9\nann 1\n", "bob 1\nann 2\n").set("reducers=7", "split.size=8").succeed()
	if names := slices.Sorted(maps.Keys(parts)); !slices.Equal(names, []string{"users-0", "users-1", "users-2"}) {
		t.Errorf("parts %v, want the step's own count and names", names)
	}
	got := slices.Sorted(strings.Lines(joined(parts)))
	if want := []string{"ann : 1 2 3\n", "bob : 1 2\n", "cyd : 9\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGeneratedRowsNeedNoInput(t *testing.T) {
	status, parts := newBench(t, "rows").set("reducers=3").succeed()
	var want strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&want, "%05d\n", i)
	}
	if joined(parts) != want.String() || len(parts["part-r-00002"]) < want.Len()/4 {
		t.Errorf("the parts are out of order or uneven: %.30q", parts)
	}
	wantCounters(t, status.Counters, spec.Counters{spec.MapInputRecords: 30_000, spec.TotalLaunchedMaps: 2})
}

func TestLaterStepsReadEarlierOnesAndStandardInput(t *testing.T) {
	b := newBench(t, "obey", "write b a\nwrite a\n")
	b.Steps[0].Write.Codec = "zstd"
	b.Steps = append(b.Steps, spec.Step{
		Name: "count", Program: spec.Program{Builtin: "count"}, Inputs: []spec.Input{{From: "obey"}, {Blob: b.blob("c a\n")}},
	})
	_, parts := b.succeed()
	wantParts(t, parts, map[string]string{"part-r-00000": "a\t3\nb\t1\nc\t1\n"})
}

func TestTheOrderOfAStepsInputsDoesNotDependOnTheOutputsPath(t *testing.T) {
	for _, output := range []string{"a", "z"} { // before and after the inputs' names
		b := newBench(t, "obey", "write write step\n")
		must(t, os.WriteFile(b.input(1), []byte("write file\n"), 0o644))
		b.Output.Path = filepath.Join(b.dir, output)
		b.Steps = append(b.Steps, spec.Step{
			Name: "both", Program: spec.Program{Builtin: "obey"}, Inputs: []spec.Input{{From: "obey"}, {Path: b.input(1)}},
		})
		if _, parts := b.succeed(); joined(parts) != "file\nstep\n" {
			t.Errorf("into %s: got %q", output, joined(parts))
		}
	}
}

func TestLazyCompressedParts(t *testing.T) {
	b := newBench(t, "obey", "nothing\n", "write one\n")
	b.Steps[0].Write = spec.OutputFormat{Codec: "gzip", Lazy: true}
	b.Steps[0].Inputs[0].Format.FilePerMap = true
	status, parts := b.succeed()
	unzipped, err := gzip.NewReader(strings.NewReader(parts["part-m-00001.gz"]))
	must(t, err)
	if content, err := io.ReadAll(unzipped); len(parts) != 1 || string(content) != "one\n" || err != nil {
		t.Errorf("parts %q unpack to %q, %v", parts, content, err)
	}
	wantCounters(t, status.Counters, spec.Counters{spec.MapOutputRecords: 1, spec.BytesWritten: int64(len(joined(parts)))})
}

func TestBadRecordsAreSkippedUpToTheStepsAllowance(t *testing.T) {
	input := "write a\nbad sour\nwrite b\nbad bitter\n"
	newBench(t, "obey", input).fail(spec.CauseData, "line 2", "sour", "--skip-bad-records")
	newBench(t, "obey", input).set("skip.records=1", "split.size=16").fail(spec.CauseData, "2 bad records are more than the 1")

	status, parts := newBench(t, "obey", input).set("skip.records=2").succeed()
	wantParts(t, parts, map[string]string{"part-m-00000": "a\nb\n"})
	wantCounters(t, status.Counters, spec.Counters{spec.SkippedRecords: 2})
	if len(status.Warnings) != 2 || !strings.Contains(status.Warnings[1], "bitter") {
		t.Errorf("warnings %q, want the two records", status.Warnings)
	}
}

func TestASkippedFileGivesNoRecord(t *testing.T) {
	var packed strings.Builder
	text, _ := randomLines(3, 20_000)
	zipper := gzip.NewWriter(&packed)
	fmt.Fprint(zipper, text)
	must(t, zipper.Close())
	b := newBench(t, "count", "a\n")
	cut := filepath.Join(b.dir, "cut.gz")
	must(t, os.WriteFile(cut, []byte(packed.String()[:packed.Len()-100]), 0o644))
	b.Steps[0].Inputs = append(b.Steps[0].Inputs, spec.Input{Path: cut})
	b.fail(spec.CauseData, "cut.gz")

	status, parts := b.set("skip.files=1").succeed()
	wantParts(t, parts, map[string]string{"part-r-00000": "a\t1\n"})
	wantCounters(t, status.Counters, spec.Counters{spec.SkippedFiles: 1})
}

func TestWrongRequestsAreRefused(t *testing.T) {
	for says, spoil := range map[string]func(*bench){
		"missing.txt":        func(b *bench) { b.Steps[0].Inputs[0].Path = filepath.Join(b.dir, "missing.txt") },
		"*.log":              func(b *bench) { b.Steps[0].Inputs[0].Path = filepath.Join(b.dir, "*.log") },
		"inside":             func(b *bench) { b.Steps[0].Inputs[0].Path = b.dir },
		"earlier step":       func(b *bench) { b.Steps[0].Inputs[0] = spec.Input{From: "count"} },
		"exactly one":        func(b *bench) { b.Steps[0].Inputs[0] = spec.Input{} },
		"unknown codec":      func(b *bench) { b.Steps[0].Write.Codec = "rar" },
		"KEY=VALUE":          func(b *bench) { b.Env = []string{"KEY"} },
		"no step":            func(b *bench) { b.Steps = nil },
		"without reducers":   func(b *bench) { b.set("reducers=0") },
		"limit of 100000000": func(b *bench) { b.set("reducers=100000", "split.size=1") },
	} {
		t.Run(says, func(t *testing.T) {
			b := newBench(t, "count", strings.Repeat("a\n", 6000))
			spoil(b)
			b.fail(spec.CauseRequest, says)
		})
	}
}
