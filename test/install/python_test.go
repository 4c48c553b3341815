package install

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestPipInstallFromAGitURL(t *testing.T) {
	onlyIfWanted(t)
	dir := t.TempDir()
	shell(t, dir, `
		git init -q --bare -b main clone.git
		git -C clone.git fetch -q --update-shallow "$ROOT" HEAD:main
		python3 -m venv .
		bin/pip install -q "git+file://$PWD/clone.git"`)
	tryREADME(t, dir)
}

// tryWheel installs the wheel in dist. From pip on, the PATH holds only the new environment, and so no Go.
func tryWheel(t *testing.T, dist string) {
	dir := t.TempDir()
	shell(t, dir, `python3 -m venv .; PATH=$PWD/bin; pip install -q '`+dist+`'/*.whl`)
	tryREADME(t, dir)
	t.Run("a native package on three nodes", func(t *testing.T) { tryANativePackage(t, dir) })
	t.Run("stream", func(t *testing.T) { tryStreamRequirements(t, dir) })
}

// tryStreamRequirements gives commands a package, by the flag and in a job file. The PATH has no uv, so the one beside the binary is used.
func tryStreamRequirements(t *testing.T, dir string) {
	got := shell(t, dir, `
		mkdir job; cp "$ROOT/examples/python/fingerprint.py" job; echo abc >job/in
		echo '{files: [fingerprint.py], steps: [{name: a, mapper: fingerprint.py, requirements: fingerprint.py}]}' >job/job.yaml
		export XDG_CACHE_HOME=$PWD/cache PATH=/usr/bin:/bin
		bin/shuffled run stream job/in --mapper fingerprint.py --file job/fingerprint.py --requirements job/fingerprint.py
		bin/shuffled run job/job.yaml job/in`)
	if want := "44bc2cf5ad770999\tabc"; got != want+"\n"+want {
		t.Errorf("the two jobs print %q", got)
	}
}

var pythonExample = regexp.MustCompile("(?s)\n## A job in Python\n.*?```python\n(.*?)```\n\n```text\n(.*?)\n```")

// tryREADME runs the README's Python example in the virtual environment dir.
func tryREADME(t *testing.T, dir string) {
	readme, err := os.ReadFile(filepath.Join(clustertest.Root(), "README.md"))
	must(t, err)
	example := pythonExample.FindSubmatch(readme)
	if example == nil {
		t.Fatal("the README has no Python example")
	}
	must(t, os.WriteFile(filepath.Join(dir, "job.py"), example[1], 0o600))
	commit := shell(t, dir, `mkdir examples; cp "$ROOT/examples/sample.txt" examples; git -C "$ROOT" rev-parse HEAD`)
	// The second has no PATH to find the binary by, as under cron.
	for _, command := range []string{`env -i PATH="$PWD/bin" python job.py`, `env -i bin/python job.py`} {
		if got := shell(t, dir, command); got != string(example[2]) {
			t.Errorf("%s prints %s", command, got)
		}
	}
	if version := shell(t, dir, `env -i PATH="$PWD/bin" shuffled version`); !strings.Contains(version, commit[:12]) {
		t.Errorf("%q does not name commit %s", version, commit)
	}
}

// nativeJob takes its output, its cluster, and a folder. A map notes its Python's environment in that folder, and then waits
// until the folder has the file "open".
const nativeJob = `# /// script
# dependencies = ["xxhash==4.1.0"]
# ///
import os, pathlib, sys, time
import shuffled

out, cluster, gate = sys.argv[1:]

def hashed(line):
    import xxhash
    with open(f"{gate}/{os.getpid()}", "w") as note:
        note.write(sys.prefix)
    while not pathlib.Path(gate, "open").exists():
        time.sleep(0.05)
    return {"bucket": xxhash.xxh64_intdigest(line.encode()) % 10, "line": line}

def joined(bucket, rows):
    import xxhash
    yield {"bucket": bucket, "hash": xxhash.xxh64_hexdigest("".join(row["line"] for row in rows).encode())}

groups = shuffled.read("lines.txt").map(hashed).group_by("bucket", order_by="line").map_groups(joined)
groups.write(out, cluster=cluster, reducers=3, settings={"split.size": "1KiB"})
`

// tryANativePackage runs a job on nodes of the virtual environment dir, each with an empty cache of its own. It kills the
// leader while all three run maps, and compares the output with that of an undisturbed run.
func tryANativePackage(t *testing.T, dir string) {
	shell(t, dir, `bin/python -c 'import importlib.util; assert not importlib.util.find_spec("xxhash")'`)
	c := clustertest.New(t)
	c.Use(filepath.Join(dir, "bin", "shuffled"))
	c.Env = []string{"PATH=" + filepath.Join(dir, "bin")}
	var addrs []string
	for range 3 {
		n := c.Add()
		n.Wrap = []string{"env", "XDG_CACHE_HOME=" + filepath.Join(n.Dir, "cache")}
		n.Start()
		addrs = append(addrs, n.Addr)
	}
	c.Settle()
	var lines strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&lines, "line", i)
	}
	c.Write("lines.txt", lines.String())
	c.Write("gate/shut", "")
	script := c.Write("job.py", nativeJob)
	start := func(out string) func() clustertest.Result {
		command := exec.Command(filepath.Join(dir, "bin", "python"), script, out, strings.Join(addrs, ","), c.Path("gate"))
		command.Dir, command.Env = c.Dir, c.Command().Env
		return c.Begin(command)
	}
	check := func(result clustertest.Result) {
		if result.Exit != 0 {
			t.Fatalf("the script ended with status %d:\n%s", result.Exit, result.Stderr)
		}
	}

	wait, ended := start("killed"), make(chan clustertest.Result, 1)
	go func() { ended <- wait() }()
	for _, n := range c.Nodes {
		c.Until(n.Name+" runs a map in an environment of its own", func() bool {
			if len(ended) > 0 {
				t.Fatalf("the script ended early:\n%s", (<-ended).Stderr)
			}
			return exec.Command("grep", "-rqF", filepath.Join(n.Dir, "cache"), c.Path("gate")).Run() == nil
		})
	}
	c.Leader().Kill()
	c.Write("gate/open", "")
	check(<-ended)
	check(start("undisturbed")())

	got, want := c.Files("killed"), c.Files("undisturbed")
	rows := 0
	for _, part := range got {
		rows += strings.Count(part, `"hash"`)
	}
	if rows != 10 || !maps.Equal(got, want) {
		t.Errorf("with a killed leader the job wrote %q, and without %q", got, want)
	}
}
