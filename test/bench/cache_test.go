package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// BenchmarkCache groups 30 daily files by 5,000 keys, and then 31. It reports each run with --cache against one without.
func BenchmarkCache(b *testing.B) {
	b.Run("56MB-a-day", func(b *testing.B) { groupDays(b, 1_000_000) })
	b.Run("225MB-a-day", func(b *testing.B) { groupDays(b, 4_000_000) })
}

func groupDays(b *testing.B, rowsPerDay int) {
	const days, keys = 30, 5000
	c := clustertest.New(b)
	writeDay := func(day int) string {
		random, text := rand.New(rand.NewPCG(uint64(day), 0)), []byte("time,shop,customer,item,amount\n")
		for range rowsPerDay {
			text = fmt.Appendf(text, "2026-01-%02dT%02d:%02d:00Z,shop-%d,customer-%d,item-%d,%d.%02d\n", day, random.IntN(24), random.IntN(60),
				random.IntN(keys), random.IntN(1e6), random.IntN(1e4), random.IntN(500), random.IntN(100))
		}
		return c.Write(fmt.Sprintf("days/%02d.csv", day), string(text))
	}
	for day := range days {
		writeDay(1 + day)
	}
	// The cache keeps the first run's key ranges, so in CSV the parts' headers would stand between other rows.
	group := []string{"run", "group", "--by", "shop", "--agg", "count,sum:amount", "--output-format", "jsonl", "days"}
	fresh, cached := ours(c, group...), ours(c, append(slices.Clone(group), "--cache", "cache")...)
	var first, unchanged, oneMore []float64
	for range pairs {
		// compare returns the seconds of a run with the cache, and of one without.
		compare := func() (float64, float64) {
			without, want := once(b, fresh, b.TempDir())
			with, got := once(b, cached, b.TempDir())
			if !sameSequence(got, want) {
				b.Fatalf("the outputs differ: %+v with the cache, and %+v without", got, want)
			}
			b.Logf("seconds: %.3g with the cache, %.3g without", with, without)
			return with, without
		}
		with, without := compare()
		first = append(first, with/without)
		with, _ = compare()
		unchanged = append(unchanged, with)
		last := writeDay(days + 1)
		with, without = compare()
		oneMore = append(oneMore, with/without)
		for _, path := range []string{last, c.Path("cache")} {
			if err := os.RemoveAll(path); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(first), "first/fresh")
	b.ReportMetric(median(unchanged), "s-unchanged")
	b.ReportMetric(median(oneMore), "one-more/fresh")
}

// BenchmarkCacheOfASort reports what a first run with --cache costs at its worst, when the cache takes two copies of the whole input.
func BenchmarkCacheOfASort(b *testing.B) {
	c := clustertest.New(b)
	sort := []string{"run", "sort", "--by", "l_shipdate,l_extendedprice:desc", data("lineitem.csv")}
	first := func(out string) *exec.Cmd {
		if err := os.RemoveAll(c.Path("cache")); err != nil {
			b.Fatal(err)
		}
		return ours(c, append(slices.Clone(sort), "--cache", "cache")...)(out)
	}
	race(b, ours(c, sort...), first, sameSequence)
}
