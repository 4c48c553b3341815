package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func fileText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAHotKeyIsNamedAndAnEvenInputGetsNoAdvice(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	var even, hot strings.Builder
	for i := range 50_000 {
		key := fmt.Sprint("user", i*7919%1000)
		fmt.Fprintf(&even, "%s\t%d\n", key, i)
		if i%5 < 2 {
			key = "<b>\x1b[2J"
		}
		fmt.Fprintf(&hot, "%s\t%d\n", key, i)
	}
	run := func(name, input string) (summary, report string) {
		summary = c.Expect(0, "run", "stream", "--mapper", "cat", "--reducer", "cat", "-r", "3", "--split-size", "256KiB", "--memory", "512MiB", "--slots", "2",
			"-i", c.Write(name+".tsv", input), "-o", name, "--report", name+".html").Stderr
		return summary, fileText(t, c.Path(name+".html"))
	}

	summary, report := run("hot", hot.String())
	if !regexp.MustCompile(`The key "<b>\\x1b\[2J" holds about (3[5-9]|4[0-5])%`).MatchString(summary) {
		t.Errorf("the summary does not name the key and its share:\n%s", summary)
	}
	mentions(t, report, `id="advice"`, `&lt;b&gt;\x1b[2J`)

	if summary, report = run("even", even.String()); strings.Contains(summary, "advice") || strings.Contains(report, `id="advice"`) {
		t.Errorf("an even input got advice:\n%s", summary)
	}
	mentions(t, report, "Timeline", "3 partitions")
}

func TestAReportThatCannotBeWrittenIsRefusedBeforeTheJob(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	job := []string{"wordcount", "-i", c.Write("in", "a\n"), "-o", "out", "--report"}
	for why, args := range map[string][]string{
		"there is no folder nowhere":    slices.Concat([]string{"run"}, job, []string{"nowhere/page.html"}),
		"in exists and is not a report": slices.Concat([]string{"run"}, job, []string{"in"}),
		"name a file":                   slices.Concat([]string{"run"}, job, []string{"."}),
		"shuffled wait ID --report":     slices.Concat([]string{"submit"}, job, []string{"page.html", "--detach"}),
	} {
		mentions(t, c.Expect(2, args...).Stderr, why)
	}
	absent(t, c.Path("out"))
}

// plainGet returns a status of 0 if nothing answers.
func plainGet(addr, path string) (status int, body string) {
	response, err := http.Get("http://" + addr + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func scrape(t *testing.T, addr string) map[string]float64 {
	t.Helper()
	_, text := plainGet(addr, "/metrics")
	series := map[string]float64{}
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name != "#" {
			var err error
			if series[name], err = strconv.ParseFloat(value, 64); err != nil || !strings.HasPrefix(name, "shuffled_") {
				t.Fatalf("a metric reads %q", line)
			}
		}
	}
	return series
}

func TestWhatAnOperatorSees(t *testing.T) {
	t.Parallel()
	addr := clustertest.FreeAddr()
	c := clustertest.Start(t, 1, "--metrics", addr)
	before := scrape(t, addr)
	manual := fileText(t, clustertest.Root()+"/docs/reference.md")
	for name := range before {
		family := regexp.MustCompile(`^shuffled_process_|^\w+_seconds|^\w+`).FindString(name)
		mentions(t, manual, "`"+family)
	}

	status := c.Job("submit", "sort", "-i", c.Write("in", randomLines(3000)), "-o", "out", "-r", "2", "--split-size", "100000")
	c.Expect(1, "submit", "stream", "--mapper", "false", "-i", "in", "-o", "none", "-r", "0", "-D", "map.attempts=2")
	after := scrape(t, addr)
	for name, want := range map[string]int64{
		`jobs{state="succeeded"}`: 1, `jobs{state="failed"}`: 1, `jobs{state="running"}`: 0,
		`attempts_total{kind="map",state="succeeded"}`: 3, `attempts_total{kind="map",state="failed"}`: 2,
		`fetched_bytes_total{source="local"}`: status.Counters["REDUCE_SHUFFLE_BYTES"], `fetched_bytes_total{source="remote"}`: 0,
		`spills_total`: status.Counters["MAP_SPILLS"], `fetch_seconds_count`: 2, `written_bytes_total`: 300_000,
		`slots`: 1, `memory_bytes`: 256 << 20, `members{state="alive"}`: 1, `voters`: 1, `leader`: 1, `ready`: 1,
	} {
		if got, exists := after["shuffled_"+name]; !exists || got != float64(want) {
			t.Errorf("shuffled_%s is %v (exists: %t), want %d", name, got, exists, want)
		}
	}
	if len(after) != len(before) || after["shuffled_scratch_free_bytes"] <= 0 || after["shuffled_last_job_failure_timestamp_seconds"] <= 0 {
		t.Errorf("%d series became these %d: %v", len(before), len(after), after)
	}
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/debug/pprof/heap": 404, "/v1/jobs": 404} {
		if got, _ := plainGet(addr, path); got != want {
			t.Errorf("%s gives %d, want %d", path, got, want)
		}
	}

	for range 2 { // The second report replaces the first.
		c.Expect(0, "status", status.ID, "--report", "page.html")
	}
	mentions(t, fileText(t, c.Path("page.html")), status.ID, "2 partitions")
	// That is longer than a client otherwise waits for a sign of life.
	if _, err := gzip.NewReader(strings.NewReader(c.Expect(0, "profile", "n1", "--for", "6s").Stdout)); err != nil {
		t.Errorf("the profile is not in pprof's format: %v", err)
	}
	mentions(t, c.Expect(2, "start-node", "--bind", clustertest.FreeAddr(), "--data-dir", "second", "--metrics", addr).Stderr, "--metrics", "in use")
	absent(t, c.Path("second"))
}

func TestANodeThatHasNotJoinedIsAliveAndNotReady(t *testing.T) {
	t.Parallel()
	addr, c := clustertest.FreeAddr(), clustertest.New(t)
	founder, joiner := c.Add(), c.Add("--metrics", addr)
	gives := func(path string, want int) func() bool {
		return func() bool { got, _ := plainGet(addr, path); return got == want }
	}
	joiner.Start()
	c.Until("the node is alive", gives("/healthz", http.StatusOK))
	if code, why := plainGet(addr, "/readyz"); code != http.StatusServiceUnavailable || !strings.Contains(why, "no leader") {
		t.Errorf("/readyz gives %d %s", code, why)
	}
	founder.Start()
	c.Until("the node is ready", gives("/readyz", http.StatusOK))
}
