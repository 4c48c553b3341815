package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// cached runs a job on this machine with the cache in the folder cache.
func cached(c *clustertest.Cluster, job ...string) spec.Status {
	return c.Job(slices.Concat([]string{"run"}, job, []string{"--cache", "cache", "-o", "out", "--overwrite"})...)
}

func expectMaps(t *testing.T, status spec.Status, reused, launched int64, reason string) {
	t.Helper()
	step := status.Steps[0]
	if got := step.Counters; got[spec.CachedMaps] != reused || got[spec.TotalLaunchedMaps] != launched || !strings.Contains(step.CacheUse(), reason) {
		t.Fatalf("%d maps were reused and %d launched (%s); want %d and %d (%s)",
			got[spec.CachedMaps], got[spec.TotalLaunchedMaps], step.CacheUse(), reused, launched, reason)
	}
}

func cacheFiles(c *clustertest.Cluster) (paths []string) {
	_ = filepath.WalkDir(c.Path("cache"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestANewFileCostsOnlyItsOwnMapWhateverItsName(t *testing.T) {
	t.Parallel()
	for _, job := range [][]string{
		{"wordcount"}, {"stream", "--mapper", "cat", "-r", "0"}, {"stream", "--mapper", "cat", "--total-order", "-r", "3"},
		{"group", "--by", "k", "--agg", "first:v,sum:v", "-r", "3"}, {"sort", "--by", "v", "-r", "3"}, {"copy", "--where", "v > 1"},
	} {
		t.Run(job[0], func(t *testing.T) {
			t.Parallel()
			c := clustertest.New(t)
			for i, name := range []string{"b", "d", "e"} {
				c.Write("in/"+name+".jsonl", fmt.Sprintf("{\"k\":\"x\",\"v\":%d}\n{\"k\":%q,\"v\":5}\n", i, name))
			}
			job := slices.Concat(job, []string{"in"})
			expectMaps(t, cached(c, job...), 0, 3, "no earlier run")
			c.Write("in/a.jsonl", `{"new":true,"v":9,"k":"x"}`+"\n")
			expectMaps(t, cached(c, job...), 3, 1, "new input: a.jsonl")
			must(t, os.Remove(c.Path("in/b.jsonl")))
			expectMaps(t, cached(c, job...), 3, 0, "1 input file removed")
			c.Job(slices.Concat([]string{"run"}, job, []string{"-o", "fresh"})...)
			if got, want := joined(c.Files("out")), joined(c.Files("fresh")); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestMendingOneCommandKeepsTheWorkOfTheOthers(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in/a", "x\ny\n")
	c.Write("in/b", "x\n")
	c.Write("map.sh", "#!/bin/sh\n# for count.sh\necho reporter:counter:own,maps,1 >&2; echo \"[$SHUFFLED_TASK_INDEX$SHUFFLED_MAPS]\"; cat\n")
	c.Write("count.sh", "#!/bin/sh\nexit 1\n")
	c.Write("last.sh", "#!/bin/sh\nexit 1\n")
	c.Write("job.yaml", "cache: cache\nfiles: [map.sh, count.sh, last.sh]\nsettings: {map.attempts: 1, reduce.attempts: 1}\nsteps:\n"+
		"- {name: count, mapper: map.sh, reducer: count.sh}\n- {name: last, from: count, mapper: last.sh}\n")
	job := []string{"run", "job.yaml", "in", "-o", "out", "--slots", "1"}
	c.Expect(1, job...)
	c.Write("count.sh", "#!/bin/sh\nuniq -c | tr -s ' '\n")
	mentions(t, c.Expect(1, job...).Stderr, "(count) every map reused; the shipped file count.sh changed")
	c.Write("last.sh", "#!/bin/sh\ncat\n")
	mentions(t, c.Expect(0, "explain", "job.yaml", "in").Stdout, "count: the whole step reused", "last: 0 of 1 maps reused; the shipped file last.sh changed")

	status := c.Job(append(job, "--report", "report.html")...)
	expectMaps(t, status, 2, 0, "the whole step reused")
	if got := status.Steps[0]; got.UserCounters["own"]["maps"] != 2 || got.Written() != 3 || got.Counters[spec.TotalLaunchedReduces] != 0 {
		t.Errorf("the reused step has the totals %+v", got.Totals)
	}
	if got := joined(c.Files("out")); got != " 1 y\n 2 []\n 2 x\n" {
		t.Errorf("got %q", got)
	}
	mentions(t, c.Files(".")["report.html"], "the whole step reused", "the shipped file last.sh changed")
}

func TestAFileThatIsNotInAMapsFingerprintIsNotInItsFolder(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in", "x\n")
	c.Write("reduce.sh", "#!/bin/sh\ncat\n")
	c.Write("map.sh", "#!/bin/sh\nls; ls \"$(dirname \"$(readlink \"$0\")\")\"\n")
	cached(c, "stream", "--mapper", "map.sh", "--reducer", "reduce.sh", "--file", "map.sh", "--file", "reduce.sh", "in")
	if got := joined(c.Files("out")); got != "map.sh\nmap.sh\n" {
		t.Errorf("the mapper finds %q", got)
	}
}

func TestWhatAMapperUsesIndirectlyCounts(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in", "x\n")
	c.Write("en.txt", "data\n")
	c.Write("lib/small.sh", "echo $SMALL $SHUFFLED_TASK_INDEX\n")
	c.Write("lib/large.sh", "echo $LARGE\n"+strings.Repeat("\n", 2<<20))
	must(t, exec.Command("tar", "-czf", c.Path("lib.tgz"), "-C", c.Path("lib"), ".").Run())
	job := []string{
		"stream", "in", "--file", "lib.tgz", "--file", "en.txt", "--reducer", "cat; : en.txt",
		"--mapper", `l=en; echo $(cat $l.txt; sh lib/small.sh; sh lib/large.sh; sh ~/"my scripts/a+b.sh")`,
	}
	for _, values := range []string{"a a a", "b a a", "b b a", "b b b"} {
		c.Env = []string{"HOME=" + c.Dir, "SMALL=" + values[:1], "LARGE=" + values[2:3]}
		c.Write("my scripts/a+b.sh", "echo "+values[4:])
		mentions(t, strings.Join(cached(c, job...).Warnings, "\n"), "maps are not given SHUFFLED_TASK_INDEX")
		if got := joined(c.Files("out")); got != "data "+values+"\n" {
			t.Errorf("got %q, want the values %q", got, values)
		}
	}
}

func TestTheMapsOfAReusedStepCountAsUsed(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in/a", "x\ny\n")
	job := []string{"sort", "in", "-r", "2"}
	cached(c, job...)
	for _, path := range cacheFiles(c) {
		must(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -8)))
	}
	expectMaps(t, cached(c, job...), 1, 0, "the whole step reused")
	mentions(t, c.Expect(0, "cache", "prune", "cache", "--older-than", "7d").Stdout, "Removed 0 files")
}

func TestTheLayoutStaysUntilTheInputOutgrowsIt(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	line := strings.Repeat("x", 1<<20-1) + "\n"
	first := c.Write("in/00", strings.Repeat(line, 20))
	job := []string{"grep", "y", "in"}
	sorted := []string{"stream", "--mapper", "true", "in"}
	for _, job := range [][]string{job, sorted} {
		expectMaps(t, cached(c, job...), 0, 5, "")
	}
	// A hard link would change the first file, so the others are symbolic links.
	must(t, os.Symlink(first, c.Path("in/01")))
	expectMaps(t, cached(c, job...), 5, 5, "new input: 01")
	if status := cached(c, sorted...); status.Reduces.Total != 1 || status.Counters[spec.CachedMaps] != 5 {
		t.Errorf("the layout has moved: %+v", status.Totals)
	}
	for i := range 12 {
		must(t, os.Symlink(first, c.Path("in", fmt.Sprint(10+i))))
	}
	status := cached(c, sorted...)
	if expectMaps(t, status, 0, 28, "chosen again, as the input has outgrown the 20MiB"); status.Reduces.Total != 4 {
		t.Errorf("280 MiB have %d reducers", status.Reduces.Total)
	}
}

func TestVeryManySmallFilesShareMapsThatANewFileDoesNotShift(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	for i := range 600 {
		c.Write(fmt.Sprint("in/", 1000+i), "word\n")
	}
	if maps := cached(c, "wordcount", "in").Maps.Total; maps > 150 {
		t.Fatalf("600 files take %d maps", maps)
	}
	c.Write("in/1300a", "word\n")
	if launched := cached(c, "wordcount", "in").Counters[spec.TotalLaunchedMaps]; launched > 2 || joined(c.Files("out")) != "word\t601\n" {
		t.Errorf("one more file took %d maps, and gave %q", launched, c.Files("out"))
	}
}

func TestSkippedRecordsAreCountedAgainAndASkippedFileIsTriedAgain(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in/a.csv", "k,v\nx,1\nx,2,3\ny,3\n")
	c.Write("in/b.csv", "k,v\nx,1\nx,2,3\ny,3\n")
	job := []string{"group", "--by", "k", "--agg", "count", "in"}
	expectMaps(t, cached(c, append(job, "--skip-bad-records", "2")...), 0, 2, "")
	result := c.Expect(1, slices.Concat([]string{"run"}, job, []string{"--skip-bad-records", "1", "--cache", "cache"})...)
	mentions(t, result.Stderr, "2 bad records are more than the 1")

	c.Write("in/c.csv.gz", "not gzip")
	job = append(job, "--skip-bad-records", "2", "--skip-bad-files", "1")
	for range 2 {
		expectMaps(t, cached(c, job...), 2, 1, "")
	}
}

func TestEntriesAreAsPrivateAsTheOutputAndHoldNoVariablesValue(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in", "x\n")
	must(t, os.Mkdir(c.Path("private"), 0o700))
	for _, where := range [][]string{{"-o", "out", "-D", "output.umask=077"}, {"-o", "private/out"}, {}} {
		must(t, os.RemoveAll(c.Path("cache")))
		c.Expect(0, append([]string{"run", "stream", "--mapper", "cat", "in", "--env", "TOKEN=hunter2", "--cache", "cache"}, where...)...)
		if len(cacheFiles(c)) < 4 {
			t.Fatalf("the cache holds only %q", cacheFiles(c))
		}
		for _, path := range cacheFiles(c) {
			info, err := os.Stat(path)
			must(t, err)
			if content, _ := os.ReadFile(path); info.Mode().Perm()&0o077 != 0 || strings.Contains(string(content), "hunter2") {
				t.Errorf("with %q, %s has the mode %v and holds %q", where, path, info.Mode(), content)
			}
		}
	}
}

func TestPruningGoesByLastUseAndLeavesOtherFilesAlone(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in", "x\n")
	used, unused := []string{"stream", "--mapper", "cat", "-r", "0", "in", "--name", "used"}, []string{"wordcount", "in"}
	cached(c, used...)
	cached(c, unused...)
	notes := c.Write("cache/maps/notes.txt", "mine")
	for _, path := range cacheFiles(c) {
		must(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -8)))
	}
	expectMaps(t, cached(c, used...), 1, 0, "")
	mentions(t, c.Expect(0, "cache", "list", "cache").Stdout, "used       stream     1     0", "wordcount  wordcount  1     1")
	mentions(t, c.Expect(0, "cache", "prune", "cache", "--older-than", "7d").Stdout, "Removed 4 files", "kept 2 files")
	expectMaps(t, cached(c, used...), 1, 0, "")
	expectMaps(t, cached(c, unused...), 0, 1, "")

	c.Expect(2, "cache", "prune", "cache")
	c.Expect(2, "cache", "list", "nothing")
	c.Expect(0, "cache", "prune", "cache", "--max-size", "0")
	if left := cacheFiles(c); !slices.Equal(left, []string{notes}) {
		t.Errorf("left: %q", left)
	}
}

func TestACacheInTheWrongPlaceIsRefused(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in/a", "x\n")
	job := []string{"run", "wordcount", "in", "-o", "out", "--overwrite"}
	mentions(t, c.Expect(2, append(job, "--cache", "out/cache")...).Stderr, "lies within the output")
	mentions(t, c.Expect(2, append(job, "--cache", "in/cache")...).Stderr, "lies within")
	mentions(t, c.Expect(2, append(job, "--cache", "in/a")...).Stderr, "--cache")
	mentions(t, c.Expect(2, append(job, "--cache", "")...).Stderr, "is a shell variable not set?")
	mentions(t, c.Expect(2, append(job, "--cache", "cache", "--depends-on", "nothing")...).Stderr, "--depends-on")
	absent(t, c.Path("in/cache"))
	absent(t, c.Path("out"))
}

func TestJobsAndPruningShareACacheAtOnce(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in", randomLines(2000))
	job := []string{"run", "sort", "in", "-r", "3", "--split-size", "20KB"}
	want := c.Expect(0, job...).Stdout
	for range 2 {
		var waits []func() clustertest.Result
		for range 3 {
			waits = append(waits, c.Begin(c.Command(append(job, "--cache", "cache")...)))
		}
		c.Until("the cache has entries", func() bool { return len(cacheFiles(c)) > 0 })
		c.Expect(0, "cache", "prune", "cache", "--max-size", "50KB")
		for _, wait := range waits {
			if result := wait(); result.Exit != 0 || result.Stdout != want {
				t.Fatalf("a job gave %d bytes, not %d:\n%s", len(result.Stdout), len(want), result.Stderr)
			}
		}
	}
}

func TestALostNodesMapsComeFromTheCacheWhichOutlivesTheCluster(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	for i := range 6 {
		c.Write(fmt.Sprint("in/", i), randomLines(100+i))
	}
	// No map ends before three have begun, so every node has some output.
	runs := c.Write("runs", "")
	mapper := fmt.Sprintf(`echo >> %s; until [ $(wc -l < %[1]s) -ge 3 ]; do sleep 0.05; done; cat`, runs)
	job := []string{"stream", "--mapper", mapper, "--reducer", gated(c), "in", "-r", "6", "-D", "map.speculative=false"}
	id := c.Detach(append(job, "--cache", "cache", "-o", "lost")...)
	c.Await(id, "the maps are done", func(status spec.Status, _ []spec.Attempt) bool { return status.Maps.Done == 6 })
	leader := c.Leader()
	c.Nodes[slices.IndexFunc(c.Nodes, func(n *clustertest.Node) bool { return n != leader })].Kill()
	c.Write("open", "")
	if status := c.Job("wait", id); status.Counters[spec.CachedMaps] == 0 || c.Files(".")["runs"] != strings.Repeat("\n", 6) {
		t.Errorf("the mapper ran %d times, and %d maps came from the cache", len(c.Files(".")["runs"]), status.Counters[spec.CachedMaps])
	}

	for _, node := range c.Nodes {
		node.Kill()
	}
	expectMaps(t, cached(c, job...), 6, 0, "the whole step reused")
	sameFiles(t, c.Files("out"), c.Files("lost"))
	c.Job(slices.Concat([]string{"run"}, job, []string{"-o", "fresh"})...)
	sameFiles(t, c.Files("lost"), c.Files("fresh"))
}

// usesACache keeps a cache in the store, beside an input that is then replaced.
func (r remote) usesACache() {
	r.t.Helper()
	dir := r.root + "/cached"
	r.Expect(0, "fs", "-mkdir", "-p", dir+"/in")
	put := func(name, content string) {
		r.Expect(0, "fs", "-put", "-f", r.Write("upload", content), dir+"/in/"+name)
	}
	put("a", "x y\n")
	put("b", "x\n")
	job := []string{"submit", "wordcount", dir + "/in", "-o", dir + "/out", "--overwrite", "--cache", dir + "/cache"}
	expectMaps(r.t, r.Job(job...), 0, 2, "")
	expectMaps(r.t, r.Job(job...), 2, 0, "the whole step reused")
	put("b", "z\n")
	expectMaps(r.t, r.Job(job...), 1, 1, "changed input: b")
	mentions(r.t, r.Expect(0, "fs", "-cat", dir+"/out/part-r-00000").Stdout, "x\t1\ny\t1\nz\t1\n")
	mentions(r.t, r.Expect(0, "cache", "prune", dir+"/cache", "--max-size", "0").Stdout, "kept 0 files")
}

func TestACacheInAShare(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	must(t, os.Mkdir(c.Path("share"), 0o755))
	owner := c.Add("--share", c.Path("share"))
	owner.Start()
	c.Add().Start()
	c.Settle()
	remote{c, t, "node://" + owner.Name + c.Path("share")}.usesACache()
}
