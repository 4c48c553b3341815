package e2e

import (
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
