package cache

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A need is a part of the fingerprint, by the start of its name, with a job and a change that go wrong without it.
type need struct{ part, job, change string }

var needs = []need{
	{"the kind of job", "go", "add a file"},
	{"the program", "stream", "release"},
	{"the mapper", "stream", "mapper"},
	{"the combiner", "spills", "combiner"},
	{"the reducer", "stream", "reducer"},
	{"the options of stream", "stream", "order"},
	{"the plan", "sort", "options"},
	{"the shipped file map.sh", "stream", "shipped"},
	{"the shipped file helper.sh", "stream", "helper"},
	{"the shipped file reduce.sh", "stream", "reducer's script"},
	{"the script", "map-only", "script"},
	{"the parameter", "stream", "parameter"},
	{"the variable GIVEN", "stream", "variable"},
	{"the variable", "map-only", "inherited"},
	{"the setting", "spills", "setting"},
	{"--depends-on", "stream", "dependency"},
	{"the check after a task", "stream", "swap a dependency during a run, and back"},
	{"the number of reducers", "wordcount", "reducers"},
	{"the key ranges", "sort", "lose the plans, and add high keys"},
	{"the output's format", "map-only", "output"},
	{"the output's layout", "wordcount", "layout"},
	{"the step's maps", "wordcount", "remove a file"},
	{"the file's version", "group", "edit a file, keeping its size and time"},
	{"the content of an earlier step's part", "two steps", "first step"},
	{"the files' names", "map-only", "rename the input's folder"},
	{"the pieces", "map-only", "splits"},
	{"the input's format", "wordcount", "format"},
	{"the side input", "join", "right"},
	{"the map's number", "distinct", "add the first file"},
	{"the number that a map asked for", "go", "add the first file"},
}

// Each seed runs one kind of job through random changes. SHUFFLED_TEST_SEEDS gives more seeds; to repeat one, give its name to -run.
func TestAfterAnyChangeTheResultIsThatOfARunWithoutACache(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("SHUFFLED_TEST_SEEDS"), fmt.Sprint(len(jobNames))))
	if err != nil {
		t.Fatal(err)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, uint64(seed), jobNames[seed%len(jobNames)])
			possible := append(slices.Sorted(maps.Keys(changes)), "reducers", "splits", "format", "layout", "output", "options")
			for _, n := range needs {
				if n.job == w.job || n.job == "stream" && w.job == "map-only" {
					possible = append(possible, n.change)
				}
			}
			for range 5 {
				w.must(w.check())
				for range 1 + w.rand.IntN(2) {
					w.change(possible[w.rand.IntN(len(possible))])
				}
			}
			w.must(w.check())

			// All of that would hold of a cache that never reused anything.
			summary, err := w.runCached()
			if w.must(err); !strings.Contains(summary, "reused") || strings.Contains(summary, " maps reused") {
				t.Errorf("a run with no change did work:\n%s", summary)
			}
			for part := range strings.Lines(w.files(".")["parts"]) {
				if !slices.ContainsFunc(needs, func(n need) bool { return strings.HasPrefix(part, n.part) }) {
					t.Fatalf("add the part %q to needs", part)
				}
			}
		})
	}
}

// This makes the same changes and the same check as the seeded test, but picks the change that needs each part.
func TestTheCheckFailsWhenAnyOnePartOfTheFingerprintIsLeftOut(t *testing.T) {
	t.Parallel()
	for _, n := range needs {
		t.Run(n.part, func(t *testing.T) {
			t.Parallel()
			for _, leftOut := range []string{"", n.part} {
				w := newWorld(t, 1, n.job)
				w.leftOut = leftOut
				_, err := w.runCached()
				w.must(err)
				w.change(n.change)
				if err = w.check(); leftOut == "" {
					w.must(err)
				} else if err == nil {
					t.Errorf("the result is right without this part")
				}
			}
		})
	}
}
