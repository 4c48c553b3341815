package gojob_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table"
)

const module = "github.com/shuffled/shuffled"

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if failure, ok := errors.AsType[*spec.Failure](err); !ok || failure.Cause != spec.CauseRequest || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func TestBuiltinsDescribeThemselves(t *testing.T) {
	options := map[string]table.Options{table.Group: {By: []string{"a"}}, table.Join: {On: []string{"a"}}}
	for _, builtin := range gojob.Builtins() {
		steps, err := gojob.BuiltinSteps(builtin.Name, map[string]string{builtin.Param: "7"}, options[builtin.Name])
		if _, served := gojob.Program(builtin.Name); err != nil || !served || len(steps) != 1 || steps[0].Program.Builtin != builtin.Name {
			t.Errorf("%s: %+v, %v", builtin.Name, steps, err)
		}
	}
	for _, c := range []struct {
		name   string
		params map[string]string
		want   string
	}{
		{"nonesuch", nil, "no built-in job"},
		{"grep", nil, "needs the parameter pattern"},
		{"grep", map[string]string{"pattern": "("}, "missing closing )"},
		{"teragen", map[string]string{"rows": "-1"}, "not a number of rows"},
		{"teragen", map[string]string{"rows": "1", "parts": "0"}, "in 0 maps"},
	} {
		_, err := gojob.BuiltinSteps(c.name, c.params, table.Options{})
		refused(t, err, c.want)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// outsideModule makes a user's module. It starts from our own requirements, so that building it needs no network.
func outsideModule(t *testing.T, files map[string]string) string {
	t.Helper()
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	files["go.sum"] = read(t, "../../../go.sum")
	files["go.mod"] = strings.Replace(read(t, "../../../go.mod"), module, "myjob", 1) +
		"require " + module + " v0.0.0\nreplace " + module + ` => "` + root + "\"\n"
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const noisyStart = `package main

import ("fmt"; "os")

func init() {
	fmt.Println("debug print")
	if os.Getenv("CRASH") != "" {
		panic("too early")
	}
}
`

func TestAJobOutsideTheRepository(t *testing.T) {
	source := outsideModule(t, map[string]string{"main.go": read(t, "../../../examples/top/main.go"), "noisy.go": noisyStart})
	binary, err := gojob.OwnBinary(t.Context(), source, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := gojob.OwnBinary(t.Context(), binary, ""); err != nil || got != binary {
		t.Errorf("the binary is taken for %q, %v", got, err)
	}

	steps, err := gojob.Steps(t.Context(), binary, nil)
	if err != nil || len(steps) != 2 || steps[0].Write.Kind != spec.Pairs || steps[1].Inputs[0].From != steps[0].Name || steps[1].Program.Step != 1 {
		t.Errorf("described as %+v, %v", steps, err)
	}
	_, err = gojob.Steps(t.Context(), binary, map[string]string{"n": "many"})
	refused(t, err, "--param n=many")

	output := filepath.Join(t.TempDir(), "out")
	for _, want := range []int{0, 2} { // the second run finds the output there
		alone := exec.CommandContext(t.Context(), binary, "-i", "-", "-o", output, "--param", "n=2")
		alone.Stdin = strings.NewReader("c b a b\nc c\n")
		if printed, _ := alone.CombinedOutput(); alone.ProcessState.ExitCode() != want {
			t.Fatalf("%v, want %d: %s", alone.ProcessState, want, printed)
		}
		if got := read(t, filepath.Join(output, "part-r-00000")); got != "c\t3\nb\t2\n" {
			t.Errorf("wrote %q", got)
		}
	}

	t.Setenv("CRASH", "1")
	_, err = gojob.Steps(t.Context(), binary, nil)
	refused(t, err, "panic: too early")
}

func TestABinaryOfAnotherProtocolVersionMustBeRebuilt(t *testing.T) {
	for _, reply := range []string{`{"steps": [{"name": "count"}]}`, `{"protocol": 99, "steps": [{"name": "count"}]}`} {
		binary := filepath.Join(t.TempDir(), "job")
		if err := os.WriteFile(binary, []byte("#!/bin/sh\necho '"+reply+"' >&3\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		_, err := gojob.Steps(t.Context(), binary, nil)
		refused(t, err, "rebuild it")
	}
}

func TestWhatIsNoJobIsRefused(t *testing.T) {
	refuses := func(job, want string) {
		t.Helper()
		_, err := gojob.OwnBinary(t.Context(), job, t.TempDir())
		refused(t, err, want)
	}
	for source, want := range map[string]string{
		"package main\nfunc main() {}":         "must call jobs.Main",
		"package main\nfunc main() { oops() }": "undefined: oops",
		"package library":                      "is not a Go program",
	} {
		dir := outsideModule(t, map[string]string{"main.go": source})
		refuses(filepath.Join(dir, "main.go"), want)
	}
	refuses("../../../go.mod", "is not a Go program")

	t.Setenv("PATH", t.TempDir())
	refuses(".", "needs Go")
}
