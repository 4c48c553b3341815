package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestThePipelineExampleAgreesWithAPlainCount(t *testing.T) {
	u := newUser(t)
	words := strings.Fields("The the of AND nan inf apple Apple pear plum fig lime kiwi date thee")
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	counts := map[string]int{}
	for range 3000 {
		word := words[min(random.IntN(len(words)), random.IntN(len(words)))]
		text.WriteString(word + []string{" ", ", ", ".\n", "--"}[random.IntN(4)])
		counts[strings.ToLower(word)]++
	}
	u.write("in.txt", text.String())
	for _, stopword := range []string{"the", "of", "and"} {
		delete(counts, stopword)
	}
	var want strings.Builder
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for _, word := range ranked[:7] {
		fmt.Fprintf(&want, "%s\t%d\n", word, counts[word])
	}

	file, err := filepath.Abs("../../examples/pipeline/top-words.yaml")
	u.check(err)
	u.wait(u.start("run", file, "-i", "in.txt", "-o", "out", "--param", "top=7", "-r", "2", "--split-size", "8KiB"), 0, "succeeded")
	if got := u.read("out/part-r-00000"); got != want.String() {
		t.Errorf("got:\n%swant:\n%s", got, &want)
	}
}
