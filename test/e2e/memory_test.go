package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestAWindowGetsTheMemoryOfSeveralSlotsOrIsRefused(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	line := strings.Repeat("a", 1<<16-1)
	frame := func(window, lines int) string {
		w, err := zstd.NewWriter(nil, zstd.WithWindowSize(window), zstd.WithSingleSegment(false), zstd.WithEncoderConcurrency(1))
		if err != nil {
			t.Fatal(err)
		}
		return string(w.EncodeAll([]byte(strings.Repeat(line+"\n", lines)), nil))
	}
	// The planner sees only the first frame's window.
	c.Write("in.zst", frame(1<<20, 40)+frame(64<<20, 560))

	status := c.Job("run", "wordcount", "in.zst", "-o", "out", "-r", "1", "--memory", "80MiB", "--slots", "2")
	if got := joined(c.Files("out")); got != line+"\t600\n" || status.Counters[spec.NumFailedMaps] != 0 {
		t.Errorf("the output ends in %q, after %d failed maps", got[max(0, len(got)-9):], status.Counters[spec.NumFailedMaps])
	}
	refused := c.Expect(2, "run", "wordcount", "in.zst", "-o", "none", "--memory", "40MiB", "--skip-bad-files", "1")
	mentions(t, refused.Stderr, "in.zst", "raise --memory to")
}

func TestARowThatEscapingMakesLongIsWrittenWhole(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	// The first value is long only once it is escaped.
	sizes := []int{200_000, 1<<20 + 1, 1}
	table, want := "k,v\n", ""
	for i, size := range sizes {
		table += fmt.Sprintf("%c,%s\n", 'a'+i, strings.Repeat("\x01", size))
		want += fmt.Sprintf(`{"k":"%c","v":"%s"}`+"\n", 'a'+i, strings.Repeat(`\u0001`, size))
	}
	c.Write("in.csv", table)
	c.Write("keys.csv", "k\na\nb\nc\n")
	for i, job := range []string{
		"copy", "copy --part-rows 2", "copy --part-size 7MB", "sort --by k", "distinct", "join --with keys.csv --on k", "group --by k --agg v=first:v",
		"stream --mapper-input jsonl --mapper cat -r 0",
	} {
		out := fmt.Sprint("out", i)
		c.Job(append([]string{"run"}, strings.Fields(job+" -i in.csv --output-format jsonl -o "+out)...)...)
		if files := c.Files(out); joined(files) != want || strings.Contains(job, "--part") && len(files) != 3 {
			t.Errorf("%s wrote %d bytes in %d files, want %d bytes", job, len(joined(files)), len(files), len(want))
		}
	}
}

func TestASortWithLittleMemorySpillsEachMapOnceAndChangesNoByte(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	var lines strings.Builder
	for i := range 1_200_000 { // In the sort buffer, a line takes three times its size.
		fmt.Fprintf(&lines, "%019d\n", i*7919%1_200_000)
	}
	c.Write("lines", lines.String())
	roomy := c.Job("run", "sort", "lines", "-o", "roomy", "-r", "2")
	tight := c.Job("run", "sort", "lines", "-o", "tight", "-r", "2", "--memory", "40MiB")
	sameFiles(t, c.Files("tight"), c.Files("roomy"))
	if spills := tight.Counters[spec.MapSpills]; tight.Maps.Total <= roomy.Maps.Total || spills != int64(tight.Maps.Total) {
		t.Errorf("%d maps spilled %d times, and with more memory there are %d", tight.Maps.Total, spills, roomy.Maps.Total)
	}
}

func TestAPlanOfMoreMapsThanFitInMemoryIsRefused(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("lines", strings.Repeat("a\n", 100_000))
	for _, job := range []string{"sort", "distinct"} {
		refused := c.Expect(2, "run", job, "lines", "-o", "out", "--split-size", "1B", "--memory", "64MiB")
		mentions(t, refused.Stderr, "200000 maps", "split size", "raise --memory to 134MiB")
	}
}
