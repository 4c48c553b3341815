package cache

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/cli"
	"github.com/shuffled/shuffled/internal/exec/reuse"
	"github.com/shuffled/shuffled/jobs"
)

// The test's own binary serves as shuffled and as a Go job, workers included, so that these variables can alter their fingerprints.
const (
	roleVariable    = "REUSE_TEST_ROLE"
	leftOutVariable = "REUSE_TEST_LEFT_OUT"
	releaseVariable = "REUSE_TEST_RELEASE"
	// partsVariable names a file, to which the name of every part that is put in a fingerprint is added.
	partsVariable = "REUSE_TEST_PARTS"
)

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	leftOut := os.Getenv(leftOutVariable)
	parts, err := os.OpenFile(os.Getenv(partsVariable), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		panic(err)
	}
	reuse.AlterForTest(func(part string) bool {
		fmt.Fprintln(parts, part)
		return leftOut != "" && strings.HasPrefix(part, leftOut)
	}, os.Getenv(releaseVariable))
	if role == "go" {
		jobs.Main(goJob())
		return
	}
	os.Exit(cli.Main(os.Args))
}

// goJob has two steps that differ only in their code, one of which asks for its maps' numbers, and a third that reads both.
func goJob() jobs.Job {
	type task = jobs.Task[string, int]
	type pair = jobs.Pair[string, int]
	sum := func(a, b int) int { return a + b }
	lengths := jobs.Map(jobs.Lines(), func(t *task, line string) error { t.Emit(line[:1], len(line)); return nil }).Fold(sum)
	numbers := jobs.Map(jobs.Lines(), func(t *task, line string) error { t.Emit(line, t.Index()); return nil }).Fold(sum)
	pass := func(t *task, p pair) error { t.Emit(p.Key, p.Value); return nil }
	return jobs.Union(jobs.Map(lengths, pass), jobs.Map(numbers, pass)).Fold(sum)
}
