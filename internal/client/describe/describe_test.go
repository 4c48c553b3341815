package describe

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

var (
	oneInput  = []spec.Input{{}}
	twoInputs = []spec.Input{{Name: "orders", Format: spec.InputFormat{Kind: spec.CSV}}, {Name: "users", Format: spec.InputFormat{Kind: spec.CSV}}}
)

// describe applies a command line to a job of one step with those open inputs.
func describe(t *testing.T, open []spec.Input, args ...string) (*Draft, error) {
	var flags Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Register(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	flags.Inputs = append(flags.Inputs, set.Args()...)
	d := New("job")
	t.Cleanup(d.Close)
	d.TempDir, d.Stdin, d.Job.Steps = t.TempDir(), strings.NewReader("piped\n"), []spec.Step{{Inputs: open}}
	return d, flags.Apply(t.Context(), d)
}

func mustDescribe(t *testing.T, open []spec.Input, args ...string) *Draft {
	t.Helper()
	d, err := describe(t, open, args...)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func write(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode)); err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, d *Draft, hash spec.Hash) string {
	t.Helper()
	blob, err := d.Open(hash)
	if err != nil {
		t.Fatal(err)
	}
	defer blob.Close()
	data, err := io.ReadAll(blob)
	if sum := fmt.Sprintf("%x", sha256.Sum256(data)); err != nil || sum != string(hash) {
		t.Fatalf("blob %s has the hash %s (error: %v)", hash, sum, err)
	}
	return string(data)
}

func TestEachNamedInputHasItsOwnFormat(t *testing.T) {
	d := mustDescribe(t, twoInputs, "-i", "users=/u.csv", "-i", "orders=/day=1", "orders=s3a://b/o",
		"--separator", `users=\t`, "--separator", "=", "--skip-lines", "orders=2", "--format", "users=tsv")
	orders := spec.InputFormat{Kind: spec.CSV, Separator: "=", SkipLines: 2}
	want := []spec.Input{
		{Name: "orders", Path: "/day=1", Format: orders},
		{Name: "orders", Path: "s3://b/o", Format: orders},
		{Name: "users", Path: "/u.csv", Format: spec.InputFormat{Kind: spec.TSV, Separator: "\t"}},
	}
	if got := d.Job.Steps[0].Inputs; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAPathMayHoldAnEqualsSignAndACommaAndBeRelative(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if got := mustDescribe(t, oneInput, "-i", "year=2020/a,b").Job.Steps[0].Inputs; len(got) != 1 || got[0].Path != dir+"/year=2020/a,b" {
		t.Errorf("got %+v", got)
	}
}

func TestStandardInputIsABlobThatLeavesNoFile(t *testing.T) {
	d := mustDescribe(t, twoInputs, "-i", "users=-", "-i", "orders=-")
	for _, input := range d.Job.Steps[0].Inputs {
		if got := content(t, d, input.Blob); got != "piped\n" {
			t.Errorf("%s holds %q", input.Name, got)
		}
	}
	if left, err := os.ReadDir(d.TempDir); err != nil || len(left) > 0 {
		t.Errorf("the temporary folder holds %v (error: %v)", left, err)
	}
}

func TestSettingsParamsAndVariables(t *testing.T) {
	t.Setenv("PASSED", "on")
	d := mustDescribe(t, nil, "-r", "3", "-D", "mapred.reduce.tasks=9", "-Dio.sort.mb=2", "--param", "q=a=b,c", "--env", "PASSED", "--env", "EMPTY=")
	got := fmt.Sprint(d.Job.Settings, d.Job.Params, d.Job.Env)
	if want := "map[reducers:3 sort.buffer:2MiB] map[q:a=b,c] [PASSED=on EMPTY=]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEscapes(t *testing.T) {
	for typed, want := range map[string]string{`\0`: "\x00", `\r\n`: "\r\n", `\x1e`: "\x1e", `\001`: "\x01", `\xfe`: "\xfe", `\`: `\`, `\\t`: `\t`, `¦\q"`: `¦\q"`} {
		if got := Unescape(typed); got != want {
			t.Errorf("Unescape(%q) = %q, want %q", typed, got, want)
		}
	}
}

func TestShippedFilesFoldersAndArchives(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "bin/map.py", "code", 0o755)
	write(t, "model.TGZ", "packed", 0o644)
	write(t, "a#b", "hash", 0o644)
	d := mustDescribe(t, nil, "--file", "bin/map.py", "--file", "bin/map.py", "--file", "model.TGZ", "--file", "model.TGZ#kept.tgz", "--file", "a#b", "--file", "bin/#lib")
	var got []string
	for _, file := range d.Job.Files {
		got = append(got, fmt.Sprint(file.Name, ":", file.Archive, ":", file.Executable))
	}
	if want := []string{"map.py::true", "model:tar.gz:false", "kept.tgz::false", "a#b::false", "lib:tar:false"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFolderIsPackedWithWhatItsLinksPointToAndKeepsItsHash(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "lib/sub/run.sh", "script", 0o700)
	write(t, "outside.txt", "table", 0o600)
	if err := os.Symlink("../outside.txt", "lib/link.txt"); err != nil {
		t.Fatal(err)
	}
	d := mustDescribe(t, nil, "--file", "lib")
	var got []string
	for archive := tar.NewReader(strings.NewReader(content(t, d, d.Job.Files[0].Blob))); ; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		data, _ := io.ReadAll(archive)
		got = append(got, fmt.Sprintf("%s %o %s", header.Name, header.Mode, data))
	}
	if want := []string{"link.txt 644 table", "sub/ 755 ", "sub/run.sh 755 script"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := os.Chtimes("lib/sub/run.sh", time.Time{}, time.Unix(1e9, 0)); err != nil {
		t.Fatal(err)
	}
	if again := mustDescribe(t, nil, "--file", "lib"); again.Job.Files[0].Blob != d.Job.Files[0].Blob {
		t.Error("a file's time changed the folder's hash")
	}
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a/x", "one", 0o644)
	write(t, "b/x", "two", 0o644)
	write(t, "sparse", "", 0o644)
	if err := errors.Join(os.Symlink("..", "a/up"), os.Truncate("sparse", spec.MaxShippedBytes+1)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		open       []spec.Input
		args, says string
	}{
		{oneInput, "", "add -i PATH"},
		{nil, "-i x", "reads no input"},
		{twoInputs, "-i orders=a", "add -i users=PATH"},
		{twoInputs, "-i order=a", "has the inputs orders and users"},
		{oneInput, "-i x --skip-lines -1", "a number of lines"},
		{oneInput, "-i x --delimiter=", "--delimiter is empty"},
		{twoInputs, "-i orders=a -i users=b --delimiter user=;", "no input is named user"},
		{nil, "--skip-lines 1", "in a job file, they are keys of an input"},
		{nil, "-D reducers", "NAME=VALUE"},
		{nil, "-D colour=red", `unknown setting "colour"`},
		{nil, "--param top", "KEY=VALUE"},
		{nil, "--env NOT_SET_ANYWHERE", "a variable that is set"},
		{nil, "-o -", "leave it out"},
		{nil, "--file gone", "cannot ship gone: no such file"},
		{nil, "--file a/x --file b/x", "two shipped files are named x"},
		{nil, "--file b/x#../x", "plain file name"},
		{nil, "--file a", "links to a folder that holds it"},
		{nil, "--file /dev/null", "neither a plain file nor a folder"},
		{nil, "--file sparse", "limit of 8.0GiB"},
	} {
		_, err := describe(t, c.open, strings.Fields(c.args)...)
		if failure, ok := errors.AsType[*spec.Failure](err); !ok || failure.Cause != spec.CauseRequest || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want a refusal that says %q", c.args, err, c.says)
		}
	}
}

func TestADescriptionOverTheLimitIsRefused(t *testing.T) {
	d := mustDescribe(t, nil, "--param", "big="+strings.Repeat("x", spec.MaxDescriptionBytes))
	if err := d.Check(t.Context(), store.New(store.Options{})); err == nil || !strings.Contains(err.Error(), "limit of 1.0MiB") {
		t.Errorf("got %v", err)
	}
}

func TestPathChecksAreAnInputFileAndAProbeThatIsRemoved(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/in/a", "words", 0o644)
	d := mustDescribe(t, oneInput, "-i", dir+"/in", "-i", "s3://bucket/key", "-o", dir+"/new/out")
	removeProbe := d.AddPathChecks(t.Context(), store.New(store.Options{}))
	w := d.Job.PathChecks
	if len(w) != 2 || w[0].Path != dir+"/in/a" || w[0].Size != 5 || filepath.Dir(w[1].Path) != dir {
		t.Fatalf("got %+v", w)
	}
	removeProbe()
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestAPipeIsNotReadPastItsLimit(t *testing.T) {
	d := New("job")
	defer d.Close()
	pipe := strings.NewReader(strings.Repeat("y\n", 1<<20))
	d.TempDir, d.Stdin, d.maxPipe = t.TempDir(), pipe, 1<<10
	_, err := d.Input("-")
	failure, ok := errors.AsType[*spec.Failure](err)
	if !ok || failure.Cause != spec.CauseRequest || !strings.Contains(failure.Message, "standard input is over the limit of 1") {
		t.Errorf("got %v", err)
	}
	if read := pipe.Size() - int64(pipe.Len()); read != d.maxPipe+1 {
		t.Errorf("%d bytes were read", read)
	}
	d.Stdin = io.LimitReader(pipe, d.maxPipe)
	if _, err := d.Input("-"); err != nil {
		t.Errorf("at the limit: %v", err)
	}
}
