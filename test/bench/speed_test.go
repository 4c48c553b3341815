package bench

import (
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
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

func (w work) on(name string, env ...string) rival {
	return rival{name, peer(name, w.job, w.input, env...), w.same}
}

// floor is the least that any program must do: read the input, and for a sort write as much and sync it.
func (w work) floor() rival {
	if w.job == "sort" {
		return rival{"floor", shell(`dd if="$1" of="$0/part-0" bs=1M conv=fsync`, w.input), sameSet}
	}
	return rival{"floor", shell(`wc -l <"$1" >"$0/part-0"`, w.input), func(_, b digest) bool { return b.lines == 1 }}
}

func (w work) against(b *testing.B, rivals ...rival) {
	b.Run(w.name, func(b *testing.B) {
		run := w.by(clustertest.New(b), "run")
		raceAll(b, run, rivals...)
		watchFamily(b, run("out"))
	})
}

// BenchmarkNative races the peers that start at once.
func BenchmarkNative(b *testing.B) {
	prose.against(b, prose.on("duckdb"), prose.floor())
	code.against(b, code.on("duckdb"), code.floor())
	lines.against(b, lines.on("duckdb"), lines.on("gnu"), lines.floor())
	tiny.against(b, tiny.on("duckdb"), tiny.on("gnu"))
}

func BenchmarkJVM(b *testing.B) {
	prose.against(b, prose.on("hadoop"), prose.on("spark"))
	code.against(b, code.on("hadoop"), code.on("spark"))
	lines.against(b, lines.on("hadoop"))
}

func BenchmarkCapped(b *testing.B) {
	c := clustertest.New(b)
	raceAll(b, lines.by(c, "run", "--memory", "256MiB"),
		lines.on("duckdb", "MEMORY=256M"), lines.on("gnu", "MEMORY=256M"), rival{"uncapped", lines.by(c, "run"), sameParts})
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
