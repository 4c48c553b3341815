package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	main := func() { os.Exit(Main(os.Args)) }
	testscript.Main(m, map[string]func(){"shuffled": main, "hadoop": main})
}

// isolated is the environment of a user who has nothing but an empty folder.
func isolated(dir string) []string {
	return []string{
		"HOME=" + dir + "/.home", "XDG_CONFIG_HOME=", "XDG_CACHE_HOME=", "XDG_STATE_HOME=", "XDG_DATA_HOME=",
		"SHUFFLED_SCRATCH_DIR=" + dir + "/.scratch", "SHUFFLED_SLOTS=2", "SHUFFLED_MEMORY=256MiB", "GORACE=atexit_sleep_ms=0",
	}
}

// toolchain is what a script needs to build the examples with the caches of the user who runs the tests.
func toolchain(t *testing.T) []string {
	text, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOMOD").Output()
	var values map[string]string
	if err := errors.Join(err, json.Unmarshal(text, &values)); err != nil {
		t.Fatal(err)
	}
	return []string{
		"GOCACHE=" + values["GOCACHE"], "GOMODCACHE=" + values["GOMODCACHE"], "GOFLAGS=" + values["GOFLAGS"],
		"EXAMPLES=" + filepath.Join(filepath.Dir(values["GOMOD"]), "examples"),
	}
}

func TestScripts(t *testing.T) {
	common := append(toolchain(t), "ESC=\x1b")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = slices.Concat(env.Vars, common, isolated(env.WorkDir))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "says": says, "await": await, "field": field, "empty": empty},
	})
}

// exits STATUS COMMAND... is exec, for a command that must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// says STATUS PATTERN COMMAND... checks that a command ends with that status and one message, which matches.
func says(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "0" {
		ts.Check(ts.Exec(args[2], args[3:]...))
	} else {
		exits(ts, false, append([]string{args[0]}, args[2:]...))
	}
	stderr := ts.ReadFile("stderr")
	messages := regexp.MustCompile(`(?m)^(shuffled:|warning:|time=|Usage:)`).FindAllString(stderr, -1)
	if len(messages) != 1 || !regexp.MustCompile("(?m)"+args[1]).MatchString(stderr) {
		ts.Fatalf("want one message that matches %s", args[1])
	}
}

// eventually waits for a condition, for longer than any loaded machine needs.
func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

// await FILE PATTERN waits until the file matches. Each named group of the pattern becomes a variable.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	var content []byte
	if !eventually(func() bool {
		content, _ = os.ReadFile(ts.MkAbs(args[0]))
		return pattern.Match(content)
	}) {
		ts.Fatalf("%s never matched:\n%s", args[0], content)
	}
	for i, match := range pattern.FindSubmatch(content) {
		if name := pattern.SubexpNames()[i]; name != "" {
			ts.Setenv(name, string(match))
		}
	}
}

// field PATH VALUE checks one value, such as maps.done or nodes.0.name, of the JSON object on stdout.
func field(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for name := range strings.SplitSeq(args[0], ".") {
		switch outer := value.(type) {
		case map[string]any:
			value = outer[name]
		case []any:
			i, err := strconv.Atoi(name)
			ts.Check(err)
			value = outer[i]
		}
	}
	if got := fmt.Sprint(value); got != args[1] {
		ts.Fatalf("%s is %s, want %s", args[0], got, args[1])
	}
}

// empty DIR... checks that the folders hold nothing, if they exist.
func empty(ts *testscript.TestScript, _ bool, args []string) {
	for _, dir := range args {
		if entries, _ := os.ReadDir(ts.MkAbs(dir)); len(entries) > 0 {
			ts.Fatalf("%s holds %v", dir, entries)
		}
	}
}
