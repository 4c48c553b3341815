package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/test/clustertest"
)

// shell is a contender whose script has the folder to fill as $0, and then the arguments.
func shell(script string, args ...string) contender {
	return func(out string) *exec.Cmd {
		return exec.Command("sh", append([]string{"-ec", `mkdir "$0"; ` + script, out}, args...)...)
	}
}

// BenchmarkTenGB sorts ten times lines.txt's size. It needs 30 GB of disk.
func BenchmarkTenGB(b *testing.B) {
	input := shape(randomLine).write(b, 10*lineCount)
	b.Run("time", func(b *testing.B) {
		c := clustertest.New(b)
		// As the sort does, the copy writes all twice, and syncs only the second.
		twice := shell(`cat <"$1" >"$0/run"; cat <"$0/run" >"$0/part-0"; rm "$0/run"; sync "$0/part-0"`, input)
		raceAll(b, ours(c, "run", "sort", "-i", input, "--memory", "1GiB"),
			rival{"1GB", lines.by(c, "run", "--memory", "1GiB"), func(a, b digest) bool { return bothSorted(a, b) && a.lines == 10*b.lines }},
			rival{"copy", twice, sameSet})
	})
	b.Run("memory", func(b *testing.B) { peak(b, "run", "sort", "-i", input) })
}

// BenchmarkSmallFiles races the word count of 100,000 files of 1 KB against cat's reading of them.
func BenchmarkSmallFiles(b *testing.B) {
	const files, size = 100_000, 1000
	text, err := os.ReadFile(prose.input)
	if err != nil {
		b.Fatal(err)
	}
	c := clustertest.New(b)
	for i := range files {
		c.Write(fmt.Sprintf("small/%06d.txt", i), string(text[i*size:][:size-1])+"\n")
	}
	cat := shell(`find "$1" -type f -exec cat {} + >/dev/null`, c.Path("small"))
	race(b, ours(c, "run", "wordcount", "-i", "small"), cat, func(a, _ digest) bool { return a.lines > 0 })
}

// BenchmarkManyTasks runs 2,000 maps on three nodes that have 256 MiB and 1,024 open files each.
// It reports the job's time, the tasks that end in a second, and the most memory that one node held with its worker.
func BenchmarkManyTasks(b *testing.B) {
	const maps = 2000
	for _, load := range []struct {
		name            string
		reducers, lines int // the lines of one map
		line            shape
	}{
		{"empty", 1, 1, func(line []byte, _ int) []byte { return append(line, strings.Repeat(" ", lineWidth)...) }},
		{"500-reducers", 500, 2000, randomLine},
	} {
		b.Run(load.name, func(b *testing.B) {
			c := clustertest.New(b)
			for range 3 {
				node := c.Add()
				node.Wrap = []string{"prlimit", "--nofile=1024"}
				node.Start()
			}
			c.Settle()
			input := load.line.write(b, maps*load.lines)
			submit := c.Command("submit", "wordcount", "-i", input, "-o", "out",
				"--split-size", fmt.Sprint(load.lines*(lineWidth+1)), "-r", fmt.Sprint(load.reducers))
			began := time.Now()
			families := make([][]int, len(c.Nodes))
			watch(b, submit, func() (most int64) {
				for i, node := range c.Nodes {
					// A node keeps its one worker for the whole job. Looking for it each time would take a tenth of the cores.
					if len(families[i]) < 2 || clustertest.Resident(families[i][1]) == 0 {
						families[i] = clustertest.Family(node.PID())
					}
					most = max(most, clustertest.Resident(families[i]...))
				}
				return most
			})
			b.ReportMetric(time.Since(began).Seconds(), "s")
			b.ReportMetric(float64(maps+load.reducers)/time.Since(began).Seconds(), "tasks/s")
			if got := digestOf(b, c.Path("out")).lines; load.lines > 1 && got != uint64(maps*load.lines) {
				b.Fatalf("%d distinct words, want %d", got, maps*load.lines)
			}
		})
	}
}
