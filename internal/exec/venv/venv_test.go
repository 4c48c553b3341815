package venv

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is an empty cache, and a folder of wheels that has versions 1 and 2 of the package "greeting".
type fixture struct {
	cache
	wheels string
	env    []string
	runs   atomic.Int32 // of uv
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{cache: cache{dir: t.TempDir(), maxAge: maxAge, maxBytes: maxBytes}, wheels: t.TempDir(), env: os.Environ()}
	for _, version := range []string{"1", "2"} {
		var packed bytes.Buffer
		wheel, info := zip.NewWriter(&packed), "greeting-"+version+".dist-info/"
		for name, text := range map[string]string{
			"greeting.py":     "print('hello " + version + "')",
			info + "METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: " + version + "\n",
			info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			info + "RECORD":   "",
		} {
			must(io.WriteString(must(wheel.Create(name)), text))
		}
		must(0, errors.Join(wheel.Close(), os.WriteFile(filepath.Join(f.wheels, "greeting-"+version+"-py3-none-any.whl"), packed.Bytes(), 0o600)))
	}
	return f
}

func needUV(t *testing.T) {
	if _, err := exec.LookPath("uv"); err != nil {
		t.Skip("this needs uv")
	}
}

func (f *fixture) require(requirement string) Spec {
	return Spec{Requirements: []string{"--no-index", "--find-links " + f.wheels, requirement}}
}

func (f *fixture) try(ctx context.Context, s Spec) (*Env, error) {
	c := &task.Context{Context: ctx, Node: "n1", Env: f.env, Log: io.Discard}
	task.NewState(c, nil, false, func(_ int, running bool) {
		if running {
			f.runs.Add(1)
		}
	})
	return f.open(c, s)
}

func (f *fixture) kept() (names []string) {
	for name := range disk.Folders(f.dir) {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func checkGreeting(t *testing.T, env *Env, want string) {
	t.Helper()
	if got, err := exec.Command(env.Python(), "-c", "import greeting").CombinedOutput(); string(got) != want+"\n" {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestAnEnvironmentIsBuiltOnceAndAgainIfBroken(t *testing.T) {
	needUV(t)
	f := newFixture(t)
	use := func(requirement, want string) *Env {
		env := must(f.try(t.Context(), f.require(requirement)))
		defer env.Close()
		checkGreeting(t, env, want)
		return env
	}
	var tasks sync.WaitGroup
	for range 4 {
		tasks.Go(func() { use("greeting==1", "hello 1") })
	}
	tasks.Wait()
	use("greeting==2", "hello 2")
	env := use("greeting==1", "hello 1")
	const runsPerBuild = 3
	if runs := f.runs.Load(); runs != 2*runsPerBuild {
		t.Errorf("uv ran %d times for two environments", runs)
	}
	// The first is what a killed build leaves. The second is what an uninstalled Python does.
	for i, lost := range []string{filepath.Join(env.dir, builtFile), env.Python()} {
		must(0, os.Remove(lost))
		if use("greeting==1", "hello 1"); int(f.runs.Load()) != (3+i)*runsPerBuild {
			t.Errorf("it was not built again after the loss of %s", lost)
		}
	}
}

func TestAFailedBuildNamesItsCauseAndLeavesNothing(t *testing.T) {
	needUV(t)
	f := newFixture(t)
	check := func(s Spec, words ...string) {
		t.Helper()
		_, err := f.try(t.Context(), s)
		failure, ok := errors.AsType[*spec.Failure](err)
		for _, word := range append(words, "node n1") {
			if !ok || failure.Cause != spec.CauseRequest || !strings.Contains(failure.Message, word) {
				t.Errorf("got %#v, want a refusal with %q", err, word)
			}
		}
		if kept := f.kept(); kept != nil {
			t.Errorf("it left %s", kept)
		}
	}
	check(f.require("greeting==3"), "cannot install", "greeting==3")
	check(Spec{Python: "3.99"}, "needs Python 3.99")
	f.env = []string{"PATH=" + t.TempDir()}
	check(f.require("greeting"), "has no uv")
}

func TestWaitingForAnotherBuildEndsWithTheTask(t *testing.T) {
	f := newFixture(t)
	s := f.require("greeting")
	other := must(f.use(t.Context(), s.hash(f.env)))
	defer other.Close()
	building := flock.New(filepath.Join(other.dir, buildLock))
	must(0, building.Lock())
	defer building.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 3*lockRetry)
	defer cancel()
	if _, err := f.try(ctx, s); !errors.Is(err, context.DeadlineExceeded) || f.runs.Load() != 0 {
		t.Errorf("got %v, after %d runs of uv", err, f.runs.Load())
	}
}

func TestCleanupGoesByAgeAndSizeAndSparesWhatIsInUse(t *testing.T) {
	f := newFixture(t)
	envs := map[string]*Env{}
	for name, days := range map[string]int{"busy": 50, "old": 31, "c": 3, "b": 2, "a": 1, "building": 0, "killed": 0} {
		env := must(f.use(t.Context(), name))
		if envs[name] = env; days > 0 {
			must(0, os.WriteFile(filepath.Join(env.dir, builtFile), []byte(`{"interpreter": "python", "bytes": 100}`), 0o600))
		}
		must(0, os.Chtimes(env.inUse.Path(), time.Time{}, time.Now().AddDate(0, 0, -days)))
		if name != "busy" && name != "building" {
			env.Close()
		}
	}
	check := func(limit int64, want ...string) {
		t.Helper()
		f.maxBytes = limit
		if f.clean(); !slices.Equal(f.kept(), want) {
			t.Errorf("within %d bytes it kept %s, want %s", limit, f.kept(), want)
		}
	}
	check(1000, "a", "b", "building", "busy", "c")
	must(f.use(t.Context(), "c")).Close()
	check(300, "a", "building", "busy", "c")
	check(0, "building", "busy")
	envs["busy"].Close()
	envs["building"].Close()
	check(1000)
}

func TestRead(t *testing.T) {
	read := func(name, text string) (Spec, error) {
		path := filepath.Join(t.TempDir(), name)
		must(0, os.WriteFile(path, []byte(text), 0o600))
		return Read(path)
	}
	script := func(lines ...string) string {
		return "#!/usr/bin/env python3\n# /// script\n# " + strings.Join(lines, "\n# ") + "\n#\n# ///\nimport a\n"
	}
	for _, c := range []struct {
		name, text string
		want       Spec
	}{
		{"r.txt", "\ufeff# why\r\na==1 \\\r\n  --hash=sha256:0  # via b\r\n\r\nb @ https://example.com/b.whl#sha256=0\n--find-links /wheels",
			Spec{Requirements: []string{"a==1   --hash=sha256:0", "b @ https://example.com/b.whl#sha256=0", "--find-links /wheels"}}},
		{"s.py", script(`requires-python = ">=3.11"`, `dependencies = [`, `  "a<2", # why`, `]`), Spec{">=3.11", []string{"a<2"}}},
		{"s.py", script(`dependencies = ["Shuffled[arrow] @ file:///clone", "shuffled-extras"]`, `[tool.uv.sources]`, `shuffled = { path = "." }`),
			Spec{Requirements: []string{"shuffled-extras"}}},
	} {
		if got, err := read(c.name, c.text); err != nil || !reflect.DeepEqual(got.withoutShuffled(), c.want) {
			t.Errorf("%q gives %q, %v", c.text, got, err)
		}
	}
	for _, c := range []struct{ name, text, want string }{
		{"s.py", "import a\n", "no block of inline metadata"},
		{"s.py", script(`dependencies = "a"`), "not valid"},
		{"s.py", script(`[tool.uv.sources]`, `a = { git = "https://example.com/a" }`), "tool.uv.sources"},
		{"s.py", script(`[[tool.uv.index]]`, `url = "https://example.com"`), "tool.uv.index"},
		{"pyproject.toml", "[project]", "uv export"},
		{"r.txt", "-r base.txt", "local file"}, {"r.txt", "-e .", "local file"}, {"r.txt", "libs/a", "local file"},
		{"r.txt", "a-1-py3-none-any.whl", "local file"}, {"r.txt", "a @ file:///a", "local file"},
	} {
		if _, err := read(c.name, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %v, want %q", c.text, err, c.want)
		}
	}
}
