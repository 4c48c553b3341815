package compat

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/clustertest"
)

// recordings returns those of every version of one kind. If the present version has none, -update makes it.
func recordings(t *testing.T, pattern, version string, record func(t *testing.T, path string)) []string {
	pattern, err := filepath.Abs(filepath.Join("testdata", pattern))
	must(t, err)
	path := strings.Replace(pattern, "*", version, 1)
	if _, err := os.Stat(path); err != nil && !*update {
		t.Fatalf("%v: `make record` makes it", err)
	} else if err != nil && !t.Run("record", func(t *testing.T) { record(t, path) }) {
		must(t, os.RemoveAll(path))
		t.FailNow()
	}
	paths, err := filepath.Glob(pattern)
	must(t, err)
	return paths
}

func build(t *testing.T, pkg string) string {
	binary := filepath.Join(t.TempDir(), filepath.Base(pkg))
	command := exec.Command("go", "build", "-buildvcs=false", "-o", binary, pkg)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func TestANodeSpeaksEveryRecordedWorkerProtocol(t *testing.T) {
	oldWorker := build(t, "./oldworker")
	record := func(t *testing.T, dir string) {
		runScenarios(t, oldWorker, "COMPAT_EXCHANGE="+dir, "COMPAT_RECORD="+build(t, "./job"))
	}
	for _, dir := range recordings(t, "worker-*", constantIn(t, "internal/task", "protocolVersion"), record) {
		t.Run(filepath.Base(dir), func(t *testing.T) { runScenarios(t, oldWorker, "COMPAT_EXCHANGE="+dir) })
	}
}

func runScenarios(t *testing.T, job string, env ...string) {
	c := clustertest.New(t)
	c.Env = env
	const words = "a b y z\nz y z a\n"
	c.Write("files/words", words)
	c.Add("--share", c.Path("files")).Start()
	c.Settle()
	submit := func(scenario string, flags ...string) (status api.Status) {
		command := c.Command(append([]string{"submit", job, "-o", scenario, "--param", "scenario=" + scenario, "--json",
			"-D", "map.attempts=1", "-D", "reduce.attempts=1"}, flags...)...)
		command.Stdin = strings.NewReader(words)
		if result := c.Begin(command)(); json.Unmarshal([]byte(result.Stdout), &status) != nil {
			t.Fatalf("%s: %s", scenario, result.Stderr)
		}
		return status
	}

	status := submit("succeeds", "-i", "-", "--split-size", "8", "-r", "2")
	if status.State != api.Succeeded {
		t.Fatal(status.Error)
	}
	files := c.Files("succeeds")
	if _, marked := files["_SUCCESS"]; !marked || len(files) != 3 || files["part-r-00000"]+files["part-r-00001"] != "a\t2\nb\t1\ny\t2\nz\t3\n" {
		t.Errorf("the output is %q", files)
	}
	if status.Maps.Done != 2 || status.Counters[api.MapOutputRecords] != 8 || !maps.Equal(status.UserCounters["seen"], api.Counters{"lines": 2}) {
		t.Errorf("the totals are %+v", status.Totals)
	}
	if log := c.Expect(0, "logs", status.ID, "--task", "map-1", "--raw").Stdout; log != "reading z y z a\n" {
		t.Errorf("the second map's log is %q", log)
	}

	for scenario, reason := range map[string]string{"fails": "no second line is wanted", "crashes": "exit status 7"} {
		failure := submit(scenario, "-i", share+"words", "-r", "1").Failure
		if failure == nil || !strings.Contains(failure.Message, reason) || failure.File != share+"words" || failure.Offset != 8 ||
			!strings.Contains(failure.Log, "reading z y z a") {
			t.Errorf("a job that %s gives %#v", scenario, failure)
		}
		if _, err := os.Stat(c.Path(scenario)); err == nil {
			t.Errorf("a job that %s leaves %q", scenario, c.Files(scenario))
		}
	}
}
