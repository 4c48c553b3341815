package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// BenchmarkScratch reports how many bytes a sort writes to scratch for each byte that it reads. For 20 GB it names lines.txt
// twenty times, and needs 45 GB of disk.
func BenchmarkScratch(b *testing.B) {
	for _, row := range []struct {
		gb     int
		memory string
		writes float64
	}{{1, "512MiB", 1}, {1, "128MiB", 2}, {20, "512MiB", 1}, {20, "128MiB", 2}} {
		b.Run(fmt.Sprint(row.gb, "GB-in-", row.memory), func(b *testing.B) {
			c := clustertest.New(b)
			args := []string{"run", "sort", "-o", "out", "--json", "--slots", "2", "--memory", row.memory}
			printed, err := c.Command(append(args, slices.Repeat([]string{lines.input}, row.gb)...)...).Output()
			var status spec.Status
			if err := cmp.Or(err, json.Unmarshal(printed, &status), os.RemoveAll(c.Path("out"))); err != nil {
				b.Fatal(err)
			}
			counters := status.Counters
			perByte := float64(counters[spec.ScratchBytes]) / float64(counters[spec.BytesRead])
			b.ReportMetric(perByte, "scratch-B/B")
			b.ReportMetric(float64(status.Maps.Total), "maps")
			if want := int64(row.gb * lineCount); counters[spec.ReduceOutputRecords] != want {
				b.Errorf("%d lines were written, want %d", counters[spec.ReduceOutputRecords], want)
			}
			const framing = 1.04 // a record's lengths, and in a reducer's files its map's number
			if perByte > row.writes*framing {
				b.Errorf("each byte was written %.2f times, want %.0f at most", perByte, row.writes)
			}
		})
	}
}
