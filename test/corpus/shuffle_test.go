package corpus

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

const rowCount = 20_000

// numbered writes the numbers below rowCount, one a line, into two files that have the same name and offsets.
func numbered(c *clustertest.Cluster, dir string) {
	for half := range 2 {
		var file strings.Builder
		for i := range rowCount / 2 {
			fmt.Fprintf(&file, "%05d\n", half*rowCount/2+i)
		}
		c.Write(fmt.Sprintf("%s/%d/part", dir, half), file.String())
	}
}

func shuffled(t *testing.T, c *clustertest.Cluster, args ...string) (numbers []int) {
	t.Helper()
	for _, word := range strings.Fields(c.Expect(0, append([]string{"run", "shuffle", "--recursive"}, args...)...).Stdout) {
		n, err := strconv.Atoi(word)
		if err != nil {
			t.Fatal(err)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// surprise returns by how many standard deviations the counts are further from equal than chance makes them.
func surprise(counts []int, total int) float64 {
	expected, sum := float64(total)/float64(len(counts)), 0.0
	for _, n := range counts {
		sum += (float64(n) - expected) * (float64(n) - expected) / expected
	}
	freedom := float64(len(counts) - 1)
	return (sum - freedom) / math.Sqrt(2*freedom)
}

// bias names the first test of uniformity that an order of the numbers below rowCount, or of a sample of them, fails.
func bias(order []int) string {
	tenths, places, steps := make([]int, 10), make([]int, 100), make([]int, 100)
	for at, n := range order {
		tenths[10*n/rowCount]++
		places[10*(10*n/rowCount)+10*at/len(order)]++
		steps[(n-order[(at+1)%len(order)]+rowCount)%rowCount*100/rowCount]++
	}
	switch {
	case surprise(tenths, len(order)) > 4:
		return "some parts of the input are favoured"
	case surprise(places, len(order)) > 4:
		return "a row's place depends on where it was"
	case surprise(steps, len(order)) > 4:
		return "a row's neighbour depends on the row"
	}
	return ""
}

func TestTheOrderAndTheSampleAreUniform(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	numbered(c, "in")
	numbered(c, "elsewhere")
	order := shuffled(t, c, "in", "--seed", "1")
	if sorted := slices.Compact(slices.Sorted(slices.Values(order))); len(sorted) != rowCount || len(order) != rowCount {
		t.Fatalf("got %d rows, of which %d differ", len(order), len(sorted))
	}
	if again := shuffled(t, c, "elsewhere", "--seed", "1", "-r", "7", "--split-size", "9KiB", "--memory", "64MiB"); !slices.Equal(again, order) {
		t.Error("the order depends on the folder, the splits, the reducers or the memory")
	}
	for _, limit := range []int{0, 1, 4321, rowCount, 2 * rowCount} {
		if got := shuffled(t, c, "in", "--seed", "1", "--limit", strconv.Itoa(limit), "-r", "3"); !slices.Equal(got, order[:min(limit, rowCount)]) {
			t.Errorf("a sample of %d has %d rows, or is not the start of the whole order", limit, len(got))
		}
	}
	other, sample := shuffled(t, c, "in", "--seed", "2"), shuffled(t, c, "in", "--seed", "3", "--limit", "5000")
	var composed []int // uniform only if the two seeds' orders are unrelated
	places := make([]int, rowCount)
	for at, n := range order {
		places[n] = at
	}
	for _, n := range other {
		composed = append(composed, places[n])
	}
	for name, numbers := range map[string][]int{"seed 1": order, "seed 2": other, "the sample": sample, "one seed against the other": composed} {
		if why := bias(numbers); why != "" {
			t.Errorf("%s: %s", name, why)
		}
	}

	early, runs := slices.Clone(order), slices.Clone(order)
	slices.Sort(early[:rowCount/20])
	for i := 0; i < rowCount; i += 50 {
		runs[i+1] = (runs[i] + 1) % rowCount
	}
	slanted := slices.DeleteFunc(slices.Clone(sample), func(n int) bool { return n < rowCount/5 && n%3 == 0 })
	for name, numbers := range map[string][]int{"a sorted start": early, "rows that stay together": runs, "a slanted sample": slanted} {
		if bias(numbers) == "" {
			t.Errorf("the tests do not notice %s", name)
		}
	}
}

func TestEqualRowsPartAndADrawnSeedIsShown(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in", strings.Repeat("0\n", 1000)+strings.Repeat("1\n", 1000))
	result := c.Expect(0, "run", "shuffle", "in")
	seed := regexp.MustCompile(`--seed (\d+)`).FindStringSubmatch(result.Stderr)
	if seed == nil || c.Expect(0, "run", "shuffle", "in", "--seed", seed[1]).Stdout != result.Stdout {
		t.Fatalf("the seed is not shown, or gives another order:\n%s", result.Stderr)
	}
	// A fair order changes between the two values 1,000 times, give or take 22.
	if changes := 2 * strings.Count(c.Expect(0, "run", "shuffle", "in", "--seed", "1").Stdout, "0\n1"); changes < 900 || changes > 1100 {
		t.Errorf("the value changes %d times", changes)
	}
}

func TestAKeyStaysInItsSplit(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	var rows, objects strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&rows, "%d,%d\n", i, i%2000)
		fmt.Fprintf(&objects, "{\"site\":%d}\n", i%3000)
	}
	c.Write("a.csv", "id,site\n"+rows.String())
	c.Write("b.jsonl", objects.String())
	sites := func(input, seed string, flags ...string) map[string]string {
		c.Expect(0, append([]string{"run", "shuffle", input, "--seed", seed, "--split", "train=9,test=1", "--by", "site", "--select", "site", "--output-format", "text", "-o", seed}, flags...)...)
		folders := map[string]string{}
		for _, folder := range []string{"train", "test"} {
			for _, site := range strings.Fields(joined(c, seed+"/"+folder)) {
				if folders[site] != "" && folders[site] != folder {
					t.Fatalf("the site %s is in both folders", site)
				}
				folders[site] = folder
			}
		}
		return folders
	}
	before, after, tested := sites("a.csv", "1", "-r", "3"), sites("b.jsonl", "2"), 0
	for site, folder := range before {
		if after[site] != folder {
			t.Fatalf("the site %s has moved from %s to %s", site, folder, after[site])
		}
		tested += strings.Count(folder, "test")
	}
	if len(before) != 2000 || tested < 150 || tested > 250 {
		t.Errorf("%d of %d sites are for testing", tested, len(before))
	}
	c.Expect(0, "run", "shuffle", "b.jsonl", "--seed", "4", "--split", "a=1,b=1", "--limit", "3000", "-r", "2", "-o", "some")
	if a, b := strings.Count(joined(c, "some/a"), "\n"), strings.Count(joined(c, "some/b"), "\n"); a+b != 3000 || a < 1400 || b < 1400 {
		t.Errorf("a sample of 3,000 was split into %d and %d", a, b)
	}
	if result := c.Expect(2, "run", "shuffle", "b.jsonl", "--split", "a=1,b=1"); !strings.Contains(result.Stderr, "-o") {
		t.Errorf("without a folder: %s", result.Stderr)
	}
}
