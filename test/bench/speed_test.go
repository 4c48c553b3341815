package bench

import (
	"testing"

	"github.com/shuffled/shuffled/internal/clustertest"
)

type work struct {
	name, job, input string
	same             func(a, b digest) bool
}

var (
	prose = work{"prose", "wordcount", data("prose.txt"), sameSet}
	code  = work{"code", "wordcount", data("code.txt"), sameSet}
	lines = work{"lines", "sort", data("lines.txt"), sameSequence}
	tiny  = work{"tiny", "wordcount", data("tiny.txt"), sameSet}
)

func (w work) by(c *clustertest.Cluster, verb string, flags ...string) contender {
	return ours(c, append([]string{verb, w.job, "-i", w.input}, flags...)...)
}

func (w work) against(b *testing.B, other string, flags []string, env ...string) {
	b.Run(w.name, func(b *testing.B) {
		race(b, w.by(clustertest.New(b), "run", flags...), peer(other, w.job, w.input, env...), w.same)
	})
}

func BenchmarkDuckDB(b *testing.B) {
	for _, w := range []work{prose, code, lines, tiny} {
		w.against(b, "duckdb", nil)
	}
}

func BenchmarkGNU(b *testing.B) { lines.against(b, "gnu", nil) }

func BenchmarkCapped(b *testing.B) {
	capped := []string{"--memory", "256MiB"}
	for _, other := range []string{"duckdb", "gnu"} {
		b.Run(other, func(b *testing.B) { lines.against(b, other, capped, "MEMORY=256M") })
	}
	b.Run("uncapped", func(b *testing.B) {
		c := clustertest.New(b)
		race(b, lines.by(c, "run", capped...), lines.by(c, "run"), sameParts)
	})
}

// BenchmarkSubmit races three nodes, with one slot each, against run.
func BenchmarkSubmit(b *testing.B) {
	for _, w := range []work{prose, code, lines, tiny} {
		b.Run(w.name, func(b *testing.B) {
			c := clustertest.Start(b, 3, "--memory", "2GiB")
			race(b, w.by(c, "submit"), w.by(c, "run"), sameParts)
		})
	}
}

func BenchmarkTwoCoresAgainstOne(b *testing.B) {
	run := prose.by(clustertest.New(b), "run")
	race(b, run.under("taskset", "-c", "0,1"), run.under("taskset", "-c", "0"), sameParts)
}

func BenchmarkHadoop(b *testing.B) {
	for _, w := range []work{prose, code, lines} {
		w.against(b, "hadoop", nil)
	}
}

func BenchmarkSpark(b *testing.B) {
	for _, w := range []work{prose, code} {
		w.against(b, "spark", nil)
	}
}
