package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// keyedRows is a CSV file of two columns, whose rows are as long as a line.
func keyedRows(header string, key func(number int) int) shape {
	return func(line []byte, number int) []byte {
		if number == 0 {
			return append(line, header...)
		}
		return appendRandom(fmt.Appendf(line, "k%08d,", key(number)), number, lineWidth-10)
	}
}

// writeAs is write for a file of any name.
func (s shape) writeAs(b *testing.B, path string, count int) {
	if err := os.Rename(s.write(b, count), path); err != nil {
		b.Fatal(err)
	}
}

// drawKeys gives that percentage of the rows one key, and spreads the others evenly over all keys.
func drawKeys(keys, hotPercent int) func(number int) int {
	return func(number int) int {
		if random := rand.New(rand.NewPCG(uint64(number), 2)); random.IntN(100) >= hotPercent {
			return 1 + random.IntN(keys)
		}
		return keys / 2
	}
}

// BenchmarkSkew races jobs on 300 MB in which one key has 70% of the rows against the same jobs on even keys, with 8 reducers.
func BenchmarkSkew(b *testing.B) {
	const rows, keys, folders = 3_000_000, 200_000, 64
	c := clustertest.New(b)
	for name, percent := range map[string]int{"hot": 70, "even": 0} {
		key := drawKeys(keys, percent)
		keyedRows("k,v", key).writeAs(b, c.Path(name+".csv"), 1+rows)
		keyedRows("k,v", drawKeys(folders, percent)).writeAs(b, c.Path(name+"-folders.csv"), 1+rows)
		shape(func(line []byte, number int) []byte { return randomLine(line, key(number)) }).writeAs(b, c.Path(name+".txt"), rows)
	}
	keyedRows("k,w", func(number int) int { return number }).writeAs(b, c.Path("keys.csv"), 1+keys)

	for _, w := range []struct{ name, job string }{
		{"sort", "sort @.csv --by k"},
		{"sort-lines", "sort @.txt"},
		{"sort-cached", "sort @.csv --by k --cache cache"},
		{"join", "join @.csv --with keys.csv --on k"},
		{"join-full", "join @.csv --with keys.csv --on k --how full"},
		{"join-right-hot", "join keys.csv --with @.csv --on k"},
		{"partition", "copy @-folders.csv --partition-by k"},
	} {
		b.Run(w.name, func(b *testing.B) {
			seconds, largest := map[string][]float64{}, 0.0
			for range pairs {
				for _, input := range []string{"hot", "even"} {
					job := ours(c, strings.Fields("run "+strings.ReplaceAll(w.job, "@", c.Path(input))+" -r 8")...)
					seconds[input] = append(seconds[input], timed(b, job, c.Path("out")))
					largest = max(largest, largestShare(b, c.Path("out")))
					if err := exec.Command("rm", "-rf", c.Path("out"), c.Path("cache")).Run(); err != nil {
						b.Fatal(err)
					}
				}
			}
			longer := median(seconds["hot"]) / median(seconds["even"])
			b.Logf("seconds: %.3g against %.3g", seconds["hot"], seconds["even"])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(seconds["hot"]), "s")
			b.ReportMetric(median(seconds["even"]), "s-even")
			b.ReportMetric(longer, "x-longer")
			b.ReportMetric(100*largest, "%-largest")
			if largest > 0.25 || longer > 1.3 {
				b.Errorf("a reducer wrote %.0f%%, and the job took %.2f times as long: the limits are 25%% and 1.3", 100*largest, longer)
			}
		})
	}
}

// largestShare returns the largest share of an output's bytes that one reducer wrote. In every folder, its part has the same name.
func largestShare(b *testing.B, out string) float64 {
	top, _ := filepath.Glob(filepath.Join(out, "part-*"))
	below, _ := filepath.Glob(filepath.Join(out, "*", "part-*"))
	var total, largest int64
	sizes := map[string]int64{}
	for _, part := range slices.Concat(top, below) {
		info, err := os.Stat(part)
		if err != nil {
			b.Fatal(err)
		}
		sizes[info.Name()] += info.Size()
		total, largest = total+info.Size(), max(largest, sizes[info.Name()])
	}
	if total == 0 {
		b.Fatalf("%s is empty", out)
	}
	return float64(largest) / float64(total)
}
