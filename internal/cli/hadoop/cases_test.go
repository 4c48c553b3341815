package hadoop

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/client/local"
	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/agent"
	"github.com/shuffled/shuffled/internal/spec"
)

// recording is a job, and what real Hadoop made of it.
type recording struct {
	Name  string            `json:"name"`
	Files map[string]latin1 `json:"files"`
	Args  []string          `json:"args"`
	outcome
	// Compare is "exact", or "lines" for all parts' lines as one multiset.
	Compare string `json:"compare"`
	// Mentions is a word in the log of a job that fails.
	Mentions string `json:"mentions"`
}

type outcome struct {
	OK       bool              `json:"ok"`
	Marked   bool              `json:"marked"`
	Parts    map[string]latin1 `json:"parts"` // unpacked
	Counters map[string]int64  `json:"counters"`
	log      string
}

// latin1 is any bytes, which JSON holds as one character each.
type latin1 string

func (l latin1) MarshalJSON() ([]byte, error) {
	var runes []rune
	for _, b := range []byte(l) {
		runes = append(runes, rune(b))
	}
	return json.Marshal(string(runes))
}

func (l *latin1) UnmarshalJSON(data []byte) error {
	var text string
	var raw []byte
	err := json.Unmarshal(data, &text)
	for _, r := range text {
		raw = append(raw, byte(r))
	}
	*l = latin1(raw)
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func recordings() (all []recording) {
	for _, path := range must(filepath.Glob("testdata/*.jsonl")) {
		for line := range bytes.Lines(must(os.ReadFile(path))) {
			var r recording
			if err := json.Unmarshal(line, &r); err != nil {
				panic(err)
			}
			all = append(all, r)
		}
	}
	return all
}

func writeFiles(t *testing.T, dir string, files map[string]latin1) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

// enter makes a folder of files the current one.
func enter(t *testing.T, files map[string]latin1) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("HADOOP_CONF_DIR", "") // Else paths would lead to the HDFS of whoever runs the tests.
	t.Setenv("HADOOP_HOME", "")
	writeFiles(t, ".", files)
}

// hadoop runs the command line in this process, and returns its status and all that it printed.
func hadoop(t *testing.T, args ...string) (status int, log string) {
	t.Helper()
	stores := store.New(store.Options{})
	defer stores.Close()
	var printed strings.Builder
	run := func(ctx context.Context, draft *describe.Draft, watch func(spec.Status)) (spec.Status, error) {
		blobs := t.TempDir()
		if err := errors.Join(draft.Check(ctx, stores), draft.WriteBlobs(blobs)); err != nil {
			return spec.Status{}, err
		}
		code, builtin := gojob.Program(draft.Job.Steps[0].Program.Builtin)
		if !builtin {
			code = Program()
		}
		status, err := local.Run(ctx, &draft.Job, local.Options{Workers: agent.Workers{Program: code}, Blobs: blobs})
		watch(status)
		if status.State.Ended() {
			err = nil
		}
		return status, err
	}
	storesWith := func(settings spec.Settings) (*store.Client, error) {
		tuning, err := settings.Tuning()
		return store.New(store.Options{Files: tuning.Files}), err
	}
	env := Env{Stdout: &printed, Stderr: &printed, Run: run, Stores: storesWith}
	return Main(t.Context(), append([]string{"hadoop"}, args...), env), printed.String()
}

func streaming(t *testing.T, args ...string) outcome {
	t.Helper()
	status, log := hadoop(t, append([]string{"jar", "hadoop-streaming.jar"}, args...)...)
	return observe(".", status == 0, log)
}

var counterLine = regexp.MustCompile(`(?m)^\t\t(.+)=(-?\d+)$`)

// observe reads what a job left in dir/out, and the counters in its log.
func observe(dir string, ok bool, log string) outcome {
	got := outcome{OK: ok, Parts: map[string]latin1{}, Counters: map[string]int64{}, log: log}
	entries, _ := os.ReadDir(filepath.Join(dir, "out"))
	for _, entry := range entries {
		name := entry.Name()
		if got.Marked = got.Marked || name == "_SUCCESS"; name[0] == '_' || name[0] == '.' {
			continue
		}
		part := must(codec.Decompress(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "out", name)))), name))
		got.Parts[name] = latin1(must(io.ReadAll(part)))
		part.Close()
	}
	for _, match := range counterLine.FindAllStringSubmatch(log, -1) {
		got.Counters[strings.TrimSpace(match[1])] = must(strconv.ParseInt(match[2], 10, 64))
	}
	return got
}

func (o outcome) lines() (lines []string) {
	for _, part := range o.Parts {
		lines = slices.AppendSeq(lines, strings.Lines(string(part)))
	}
	slices.Sort(lines)
	return lines
}

// difference says how an outcome differs from Hadoop's, if it does.
func (r recording) difference(got outcome) error {
	switch {
	case got.OK != r.OK || got.Marked != r.Marked:
		return fmt.Errorf("success is %v and _SUCCESS %v, want %v and %v:\n%s", got.OK, got.Marked, r.OK, r.Marked, got.log)
	case !strings.Contains(got.log, r.Mentions):
		return fmt.Errorf("the log does not mention %q:\n%s", r.Mentions, got.log)
	case r.Compare == "lines" && !slices.Equal(got.lines(), r.lines()), r.Compare != "lines" && !maps.Equal(got.Parts, r.Parts):
		return fmt.Errorf("the parts are\n%.1000q\nwant\n%.1000q", got.Parts, r.Parts)
	}
	for name, want := range r.Counters {
		if n, ok := got.Counters[name]; !ok || n != want {
			return fmt.Errorf("the counter %q is %d, want %d", name, n, want)
		}
	}
	return nil
}

func TestRecordedJobs(t *testing.T) {
	all := recordings()
	if len(all) < 56 {
		t.Fatalf("found only %d recordings", len(all))
	}
	for _, r := range all {
		t.Run(r.Name, func(t *testing.T) {
			enter(t, r.Files)
			if err := r.difference(streaming(t, r.Args...)); err != nil {
				t.Error(err)
			}
		})
	}
}
