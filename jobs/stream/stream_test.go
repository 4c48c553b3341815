package stream

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/client/local"
	"github.com/shuffled/shuffled/internal/exec/agent"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// trial is a job on a few files.
type trial struct {
	Options
	files    map[string]string
	settings spec.Settings // one reducer, unless they say otherwise
	params   map[string]string
	ship     []string
	write    spec.OutputFormat
	log      string // its path, if the commands must know it
}

type outcome struct {
	spec.Status
	parts []string
	log   string
}

func (o outcome) text() string { return strings.Join(o.parts, "") }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func one(text string) map[string]string { return map[string]string{"a.txt": text} }

func (r trial) try(t *testing.T) outcome {
	t.Helper()
	in, out, blobs := t.TempDir(), filepath.Join(t.TempDir(), "out"), t.TempDir()
	for name, text := range r.files {
		must(0, os.WriteFile(filepath.Join(in, name), []byte(text), 0o644))
	}
	draft := describe.New("stream")
	defer draft.Close()
	for _, path := range r.ship {
		must(0, draft.Ship(path))
	}
	job := &draft.Job
	job.Output.Path, job.Params = out, r.params
	job.Settings = spec.Settings{"reducers": "1", "map.attempts": "1", "reduce.attempts": "1"}.With(r.settings)
	job.Steps = []spec.Step{{Name: "stream", Program: spec.Program{Builtin: "stream"}, Inputs: []spec.Input{{Path: in}}, Write: r.write}}
	must(0, draft.WriteBlobs(blobs))
	log := must(os.Create(cmp.Or(r.log, filepath.Join(t.TempDir(), "log"))))
	defer log.Close()
	status, err := local.Run(t.Context(), job, local.Options{Workers: agent.Workers{Program: recipe.Program(must(New(r.Options))), Log: log}, Blobs: blobs})
	if !status.State.Ended() {
		t.Fatal(err)
	}
	got := outcome{Status: status, log: string(must(os.ReadFile(log.Name())))}
	for _, part := range must(filepath.Glob(out + "/part-*")) {
		got.parts = append(got.parts, string(must(os.ReadFile(part))))
	}
	return got
}

func (r trial) run(t *testing.T) outcome {
	t.Helper()
	got := r.try(t)
	if got.State != spec.Succeeded {
		t.Fatalf("the job failed: %s", got.Error)
	}
	return got
}

func (r trial) expect(t *testing.T, want string) outcome {
	t.Helper()
	got := r.run(t)
	if got.text() != want {
		t.Errorf("got %.300q, want %.300q", got.text(), want)
	}
	return got
}

func TestLinesPassUnchanged(t *testing.T) {
	for _, reducer := range []string{"", "cat"} {
		trial{Options: Options{Mapper: "cat", Reducer: reducer}, files: one("b\na\t\n\nc\t1\t2\n\tx\na\n\xff")}.
			expect(t, "\n\tx\na\t\na\nb\nc\t1\t2\n\xff\n")
	}
	trial{Options: Options{Mapper: `printf 'b\r\na'`}, files: one("x"), settings: spec.Settings{"reducers": "0"}}.expect(t, "b\r\na\n")
}

func TestValuesStayInInputOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	lines := make([]string, 200_000)
	for i := range lines {
		lines[i] = fmt.Sprintf("k%02d\t%d\n", random.IntN(50), random.IntN(1000))
	}
	lines[777] = "k07\t" + strings.Repeat("x", 3_000_000) + "\n"
	input := strings.Join(lines, "")
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(a[:3], b[:3]) })
	for _, settings := range []spec.Settings{{}, {"split.size": "300KiB"}, {"split.size": "2MiB", "sort.buffer": "1MiB", "merge.fan-in": "2"}} {
		trial{Options: Options{Mapper: "cat", Reducer: "cat"}, files: one(input), settings: settings}.expect(t, strings.Join(lines, ""))
	}
}

func TestOrdersAreThoseOfSort(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	words := []string{"", "1 a", "1 a b", "1 a\x01", "1 é", "0", "-0", "7", "007", " 7", "+9", "10", "-10", "-2.5", ".5", "0.50", "1e3", "6e-11", "-inf"}
	var input strings.Builder
	for range 2000 {
		fields := make([]string, 1+random.IntN(3))
		for i := range fields {
			fields[i] = words[random.IntN(len(words))]
		}
		input.WriteString(strings.Join(fields, "\t") + "\n")
	}
	for _, specs := range []string{"-k2,2n", "-k1,1r -k2,2nr", "-k3,3 -k1n,1", "-k2r", "-k1,2 -k3nr"} {
		general := strings.ReplaceAll(specs, "n", "g") // sort's own n knows no exponent
		sort := exec.Command("sort", append([]string{"-t", "\t"}, strings.Fields(general)...)...)
		sort.Stdin, sort.Env = strings.NewReader(input.String()), []string{"LC_ALL=C"}
		got := trial{
			Options: Options{Mapper: "cat", Combiner: "cat", KeyFields: 3, Sort: []string{specs}, TotalOrder: true},
			files:   one(input.String()), settings: spec.Settings{"reducers": "3", "split.size": "5KiB"},
		}.expect(t, string(must(sort.Output())))
		if slices.Contains(got.parts, "") {
			t.Errorf("%s left a part empty", specs)
		}
	}
}

func TestSortingByWhatIsNoNumberFails(t *testing.T) {
	got := trial{Options: Options{Mapper: "cat", Sort: []string{"2,2n"}}, files: one("a\t9\nb\t1,200\n")}.try(t)
	if !strings.Contains(got.Error, `field 2 as a number, but it is "1,200" in the key "b\t1,200"`) {
		t.Errorf("the error is %q", got.Error)
	}
}

func TestPartitionFieldsKeepGroupsTogether(t *testing.T) {
	var input strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&input, "u%d\t%d\tg%d\n", i*7%40, i, i%11)
	}
	for _, test := range []struct {
		Options
		field int
	}{
		{Options{KeyFields: 2, PartitionFields: "1"}, 0},
		{Options{PartitionFields: "1", Sort: []string{"1,1", "2,2nr"}}, 0},
		{Options{PartitionFields: "3,3"}, 2},
		{Options{KeyFields: 2, PartitionFields: "1", TotalOrder: true}, 0},
		{Options{PartitionFields: "3,3", Sort: []string{"3,3r", "2,2n"}, TotalOrder: true}, 2},
	} {
		test.Mapper = "cat"
		got := trial{Options: test.Options, files: one(input.String()), settings: spec.Settings{"reducers": "4"}}.run(t)
		home := map[string]int{}
		for i, part := range got.parts {
			for line := range strings.Lines(part) {
				group := strings.Fields(line)[test.field]
				if other, seen := home[group]; seen && other != i {
					t.Fatalf("%+v: %s is in parts %d and %d", test.Options, group, other, i)
				}
				home[group] = i
			}
		}
		if used := slices.Compact(slices.Sorted(maps.Values(home))); len(used) < 3 || len(got.text()) != input.Len() {
			t.Errorf("%+v: %d of %d bytes, in the parts %v", test.Options, len(got.text()), input.Len(), used)
		}
	}
}

func TestCombinerShrinksTheShuffle(t *testing.T) {
	const add = `awk -F'\t' '{ n[$1] += $2 } END { for (k in n) print k "\t" n[k] }'`
	got := trial{Options: Options{Mapper: "cat", Combiner: add, Reducer: add + " | sort"}, files: one(strings.Repeat("b\t1\na\t2\nc\t3\n", 500))}.
		expect(t, "a\t1000\nb\t500\nc\t1500\n")
	if n := got.Counters[spec.ReduceInputRecords]; n != 3 {
		t.Errorf("the reducer read %d records, want 3", n)
	}
}

func TestCombinerMustKeepItsKeys(t *testing.T) {
	got := trial{Options: Options{Mapper: "cat", Combiner: "tr A a", Reducer: "uniq -c"}, files: one("A\nb\n")}.try(t)
	if !strings.Contains(got.Error, `wrote the key "a", which it was not given`) {
		t.Errorf("the error is %q, and the parts are %q", got.Error, got.parts)
	}
}

func TestMapperSeesOneFile(t *testing.T) {
	r := trial{
		Options: Options{Mapper: `echo "${SHUFFLED_INPUT_FILE##*/}" $(wc -l)`},
		files:   map[string]string{"a": "1\n2\n", "b": "3\n", "empty": ""},
	}
	r.expect(t, "a 2\nb 1\n")
	r.PackFiles = true
	r.expect(t, " 3\n")
}

func TestVariables(t *testing.T) {
	t.Setenv("SHUFFLED_SECRET_FILE", "/the/secret")
	const tell = `echo "$SHUFFLED_TASK_ID $SHUFFLED_TASK_INDEX/$SHUFFLED_REDUCERS $SHUFFLED_PARAM_MIN_SIZE ${SHUFFLED_SECRET_FILE-none}"`
	r := trial{Options: Options{Mapper: tell, Reducer: "cat; " + tell}, files: one("x\n"), params: map[string]string{"min-size": "$(a b)"}}
	r.expect(t, "0-map-00000 0/1 $(a b) none\n0-reduce-00000 0/1 $(a b) none\n")
	r.params["min_size"] = ""
	if got := r.try(t); !strings.Contains(got.Error, "would both be SHUFFLED_PARAM_MIN_SIZE") {
		t.Errorf("two parameters with one variable gave %q", got.Error)
	}
}

func TestReporterLines(t *testing.T) {
	const mapper = `cat; printf '%s\n' reporter:counter:g,n,5 reporter:status:busy reporter:counter:g,n,x noise >&2; printf reporter:counter:g,n,-2 >&2`
	got := trial{Options: Options{Mapper: mapper}, files: one("x\n")}.expect(t, "x\n")
	if n := got.UserCounters["g"]["n"]; n != 3 || got.log != "reporter:counter:g,n,x\nnoise\n" {
		t.Errorf("the counter is %d and the log %q", n, got.log)
	}
	if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "was not counted") {
		t.Errorf("the warnings are %q, want one about the malformed line", got.Warnings)
	}
}

func TestCountersDoNotWrap(t *testing.T) {
	const most = "echo reporter:counter:g,n,9223372036854775807 >&2"
	for name, options := range map[string]Options{
		"in one amount": {Mapper: "echo reporter:counter:g,n,9223372036854775808 >&2"},
		"in one task":   {Mapper: most + ";" + most},
		"downwards":     {Mapper: "for i in 1 2; do echo reporter:counter:g,n,-9223372036854775807 >&2; done"},
		"across tasks":  {Mapper: most, Reducer: most},
	} {
		if got := (trial{Options: options, files: one("x\n")}).try(t); !strings.Contains(got.Error, `the counter "n" of the group "g" passed`) {
			t.Errorf("%s: the error is %q, and the counters are %v", name, got.Error, got.UserCounters)
		}
	}
	if n := (trial{Options: Options{Mapper: most}, files: one("x\n")}).run(t).UserCounters["g"]["n"]; n != 1<<63-1 {
		t.Errorf("the largest count became %d", n)
	}
}

func TestUnrulyCommandsEnd(t *testing.T) {
	input := strings.Repeat(strings.Repeat("x", 99)+"\n", 50_000)
	for name, test := range map[string]struct{ command, want string }{
		"stops reading":         {"head -n 1", input[:100]},
		"never reads":           {"echo a", "a\n"},
		"writes before reading": {"yes | head -n 1000000; cat >/dev/null", strings.Repeat("y\n", 1_000_000)},
		"floods stderr":         {"head -c 5000000 /dev/zero >&2; head -n 1", input[:100]},
		"closes stdout":         {"echo a; exec >&-; cat >/dev/null", "a\n"},
		"child holds stdin":     {"exec 3<&0; sleep 1000 <&3 >/dev/null & echo a", "a\n"},
		"child floods stderr":   {"(while :; do echo tick; done) >&2 & echo a", "a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings := spec.Settings{"split.size": "1GiB"}
			got := trial{Options: Options{Mapper: test.command}, files: one(input), settings: settings}.expect(t, test.want)
			if n := got.Counters[spec.MapInputRecords]; n != 50_000 {
				t.Errorf("counted %d input records, want all", n)
			}
			trial{Options: Options{Mapper: "cat", Reducer: test.command}, files: one(input)}.expect(t, test.want)
		})
	}
}

func TestChildrenEndWithTheCommand(t *testing.T) {
	for _, exit := range []string{"0", "1"} {
		fifo := filepath.Join(t.TempDir(), "fifo")
		must(0, syscall.Mkfifo(fifo, 0o600))
		closed := make(chan error)
		go func() { // the read ends when no process holds the other end
			_, err := os.ReadFile(fifo)
			closed <- err
		}()
		trial{Options: Options{Mapper: "exec 3>'" + fifo + "'; sleep 1000 >/dev/null & exit " + exit}, files: one("x\n")}.try(t)
		if err := <-closed; err != nil {
			t.Error(err)
		}
	}
}

func TestOutputOfChildrenIsAwaited(t *testing.T) {
	t.Parallel()
	// The children write only once the log says that they are waited for.
	log := filepath.Join(t.TempDir(), "log")
	mapper := `while read x; do (until grep -q 'waits for the end of its output' '` + log + `'; do sleep 0.1; done; echo $x) & done`
	trial{Options: Options{Mapper: mapper}, files: one("b\na\n"), log: log}.expect(t, "a\nb\n")
}

func TestLeftFilesAreNamed(t *testing.T) {
	shipped := filepath.Join(t.TempDir(), "shipped")
	must(0, os.WriteFile(shipped, nil, 0o644))
	for reducers, test := range map[string]struct {
		Options
		want []string
	}{
		"0": {Options{Mapper: "touch a b c d e f g; cat"}, []string{": a, b, c, d, e, and 2 more"}},
		"1": {Options{Mapper: "tee rejects.txt", Reducer: "mkdir plots; cat"}, []string{": rejects.txt", ": plots"}},
		"2": {Options{Mapper: "cat >tmp; cat tmp; rm tmp; mkdir __pycache__"}, nil},
	} {
		got := trial{Options: test.Options, files: one("x\n"), ship: []string{shipped}, settings: spec.Settings{"reducers": reducers}}.expect(t, "x\n")
		if !slices.EqualFunc(got.Warnings, test.want, strings.HasSuffix) {
			t.Errorf("%+v: the warnings are %q, want their ends to be %q", test.Options, got.Warnings, test.want)
		}
	}
}

func TestAnyProgramOfAPipelineFailsTheJob(t *testing.T) {
	const crashing = "sh -c 'head -n 1; exit 3' | sort"
	for role, options := range map[string]Options{
		"mapper":   {Mapper: crashing},
		"combiner": {Mapper: "cat", Combiner: crashing},
		"reducer":  {Mapper: "cat", Reducer: crashing},
	} {
		got := trial{Options: options, files: one("b\na\n")}.try(t)
		if want := "`sh -c 'head -n 1; exit 3'` failed with exit status 3 in the " + role; !strings.Contains(got.Error, want) || len(got.parts) > 0 {
			t.Errorf("the error is %q and the parts are %q, want %q", got.Error, got.parts, want)
		}
	}
	if got := (trial{Options: Options{Mapper: "cat | false"}, files: one("x\n")}).try(t); !strings.Contains(got.Error, "`false` failed") {
		t.Errorf("the error is %q", got.Error)
	}
	for _, mapper := range []string{"grep z", "grep z | sort", "sort | grep z", "yes | head -n 0", "(false || true) | cat"} {
		trial{Options: Options{Mapper: mapper}, files: one("x\n")}.expect(t, "")
	}
}

func TestFailureNamesItsCause(t *testing.T) {
	files := map[string]string{"a": "good\n", "b": "bad\n", "c": "good\n"}
	got := trial{Options: Options{Mapper: "grep good || { echo my own words >&2; exit 7; }"}, files: files}.try(t)
	if f := got.Failure; f == nil || filepath.Base(f.File) != "b" || !strings.Contains(f.Message, "exit status 7") || !strings.Contains(f.Log, "my own words") {
		t.Errorf("the failure is %#v", f)
	}
	got = trial{Options: Options{Mapper: "cat", Reducer: "kill -9 $$"}, files: files}.try(t)
	if !strings.Contains(got.Error, "the reducer `kill -9 $$` was ended by a signal: killed") || len(got.parts) > 0 {
		t.Errorf("the error is %q, and the parts %q", got.Error, got.parts)
	}
	got = trial{Options: Options{Mapper: "cat", Reducer: "cat"}, files: files, settings: spec.Settings{"reducers": "0"}}.try(t)
	if !strings.Contains(got.Error, "only maps") {
		t.Errorf("a reducer in a map-only job gave %q", got.Error)
	}
	got = trial{Options: Options{Mapper: "cat"}, files: files, write: spec.OutputFormat{Kind: spec.CSV}}.try(t)
	if !strings.Contains(got.Error, "give -r 0, or a --reducer") {
		t.Errorf("asking for CSV gave %q", got.Error)
	}
}

func TestBadOptions(t *testing.T) {
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Reducer: "cat"}, "needs --mapper"},
		{Options{Mapper: "cat", Reducer: " "}, "--reducer is blank"},
		{Options{Mapper: "cat |"}, "cannot be run by the shell: 1:5"},
		{Options{Mapper: "cat", Sort: []string{"0"}}, "give F[,G]"},
		{Options{Mapper: "cat", Sort: []string{"2,1"}}, "give F[,G]"},
		{Options{Mapper: "cat", Sort: []string{"1,1f"}}, "give F[,G]"},
		{Options{Mapper: "cat", PartitionFields: "1n"}, "give N"},
		{Options{Mapper: "cat", KeyFields: -1}, "from 1"},
		{Options{Mapper: "cat", KeyFields: 1, Sort: []string{"2,2"}}, "names field 2"},
		{Options{Mapper: "cat", TotalOrder: true, PartitionFields: "1", Sort: []string{"2"}}, "the first --sort must be"},
	} {
		if _, err := New(c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.options, err, c.want)
		}
	}
}
