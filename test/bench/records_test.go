package bench

import (
	"fmt"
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

var (
	sortCSV = recordWork{"sort-csv", "sort @lineitem.csv" + sortKeys, sortedRows + "read_csv('OUT/part*', types = {'l_linestatus': 'VARCHAR'}))", 128}
	joinCSV = recordWork{"join-csv", "join @lineitem.csv --with @orders.csv --on l_orderkey=o_orderkey",
		"SELECT count(*), sum(hash(*COLUMNS('^(l_|o_[^o]|o_order[^k])'))) FROM read_csv('OUT/part*')", 128}
	partitionCSV = recordWork{"partition-csv", "copy @lineitem.csv --partition-by l_shipdate",
		"SELECT count(*), sum(hash(*COLUMNS('^l_'))) FROM read_csv('OUT/**/*.csv', hive_partitioning = true, types = {'l_linestatus': 'VARCHAR'})", 256}
	dedupJSONL  = recordWork{"dedup-jsonl", "distinct @docs.jsonl --by text", "SELECT count(*), sum(hash(text)) FROM read_ndjson('OUT/part*')", 128}
	sortParquet = recordWork{"sort-parquet", "sort @lineitem.parquet" + sortKeys, sortedRows + "read_parquet('OUT/part*'))", 256}

	recordWorks = []recordWork{
		sortCSV, partitionCSV, joinCSV, dedupJSONL,
		{"shuffle-jsonl", "shuffle @docs.jsonl --seed 1", "SELECT count(*), sum(hash(id::BIGINT, text)) FROM read_ndjson('OUT/part*')", 128},
		{"group-csv", "group @lineitem.csv" + sums, summedRows, 128},
		{"group-gzip", "group @docs.jsonl.gz --by meta.site --agg count --output-format csv",
			"SELECT count(*), sum(hash(k, n)) FROM read_csv('OUT/part*', header = true, names = ['k', 'n'])", 128},
		sortParquet,
		{"group-parquet", "group @lineitem.parquet" + sums, summedRows, 256},
	}
)

// args returns the job's command line, for the inputs in a folder.
func (w recordWork) args(verb, folder string, flags ...string) []string {
	args := []string{verb}
	for _, word := range strings.Fields(w.job) {
		if name, isInput := strings.CutPrefix(word, "@"); isInput {
			word = filepath.Join(folder, name)
		}
		args = append(args, word)
	}
	return append(args, flags...)
}

// tool returns the path of a program that peers/setup installs.
func tool(path string) string { return filepath.Join(data(""), "..", path) }

func (w recordWork) summary(b *testing.B, out string) string {
	output, err := exec.Command(tool("records/bin/duckdb"), "-csv", "-noheader", "-c", strings.ReplaceAll(w.check, "OUT", out)).CombinedOutput()
	if err != nil || strings.HasPrefix(string(output), "0,") {
		b.Fatalf("summing up %s: %v\n%s", out, err, output)
	}
	return string(output)
}

// recordRace says who runs a work, and how.
type recordRace struct {
	peers  []string
	folder string
	// memory is the limit of all contenders, in MiB. 0 leaves them at their defaults.
	memory int
	rounds int
}

var (
	atDefaults = recordRace{peers: []string{"duckdb", "polars", "clickhouse"}, folder: data(""), rounds: pairs}
	// Polars has no setting for its memory, and ClickHouse fails within this one.
	capped = recordRace{peers: []string{"duckdb"}, folder: data(""), memory: 256, rounds: pairs}
)

// run reports the time and the peak memory of each contender, and the floor. The outputs are compared in the first round.
func (r recordRace) run(b *testing.B, w recordWork) {
	args, limit := w.args("run", r.folder), ""
	if r.memory > 0 {
		limit = fmt.Sprint(r.memory, "MiB")
		args = append(args, "--memory", limit)
	}
	names := append([]string{"shuffled"}, r.peers...)
	if w == partitionCSV { // ClickHouse's part of records.py writes flat files that keep the column, which is another result.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "clickhouse" })
	}
	contenders := []contender{ours(clustertest.New(b), args...)}
	for _, name := range names[1:] {
		contenders = append(contenders, func(out string) *exec.Cmd { // A peer's output is synced, as ours is.
			return exec.Command("sh", "-ec", `"$@" "$0"; sync -f "$0"`, out,
				"env", "MEMORY="+limit, tool("records/bin/python"), "peers/records.py", name, w.name, r.folder)
		})
	}

	out := filepath.Join(b.TempDir(), "out")
	held := watchFamily(b, contenders[0](out)) // Watching takes time, so it gets a run of its own.
	if r.memory > 0 && held > int64(r.memory+96)<<20 {
		b.Errorf("%d MiB were held", held>>20)
	}
	names, contenders = append(names, "floor"), append(contenders, copyFloor(b, args, out))
	floor := len(names) - 1

	seconds := make([][]float64, len(names))
	var summaries []string
	for round := range r.rounds {
		for i, c := range contenders {
			if err := os.RemoveAll(out); err != nil {
				b.Fatal(err)
			}
			took, peak := measured(b, c, out, args)
			if seconds[i] = append(seconds[i], took); round == 0 && i != floor {
				summaries = append(summaries, w.summary(b, out))
			}
			if i != 0 && i != floor {
				b.ReportMetric(peak, "MiB-"+names[i])
			}
		}
		if len(slices.Compact(slices.Clone(summaries))) != 1 {
			b.Fatalf("the outputs of %s differ: %q", names[:floor], summaries)
		}
	}
	b.Logf("seconds of %s: %.3g", names, seconds)
	b.ReportMetric(0, "ns/op")
	var medians []float64
	for i, name := range names {
		medians = append(medians, median(seconds[i]))
		b.ReportMetric(medians[i], "s-"+name)
	}
	b.ReportMetric(slices.Min(medians[1:floor])/medians[0], "x-fastest")
}

// copyFloor reads the files among a job's arguments, and writes and syncs as many bytes as the job has left in out.
func copyFloor(b *testing.B, args []string, out string) contender {
	size, err := exec.Command("du", "-sb", out).Output()
	if err != nil {
		b.Fatal(err)
	}
	return shell(`size=$1; shift; cat "$@" >/dev/null; dd if=/dev/zero of="$0/part-0" bs=1M count="$size" iflag=count_bytes conv=fsync`,
		append(strings.Fields(string(size))[:1], slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !filepath.IsAbs(arg) })...)...)
}

func (r recordRace) runAll(b *testing.B, works ...recordWork) {
	for _, w := range works {
		b.Run(w.name, func(b *testing.B) { r.run(b, w) })
	}
}

func BenchmarkRecords(b *testing.B) { atDefaults.runAll(b, recordWorks...) }

func BenchmarkRecordsCapped(b *testing.B) {
	capped.runAll(b, sortCSV, partitionCSV, joinCSV, dedupJSONL, sortParquet)
}

// BenchmarkRecordsShapes sorts and groups the inputs of peers/shapes.sql, to show that nothing is tuned to TPC-H.
func BenchmarkRecordsShapes(b *testing.B) {
	for _, input := range []struct{ file, reader string }{{"wide.csv", "read_csv"}, {"texts.csv", "read_csv"}, {"members.jsonl", "read_ndjson"}} {
		atDefaults.runAll(b,
			recordWork{name: "sort-" + input.file, job: "sort @" + input.file + " --by v,id",
				// The cells are taken by name, since Polars changes the order of JSON's members.
				check: "SELECT count(*), sum(hash(n, name, value)) FROM (UNPIVOT (SELECT row_number() OVER () n, COLUMNS(*)::VARCHAR FROM " +
					input.reader + "('OUT/part*')) ON COLUMNS(* EXCLUDE n))"},
			recordWork{name: "group-" + input.file, job: "group @" + input.file + " --by k --agg sum:v --output-format csv",
				check: "SELECT count(*), sum(hash(k, s)) FROM read_csv('OUT/part*', header = true, names = ['k', 's'])"})
	}
}

// BenchmarkRecordsTenfold races DuckDB on ten times the data, in 1 GiB each. It takes long, so there is one round.
// It needs 45 GB of disk.
func BenchmarkRecordsTenfold(b *testing.B) {
	tenfold := func(script string, works ...recordWork) {
		race := recordRace{peers: capped.peers, folder: b.TempDir(), memory: 1024, rounds: 1}
		defer os.RemoveAll(race.folder)
		if output, err := exec.Command("sh", "-ec", script, race.folder, tool("records/bin/tpchgen-cli"), data("docs.jsonl")).CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
		race.runAll(b, works...)
	}
	tenfold(`"$1" csv -s 10 --tables=lineitem,orders --output-dir="$0"`, sortCSV, joinCSV)
	tenfold(`for n in 0 1 2 3 4 5 6 7 8 9; do LC_ALL=C sed "s/\"text\": *\"/&$n/" "$2"; done >"$0/docs.jsonl"`, dedupJSONL)
}

// BenchmarkRecordsSubmit races three nodes, with one slot each, against run.
func BenchmarkRecordsSubmit(b *testing.B) {
	for _, w := range recordWorks {
		b.Run(w.name, func(b *testing.B) {
			c := clustertest.Start(b, 3, "--memory", "2GiB")
			outs := map[string]string{"submit": c.Path("submit"), "run": c.Path("run")}
			seconds := map[string][]float64{}
			for range pairs {
				for _, verb := range []string{"submit", "run"} {
					if err := os.RemoveAll(outs[verb]); err != nil {
						b.Fatal(err)
					}
					seconds[verb] = append(seconds[verb], timed(b, ours(c, w.args(verb, data(""))...), outs[verb]))
				}
			}
			if output, err := exec.Command("diff", "-rq", "-x", "_*", outs["submit"], outs["run"]).CombinedOutput(); err != nil {
				b.Fatalf("the outputs differ: %v\n%s", err, output)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(seconds["submit"]), "s")
			b.ReportMetric(median(seconds["run"]), "s-run")
			b.ReportMetric(median(seconds["submit"])/median(seconds["run"]), "x-longer")
		})
	}
}

// BenchmarkRecordsMemory fails if a job on records breaks the promise: at most --memory, and 96 MiB.
func BenchmarkRecordsMemory(b *testing.B) {
	near := recordWork{name: "near-jsonl", job: "distinct @docs.jsonl --by text --near 0.8", memory: 256}
	for _, w := range append(slices.Clone(recordWorks), near) {
		b.Run(w.name, func(b *testing.B) {
			if held := peakWithin(b, w.memory, w.args("run", data(""))...); held > int64(w.memory+96)<<20 {
				b.Errorf("%d MiB were held", held>>20)
			}
		})
	}
}
