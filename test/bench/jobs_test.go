package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// buildOutside builds a Go file as a user would, in a module of its own, and returns the binary's path.
func buildOutside(b *testing.B, source string) string {
	b.Helper()
	dir := b.TempDir()
	build := exec.Command("sh", "-ec", `cp "$0/$1" "$0/go.sum" .
		go mod init myjob
		go mod edit -replace github.com/shuffled/shuffled="$0"
		go build -mod=mod`, clustertest.Root(), source)
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "myjob")
}

// BenchmarkOwnJob races the word count example against the built-in one.
func BenchmarkOwnJob(b *testing.B) {
	c := clustertest.New(b)
	race(b, ours(c, "run", buildOutside(b, "examples/wordcount/main.go"), "-i", prose.input), prose.by(c, "run"), sameParts)
}

// BenchmarkUnsorted races a word count that does not sort against one that does.
func BenchmarkUnsorted(b *testing.B) {
	unsorted, sorted := buildOutside(b, "test/bench/testdata/unsorted/main.go"), buildOutside(b, "examples/wordcount/main.go")
	for _, w := range []work{prose, code} {
		b.Run(w.name, func(b *testing.B) {
			c := clustertest.New(b)
			race(b, ours(c, "run", unsorted, "-i", w.input), ours(c, "run", sorted, "-i", w.input), sameSet)
		})
	}
}

// BenchmarkStreaming races cat as mapper and reducer against Hadoop's sort in Java, with two reducers each.
func BenchmarkStreaming(b *testing.B) {
	c := clustertest.New(b)
	cats := func(out string) *exec.Cmd {
		return c.Command("hadoop", "jar", "hadoop-streaming.jar", "-input", lines.input, "-output", out,
			"-mapper", "cat", "-reducer", "cat", "-numReduceTasks", "2")
	}
	race(b, cats, peer("hadoop", lines.job, lines.input), sameSet)
}
