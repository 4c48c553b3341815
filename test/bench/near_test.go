package bench

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// BenchmarkNear races datatrove at removing near-duplicates, on one core each. They follow different rules, so their
// counts of kept rows are reported side by side. datatrove takes a minute, and runs once.
func BenchmarkNear(b *testing.B) {
	input, dir := data("docs-small.jsonl"), b.TempDir()
	var seconds []float64
	var kept digest
	for range pairs {
		var took float64
		took, kept = once(b, ours(clustertest.New(b), "run", "distinct", input, "--by", "text", "--near", "0.8").under("taskset", "-c", "0"), dir)
		seconds = append(seconds, took)
	}
	datatrove := contender(func(out string) *exec.Cmd {
		return exec.Command("sh", "-ec", `"$@" "$0"; cat "$0"/kept/* >"$0/part-0"`, out, tool("near/bin/python"), "peers/near_peer.py", input)
	})
	theirs, theirKept := once(b, datatrove.under("taskset", "-c", "0"), dir)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(seconds), "s")
	b.ReportMetric(theirs, "s-datatrove")
	b.ReportMetric(theirs/median(seconds), "x-datatrove")
	b.ReportMetric(float64(kept.lines), "kept")
	b.ReportMetric(float64(theirKept.lines), "kept-datatrove")
}

// BenchmarkNearTenfold compares distinct --near on all the documents with its time on their first tenth.
func BenchmarkNearTenfold(b *testing.B) {
	tenth := filepath.Join(b.TempDir(), "tenth.jsonl")
	if output, err := exec.Command("sh", "-c", `head -c 100000000 "$0" | sed '$d' >"$1"`, data("docs.jsonl"), tenth).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	near := func(input string) contender {
		return ours(clustertest.New(b), "run", "distinct", input, "--by", "text", "--near", "0.8", "--memory", "256MiB")
	}
	race(b, near(tenth), near(data("docs.jsonl")), func(tenth, all digest) bool { return tenth.lines > 0 && tenth.lines < all.lines })
}
