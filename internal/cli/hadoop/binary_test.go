package hadoop

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// site is the real binary, linked as hadoop, and the variables that say where its jobs run.
type site struct {
	home string
	env  []string
}

// onBothSites runs a test without a cluster, and on three nodes.
func onBothSites(t *testing.T, test func(*testing.T, site)) {
	if testing.Short() {
		t.Skip("builds the binary and starts three nodes")
	}
	home := t.TempDir()
	must(0, os.Mkdir(filepath.Join(home, "bin"), 0o755))
	must(0, os.Symlink(clustertest.Binary(t), filepath.Join(home, "bin", "hadoop")))
	writeFiles(t, home, map[string]latin1{"hadoop-streaming.jar": ""})
	for name, nodes := range map[string]int{"alone": 0, "cluster": 3} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.Start(t, nodes)
			test(t, site{home, append(c.Command().Env, "HADOOP_HOME="+home, "SHUFFLED_HDFS_ROOT="+t.TempDir(), "SHUFFLED_SCRATCH_DIR="+t.TempDir())})
		})
	}
}

func (s site) run(dir, program string, args ...string) (stdout, stderr string, err error) {
	var out, log bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, s.env, &out, &log
	err = cmd.Run()
	return out.String(), log.String(), err
}

func TestRecordedJobsThroughTheBinary(t *testing.T) {
	onBothSites(t, func(t *testing.T, s site) {
		for _, r := range recordings() {
			dir := t.TempDir()
			writeFiles(t, dir, r.Files)
			_, log, err := s.run(dir, filepath.Join(s.home, "bin", "hadoop"), append([]string{"jar", "hadoop-streaming.jar"}, r.Args...)...)
			if err := r.difference(observe(dir, err == nil, log)); err != nil {
				t.Errorf("%s: %v", r.Name, err)
			}
		}
	})
}

const mrjobVariable = "TEST_MRJOB_PYTHON"

func TestMrjob(t *testing.T) {
	python := os.Getenv(mrjobVariable)
	if python == "" {
		t.Skipf("needs %s, the path of a Python that has mrjob", mrjobVariable)
	}
	dir := t.TempDir()
	writeFiles(t, dir, map[string]latin1{
		"a.txt": "the quick brown fox\njumps over the lazy dog\n", "b.txt": "déjà vu for the fox\n", "stop.txt": "the\n",
		"shout.zip": zipOf("shout.py", "def shout(word): return word.upper()\n"),
	})
	run := func(s site, runner string, args ...string) (lines []string, log string, err error) {
		script := must(filepath.Abs("testdata/mrjob/" + args[0]))
		args = slices.Concat([]string{"-B", script, "--no-conf", "--python-bin", python, "-r", runner}, args[1:], []string{"a.txt", "b.txt"})
		out, log, err := s.run(dir, python, args...)
		return slices.Sorted(strings.Lines(out)), log, err
	}
	onBothSites(t, func(t *testing.T, s site) {
		for _, args := range [][]string{
			{"word_count.py"}, {"two_steps.py"}, {"sort_values.py"}, {"manifest.py"},
			{"side_files.py", "--files", "stop.txt", "--py-files", "shout.zip", "--setup", "export MARK=+"},
		} {
			// The inline runner skips --py-files and --setup, so it is given their effect.
			want, log, err := run(site{env: append(os.Environ(), "MARK=+", "PYTHONPATH="+filepath.Join(dir, "shout.zip"))}, "inline", args...)
			if err != nil || len(want) == 0 {
				t.Fatalf("%s, inline: %v\n%s", args[0], err, log)
			}
			got, log, err := run(s, "hadoop", args...)
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %q, %v; want %q\n%s", args[0], got, err, want, log)
			}
			if args[0] == "two_steps.py" && !strings.Contains(log, "\ttext\n\t\tlines=3\n") {
				t.Errorf("mrjob shows no counter:\n%s", log)
			}
		}
		_, log, err := run(s, "hadoop", "failing.py")
		if err == nil || !strings.Contains(log, `failing.py", line`) || !strings.Contains(log, "ZeroDivisionError") {
			t.Errorf("a failing job gave %v:\n%s", err, log)
		}
	})
}

func zipOf(name, text string) latin1 {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	_, err := must(archive.Create(name)).Write([]byte(text))
	must(0, errors.Join(err, archive.Close()))
	return latin1(packed.String())
}
