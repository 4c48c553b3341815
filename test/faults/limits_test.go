package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// The limits on queued and on finished jobs take thousands of jobs to reach, so the long tests check them.
func TestOnePastEachLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	c.Write("in", "a\n")
	zeros := func(size int64) string {
		path := c.Write(fmt.Sprint("zeros", size), "")
		must(t, os.Truncate(path, size))
		return path
	}
	mapper := func(format string, n int) []string {
		return []string{"stream", "-i", "in", "--mapper", fmt.Sprintf(format, n)}
	}
	described := []string{"sort", "-i", "in"}
	for i := range 16 {
		described = append(described, "--env", fmt.Sprintf("V%d=%s", i, strings.Repeat("<", spec.MaxDescriptionBytes/16/len(`\u003c`))))
	}

	for _, past := range []struct {
		job  []string
		exit int
		says string
	}{
		{[]string{"sort", "-i", zeros(spec.MaxRecordBytes + 1)}, 1, "limit of 64MiB"},
		{mapper("head -c %d /dev/zero", spec.MaxRecordBytes+1), 1, "limit of 64MiB"},
		{[]string{"sort", "-i", zeros(spec.MaxMaps + 1), "--split-size", "1"}, 2, "limit of 1000000 maps: raise --split-size"},
		{[]string{"sort", "-i", "in", "-r", fmt.Sprint(spec.MaxReducers + 1)}, 2, "limit is 100000 reducers"},
		{[]string{"sort", "-i", zeros(19019), "--split-size", "1", "-r", "52579"}, 2, "limit of 1000000000"}, // 19019 × 52579 = 10⁹ + 1
		{described, 2, "limit of 1.0MiB"},
		{[]string{"sort", "-i", "in", "--file", zeros(spec.MaxShippedBytes + 1)}, 2, "limit of 8.0GiB"},
		{mapper("seq -f reporter:counter:group,c%%g,1 %d >&2", spec.MaxUserCounters+1), 1, "limit of 1000 user counters"},
	} {
		result := c.Run(append(append([]string{"submit"}, past.job...), "-o", "out")...)
		if result.Exit != past.exit || !strings.Contains(result.Stderr, past.says) {
			t.Errorf("%.100s: want status %d and %q, but got %d and:\n%.1000s", strings.Join(past.job, " "), past.exit, past.says, result.Exit, result.Stderr)
		}
		if _, err := os.Stat(c.Path("out")); err == nil {
			t.Fatal("a refused job left its output")
		}
	}

	chatty := mapper("(echo first; yes $(seq -s, 99) | head -c %d; echo last) >&2", spec.MaxLogBytes-len("first\nlast\n")+1)
	log := c.Expect(0, "logs", c.Job(append(append([]string{"submit"}, chatty...), "-o", "out")...).ID).Stdout
	for _, kept := range []string{"first\n", "the limit is 16MiB", "last\n"} {
		if !strings.Contains(log, kept) {
			t.Errorf("a log of %d bytes lacks %q", len(log), kept)
		}
	}
}
