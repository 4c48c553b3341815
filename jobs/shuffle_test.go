package jobs_test

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shuffled/shuffled/jobs"
)

func run[K, V any](t *testing.T, step jobs.Input[jobs.Pair[K, V]], flags ...string) []jobs.Pair[K, V] {
	t.Helper()
	result, err := jobs.Run(t.Context(), step, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return result.Pairs
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %.600s\nwant %.600s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func pair[K, V any](key K, value V) jobs.Pair[K, V] { return jobs.Pair[K, V]{Key: key, Value: value} }

func emit[K, V any](t *jobs.Task[K, V], p jobs.Pair[K, V]) error {
	t.Emit(p.Key, p.Value)
	return nil
}

func mapped[K, V any](pairs []jobs.Pair[K, V]) jobs.Mapped[K, V] {
	return jobs.Map(jobs.Values(pairs...), emit[K, V])
}

// randomPairs gives n pairs under about 50 keys, which include the empty one and ones that are prefixes of others.
func randomPairs[V any](n int, value func(i int) V) []jobs.Pair[string, V] {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	pairs := make([]jobs.Pair[string, V], n)
	for i := range pairs {
		for range random.IntN(4) {
			pairs[i].Key += []string{"\x00", "\x01", "a", "\xff"}[random.IntN(4)]
		}
		pairs[i].Value = value(i)
	}
	return pairs
}

func sortedByKey[V any](pairs []jobs.Pair[string, V]) []jobs.Pair[string, V] {
	return slices.SortedStableFunc(slices.Values(pairs), func(a, b jobs.Pair[string, V]) int { return cmp.Compare(a.Key, b.Key) })
}

func folded[V any](pairs []jobs.Pair[string, V], fold func(a, b V) V) []jobs.Pair[string, V] {
	var totals []jobs.Pair[string, V]
	for _, p := range sortedByKey(pairs) {
		if n := len(totals) - 1; n >= 0 && totals[n].Key == p.Key {
			totals[n].Value = fold(totals[n].Value, p.Value)
		} else {
			totals = append(totals, p)
		}
	}
	return totals
}

func identity(i int) int { return i }

func TestMapOnlyKeepsTheOrder(t *testing.T) {
	pairs := randomPairs(100, identity)
	same(t, run(t, mapped(pairs), "-r", "3"), pairs)
	same(t, run(t, jobs.Values(pairs...)), pairs)
	same(t, run(t, mapped(pairs[:0]).Shuffle()), nil)
}

// Strings and byte slices bypass the codecs; the same pairs under other names do not.
func TestDirectAndEncodedPairsAgree(t *testing.T) {
	type text string
	pairs := randomPairs(2000, func(i int) string { return fmt.Sprint(i) })
	want := run(t, mapped(pairs).Shuffle(), "-r", "3")
	same(t, sortedByKey(want), sortedByKey(pairs))
	same(t, shuffledAs[text](t, pairs), want)
	same(t, shuffledAs[[]byte](t, pairs), want)
}

func shuffledAs[T ~string | ~[]byte](t *testing.T, pairs []jobs.Pair[string, string]) (got []jobs.Pair[string, string]) {
	converted := jobs.Map(jobs.Values(pairs...), func(t *jobs.Task[T, T], p jobs.Pair[string, string]) error {
		t.Emit(T(p.Key), T(p.Value))
		return nil
	})
	for _, p := range run(t, converted.Shuffle(), "-r", "3") {
		got = append(got, pair(string(p.Key), string(p.Value)))
	}
	return got
}

func checkFold[V any](t *testing.T, value func(int) V, fold func(a, b V) V) {
	t.Run(reflect.TypeFor[V]().String(), func(t *testing.T) {
		pairs := randomPairs(1500, value)
		want := folded(pairs, fold)
		same(t, run(t, mapped(pairs).Fold(fold)), want)
		same(t, sortedByKey(run(t, mapped(pairs).Unsorted().Fold(fold), "-r", "2")), want)
	})
}

func TestFoldsSeeValuesInOrder(t *testing.T) {
	type span struct{ First, Last int }
	checkFold(t, func(i int) int { return -i }, func(_, b int) int { return b })
	checkFold(t, func(i int) int64 { return int64(i) << 40 }, func(a, _ int64) int64 { return a })
	checkFold(t, func(i int) int32 { return int32(-i) }, func(a, b int32) int32 { return a + b })
	checkFold(t, func(i int) float64 { return float64(i) / 3 }, func(_, b float64) float64 { return b })
	checkFold(t, func(i int) string { return fmt.Sprint(i, ",") }, func(a, b string) string { return a + b })
	checkFold(t, func(i int) []int { return []int{i} }, func(a, b []int) []int { return append(a, b...) })
	checkFold(t, func(i int) span { return span{i, i} }, func(a, b span) span { return span{a.First, b.Last} })
}

func TestASumMustFitItsType(t *testing.T) {
	type small int8
	pairs := []jobs.Pair[string, small]{{"a", 100}, {"a", 100}, {"a", -90}, {"b", -128}}
	same(t, fmt.Sprint(run(t, jobs.Sum(mapped(pairs)))), "[{a 110} {b -128}]")
	failure := fails(t, "sum is -129", jobs.Sum(mapped(append(pairs, jobs.Pair[string, small]{"b", -1}))))
	same(t, failure.Key, "b")
	// Three values overflow in the reducer, and 3,000 in a map's hash table.
	for _, n := range []int{3, 3000} {
		fails(t, "does not fit in 64 bits", jobs.Sum(mapped(slices.Repeat([]jobs.Pair[string, int64]{{"a", math.MaxInt64 / int64(n/4+1)}}, n))))
		fails(t, "does not fit in 64 bits", jobs.Sum(mapped(slices.Repeat([]jobs.Pair[string, uint64]{{"a", math.MaxUint64 / uint64(n/4+1)}}, n))))
	}
	same(t, fmt.Sprint(run(t, jobs.Sum(mapped([]jobs.Pair[string, uint64]{{"a", math.MaxInt64}, {"a", 2}})))), "[{a 9223372036854775809}]")
}

func collect[K, V any](t *jobs.Task[K, []V], key K, values iter.Seq[V]) error {
	t.Emit(key, slices.Collect(values))
	return nil
}

func TestAReducerGetsOneCombinedValue(t *testing.T) {
	pairs := randomPairs(1000, func(i int) string { return fmt.Sprint(i, ",") })
	join := func(a, b string) string { return a + b }
	var want []jobs.Pair[string, []string]
	for _, p := range folded(pairs, join) {
		want = append(want, pair(p.Key, []string{p.Value}))
	}
	same(t, run(t, jobs.Reduce(mapped(pairs).Combine(join), collect)), want)
}

func TestKeptValuesNeverChange(t *testing.T) {
	pairs := randomPairs(5000, func(i int) []byte { return fmt.Appendf(nil, "%0200d", i) })
	keepAll := func(t *jobs.Task[string, []byte], groups iter.Seq2[string, iter.Seq[[]byte]]) error {
		var kept []jobs.Pair[string, []byte]
		for key, values := range groups {
			for value := range values {
				kept = append(kept, pair(key, value))
			}
		}
		for _, p := range kept {
			t.Emit(p.Key, p.Value)
		}
		return nil
	}
	same(t, run(t, jobs.ReducePartition(mapped(pairs), keepAll)), sortedByKey(pairs))
}

func TestAReducerMayLeaveValuesUnread(t *testing.T) {
	pairs := randomPairs(1000, identity)
	first := jobs.Reduce(mapped(pairs), func(t *jobs.Task[string, int], key string, values iter.Seq[int]) error {
		for value := range values {
			t.Emit(key, value)
			break
		}
		return nil
	})
	same(t, run(t, first), folded(pairs, func(a, _ int) int { return a }))
}

func TestUnsortedGivesTheSameRecordsInInputOrder(t *testing.T) {
	pairs := randomPairs(1000, identity)
	same(t, run(t, mapped(pairs).Unsorted().Shuffle()), pairs)
	same(t, sortedByKey(run(t, mapped(pairs).Unsorted().Shuffle(), "-r", "3")), sortedByKey(pairs))
}

func TestOrderByKeepsGroupsWhole(t *testing.T) {
	pairs := randomPairs(2000, identity)
	type rank struct {
		Digit string `shuffled:",desc"`
	}
	var want []jobs.Pair[string, []int]
	for _, p := range folded(randomPairs(2000, func(i int) []int { return []int{i} }), func(a, b []int) []int { return append(a, b...) }) {
		slices.SortStableFunc(p.Value, func(a, b int) int { return b%7 - a%7 })
		want = append(want, p)
	}
	ordered := jobs.OrderBy(mapped(pairs), func(i int) rank { return rank{fmt.Sprint(i % 7)} }).Reducers(4)
	byLength := func(key string, reducers int) int { return len(key) % reducers }
	same(t, sortedByKey(run(t, jobs.Reduce(ordered, collect))), want)
	same(t, sortedByKey(run(t, jobs.Reduce(ordered.PartitionBy(byLength), collect))), want)
	same(t, run(t, jobs.Reduce(ordered.Ranges(), collect)), want)
}

func reducerOf[K, V any](t *jobs.Task[K, int], key K, _ iter.Seq[V]) error {
	t.Emit(key, t.Index())
	return nil
}

func TestPartitioning(t *testing.T) {
	numbers := jobs.Map(jobs.Numbers(1000, 3), func(t *jobs.Task[int64, jobs.None], n int64) error {
		t.Emit(n*37%1000-500, jobs.None{})
		return nil
	})
	custom := numbers.PartitionBy(func(n int64, reducers int) int { return int(n+500) % reducers }).Reducers(3)
	for _, p := range run(t, jobs.Reduce(custom, reducerOf), "-r", "5") {
		if p.Value != int(p.Key+500)%3 {
			t.Fatalf("%d went to reducer %d", p.Key, p.Value)
		}
	}
	sizes := map[int]int{}
	for i, p := range run(t, jobs.Reduce(numbers.Ranges(), reducerOf), "-r", "4") {
		if sizes[p.Value]++; p.Key != int64(i-500) {
			t.Fatalf("%d is at position %d", p.Key, i)
		}
	}
	if len(sizes) != 4 || slices.Min(slices.Collect(maps.Values(sizes))) < 100 {
		t.Errorf("the ranges hold %v keys", sizes)
	}
}

func TestAStepThatTwoReadRunsOnce(t *testing.T) {
	var calls atomic.Int64
	counts := jobs.Sum(jobs.Map(jobs.Values("a b a"), func(t *jobs.Task[string, int], line string) error {
		calls.Add(1)
		return words(t, line)
	}))
	upper := jobs.Map(counts, func(t *jobs.Task[string, int], p jobs.Pair[string, int]) error {
		t.Emit(strings.ToUpper(p.Key), p.Value)
		return nil
	})
	all := jobs.Union(jobs.Map(counts, emit[string, int]), upper, jobs.Map(jobs.Values("b c"), words))
	same(t, fmt.Sprint(sortedByKey(run(t, jobs.Sum(all), "-r", "2"))), "[{A 2} {B 1} {a 2} {b 2} {c 1}]")
	same(t, calls.Load(), 1)
}
