package hadoop

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	hadoopJars = flag.String("hadoop-jars", "", "the folder of Hadoop's jars")
	jobCount   = flag.Int("jobs", 300, "random jobs to compare with Hadoop")
	firstSeed  = flag.Int("seed", 1, "the first job's seed")
)

// TestAgreesWithHadoop prints each disagreement as a line for testdata/regressions.jsonl.
func TestAgreesWithHadoop(t *testing.T) {
	if *hadoopJars == "" {
		t.Skip("needs Java and Hadoop: run scripts/hadoop-differential.sh")
	}
	var jobs []recording
	for seed := range *jobCount {
		jobs = append(jobs, randomJob(uint64(*firstSeed+seed)))
	}
	record(t, jobs)
	succeeded := 0
	for _, r := range jobs {
		if r.OK {
			succeeded++
		}
		t.Run(r.Name, func(t *testing.T) {
			enter(t, r.Files)
			if err := r.difference(streaming(t, r.Args...)); err != nil {
				t.Errorf("%q\n%v\n%s", r.Args, err, must(json.Marshal(r)))
			}
		})
	}
	if t.Logf("Hadoop ran %d of %d jobs to success", succeeded, len(jobs)); succeeded < len(jobs)*9/10 {
		t.Error("that is too few to show much")
	}
}

// comparedCounters do not depend on buffers or on the machine.
var comparedCounters = []string{
	"Map input records", "Map output records", "Reduce input groups", "Reduce input records", "Reduce output records",
}

// record runs the jobs on Hadoop, and fills in their outcomes.
func record(t *testing.T, jobs []recording) {
	root := t.TempDir()
	java := exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", filepath.Join(*hadoopJars, "*"),
		must(filepath.Abs("testdata/peer/RunJobs.java")))
	java.Dir = root
	for _, r := range jobs {
		dir := filepath.Join(root, r.Name)
		writeFiles(t, dir, r.Files)
		writeFiles(t, dir, map[string]latin1{"args": latin1(strings.Join(r.Args, "\x00") + "\x00")})
		java.Args = append(java.Args, dir)
	}
	if printed, err := java.CombinedOutput(); err != nil {
		t.Fatalf("Hadoop: %v\n%s", err, printed[max(0, len(printed)-4000):])
	}
	for i, r := range jobs {
		dir := filepath.Join(root, r.Name)
		result := string(must(os.ReadFile(filepath.Join(dir, "result"))))
		got := observe(dir, strings.HasPrefix(result, "0\n"), result)
		maps.DeleteFunc(got.Counters, func(name string, _ int64) bool { return !slices.Contains(comparedCounters, name) })
		if !got.OK {
			clear(got.Parts) // Hadoop leaves those of the tasks that succeeded
		}
		jobs[i].outcome = got
	}
}
