package stream

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func pythonExample(t *testing.T, name string) []string {
	if exec.Command("python3", "-c", "import sys; sys.exit(sys.version_info < (3, 10))").Run() != nil {
		t.Skip("needs python3, 3.10 or later")
	}
	t.Parallel()
	return []string{"../../examples/python/" + name}
}

func checkLines(t *testing.T, got outcome, want []string) {
	t.Helper()
	slices.Sort(want)
	if lines := slices.Sorted(strings.Lines(got.text())); !slices.Equal(lines, want) {
		t.Errorf("got %.200q, want %.200q", strings.Join(lines, ""), strings.Join(want, ""))
	}
}

func TestPythonWordCount(t *testing.T) {
	script := pythonExample(t, "wordcount.py")
	random := rand.New(rand.NewPCG(3, 3))
	var text strings.Builder
	counts := map[string]int{}
	for range 5000 {
		word := fmt.Sprint([]string{"w", "é", "\xff"}[random.IntN(3)], random.IntN(100))
		text.WriteString(word + []string{" ", "\t", "\n", " \r\n"}[random.IntN(4)])
		counts[word]++
	}
	var want []string
	for word, n := range counts {
		want = append(want, fmt.Sprintf("%s\t%d\n", word, n))
	}
	checkLines(t, trial{
		Options: Options{Mapper: "wordcount.py map", Combiner: "wordcount.py add", Reducer: "wordcount.py add"},
		ship:    script, files: one(text.String()), settings: spec.Settings{"reducers": "2", "split.size": "16KiB"},
	}.run(t), want)
}

func TestPythonSessions(t *testing.T) {
	script := pythonExample(t, "sessions.py")
	random := rand.New(rand.NewPCG(4, 4))
	// The sessions are made first, and the clicks from them.
	clicks := map[string]bool{"not a click\n": true}
	var want []string
	for user := range 30 {
		for time := random.IntN(100); time < 1500; time += 61 + random.IntN(200) {
			start, count := time, 1+random.IntN(5)
			for i := range count {
				time += min(i, 1) * (1 + random.IntN(60))
				clicks[fmt.Sprintf("%d u%d /page\n", time, user)] = true
			}
			want = append(want, fmt.Sprintf("u%d\t%d\t%d\t%d\n", user, start, time, count))
		}
	}
	got := trial{
		Options: Options{Mapper: "sessions.py map", Reducer: "sessions.py reduce", PartitionFields: "1", Sort: []string{"1,1", "2,2n"}},
		ship:    script, params: map[string]string{"gap": "60"}, settings: spec.Settings{"reducers": "3"},
		files: one(strings.Join(slices.Sorted(maps.Keys(clicks)), "")), // which is not the order of time
	}.run(t)
	checkLines(t, got, want)
	if n := got.UserCounters["clicks"]["malformed"]; n != 1 {
		t.Errorf("counted %d malformed lines, want 1", n)
	}
}
