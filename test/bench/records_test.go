package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// recordWork is a job on records, under the name that peers/records.py knows it by.
type recordWork struct {
	name string
	// job is what follows `shuffled run`. Its words that start with @ are inputs that peers/setup builds.
	job string
	// check is a query for DuckDB that sums up the folder OUT. The tools spell one value in different ways, so their
	// outputs are compared as typed rows.
	check string
	// memory is the --memory, in MiB, within which the job must keep the promise.
	memory int
}

const (
	sortKeys   = " --by l_shipdate,l_extendedprice:desc"
	sums       = " --by l_partkey --agg count,sum:l_quantity,mean:l_extendedprice --output-format csv"
	sortedRows = "SELECT count(*), sum(hash(*COLUMNS('^l_'))), sum(hash(n, l_shipdate, l_extendedprice)) FROM (SELECT row_number() OVER () n, * FROM "
	summedRows = "SELECT count(*), sum(k * n), sum(k * s)::HUGEINT, round(sum(k * m) / 1e6) FROM read_csv('OUT/part*', header = true, names = ['k', 'n', 's', 'm'])"
)

var recordWorks = []recordWork{
	{"sort-csv", "sort @lineitem.csv" + sortKeys, sortedRows + "read_csv('OUT/part*', types = {'l_linestatus': 'VARCHAR'}))", 128},
	{"join-csv", "join @lineitem.csv --with @orders.csv --on l_orderkey=o_orderkey",
		"SELECT count(*), sum(hash(*COLUMNS('^(l_|o_[^o]|o_order[^k])'))) FROM read_csv('OUT/part*')", 128},
	{"dedup-jsonl", "distinct @docs.jsonl --by text", "SELECT count(*), sum(hash(text)) FROM read_ndjson('OUT/part*')", 128},
	{"group-csv", "group @lineitem.csv" + sums, summedRows, 128},
	{"group-gzip", "group @docs.jsonl.gz --by meta.site --agg count --output-format csv",
		"SELECT count(*), sum(hash(k, n)) FROM read_csv('OUT/part*', header = true, names = ['k', 'n'])", 128},
	{"sort-parquet", "sort @lineitem.parquet" + sortKeys, sortedRows + "read_parquet('OUT/part*'))", 256},
	{"group-parquet", "group @lineitem.parquet" + sums, summedRows, 256},
	{"partition-csv", "copy @lineitem.csv --partition-by l_shipdate",
		"SELECT count(*), sum(hash(*COLUMNS('^l_'))) FROM read_csv('OUT/**/*.csv', hive_partitioning = true, types = {'l_linestatus': 'VARCHAR'})", 256},
	{"shuffle-jsonl", "shuffle @docs.jsonl --seed 1", "SELECT count(*), sum(hash(id::BIGINT, text)) FROM read_ndjson('OUT/part*')", 128},
}

func (w recordWork) args() []string {
	args := []string{"run"}
	for _, word := range strings.Fields(w.job) {
		if name, isInput := strings.CutPrefix(word, "@"); isInput {
			word = data(name)
		}
		args = append(args, word)
	}
	return args
}

// tool returns the path of a program that peers/setup installs.
func tool(path string) string { return filepath.Join(data(""), "..", path) }

// by returns a peer. Its output is synced, as ours is.
func (w recordWork) by(peer string) contender {
	return func(out string) *exec.Cmd {
		return exec.Command("sh", "-ec", `"$@" "$0"; sync -f "$0"`, out, tool("records/bin/python"), "peers/records.py", peer, w.name, data(""))
	}
}

func (w recordWork) summary(b *testing.B, out string) string {
	output, err := exec.Command(tool("records/bin/duckdb"), "-csv", "-noheader", "-c", strings.ReplaceAll(w.check, "OUT", out)).CombinedOutput()
	if err != nil || strings.HasPrefix(string(output), "0,") {
		b.Fatalf("summing up %s: %v\n%s", out, err, output)
	}
	return string(output)
}

// BenchmarkRecords races the peers on records. The outputs are compared in the first round.
func BenchmarkRecords(b *testing.B) {
	for _, w := range recordWorks {
		b.Run(w.name, func(b *testing.B) {
			names := []string{"shuffled", "duckdb", "polars", "clickhouse"}
			if w.name == "partition-csv" {
				names = names[:3] // ClickHouse's part of records.py writes flat files that keep the column, which is another result.
			}
			contenders := []contender{ours(clustertest.New(b), w.args()...)}
			for _, peer := range names[1:] {
				contenders = append(contenders, w.by(peer))
			}
			seconds, out := make([][]float64, len(names)), filepath.Join(b.TempDir(), "out")
			var summaries []string
			for round := range pairs {
				for i, c := range contenders {
					warm(b, w.args())
					if seconds[i] = append(seconds[i], timed(b, c, out)); round == 0 {
						summaries = append(summaries, w.summary(b, out))
					}
					if err := os.RemoveAll(out); err != nil {
						b.Fatal(err)
					}
				}
				if len(slices.Compact(slices.Clone(summaries))) != 1 {
					b.Fatalf("the outputs of %s differ: %q", names, summaries)
				}
			}
			b.Logf("seconds of %s: %.3g", names, seconds)
			b.ReportMetric(0, "ns/op")
			var medians []float64
			for i, name := range names {
				medians = append(medians, median(seconds[i]))
				b.ReportMetric(medians[i], "s-"+name)
			}
			b.ReportMetric(slices.Min(medians[1:])/medians[0], "x-fastest")
		})
	}
}

// BenchmarkRecordsMemory fails if a job on records breaks the promise: at most --memory, and 96 MiB.
func BenchmarkRecordsMemory(b *testing.B) {
	near := recordWork{name: "near-jsonl", job: "distinct @docs.jsonl --by text --near 0.8", memory: 256}
	for _, w := range append(slices.Clone(recordWorks), near) {
		b.Run(w.name, func(b *testing.B) {
			if held := peakWithin(b, w.memory, w.args()...); held > int64(w.memory+96)<<20 {
				b.Errorf("%d MiB were held", held>>20)
			}
		})
	}
}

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
