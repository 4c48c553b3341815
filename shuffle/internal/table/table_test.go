package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConcatenationKeepsEachKeysOrder(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		got, want := map[string][]byte{}, map[string][]byte{}
		table := New(make([]byte, MinMemory<<random.IntN(4)), Options{
			Fold: func(dst, a, b []byte) ([]byte, error) { return append(append(dst, a...), b...), nil },
			Emit: func(key, value []byte) error { got[string(key)] = append(got[string(key)], value...); return nil },
		})
		keys, padding := 1<<random.IntN(16), 1<<random.IntN(8)
		for i := range 8000 {
			n := random.IntN(keys)
			key, value := fmt.Sprint(n, strings.Repeat("\x00", n%padding)), fmt.Append(nil, i, ";")
			switch random.IntN(500) {
			case 0:
				key = strings.Repeat("k", maxItem+n%2)
			case 1:
				value = bytes.Repeat(value, maxItem/len(value)+n%2)
			case 2:
				key, value = "", nil
			}
			want[key] = append(want[key], value...)
			check(t, table.Add([]byte(key), value))
		}
		if check(t, table.Close()); !maps.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("seed %d: the table's values differ from a map's", seed)
		}
	}
}

// counting is a table of sums, whose output it adds up again.
type counting struct {
	*Table
	sums    map[string]uint64
	emitted int
}

func newCounting(memory int) *counting {
	c := &counting{sums: map[string]uint64{}}
	c.Table = New(make([]byte, memory), Options{
		FoldUint64: func(a, b uint64) uint64 { return a + b },
		Emit: func(key, value []byte) error {
			c.sums[string(key)] += binary.LittleEndian.Uint64(value)
			c.emitted++
			return nil
		},
	})
	return c
}

func TestGrowingKeepsEveryKeyOnce(t *testing.T) {
	table, want := newCounting(8<<20), map[string]uint64{}
	for i := range uint64(100_000) {
		key := fmt.Sprint(i%50_000, strings.Repeat("\x00", int(i%20)))
		want[key] += i
		check(t, table.AddUint64([]byte(key), i))
	}
	if check(t, table.Close()); !maps.Equal(table.sums, want) || table.emitted != len(want) {
		t.Errorf("%d records came out for %d keys", table.emitted, len(want))
	}
}

func TestTheTableStepsAsideWhileKeysDoNotRepeat(t *testing.T) {
	table, passed := newCounting(MinMemory), 0
	for i := range 100_000 {
		if table.aside > 0 {
			passed++
		}
		check(t, table.AddUint64(fmt.Append(nil, i), 1))
	}
	if passed < 90_000 {
		t.Errorf("only %d distinct keys passed the table by", passed)
	}
	for range 100_000 {
		check(t, table.AddUint64([]byte("again"), 1))
	}
	if check(t, table.Close()); table.emitted > 125_000 || table.sums["again"] != 100_000 {
		t.Errorf("%d records came out, with a sum of %d", table.emitted, table.sums["again"])
	}
}

func TestPackShortMatchesItsPlainTwin(t *testing.T) {
	memory := make([]byte, 3*4096)
	for i := range memory {
		memory[i] = byte(i*7) | 1
	}
	for start := range 2 * 4096 {
		for length := range maxShort + 1 {
			low, high := packShort(memory[start : start+length])
			if plainLow, plainHigh := packShortPlain(memory[start : start+length]); low != plainLow || high != plainHigh {
				t.Fatalf("%d bytes at %d differ", length, start)
			}
		}
	}
}

func BenchmarkPackShort(b *testing.B) {
	random, text := rand.New(rand.NewPCG(1, 1)), make([]byte, 1<<20)
	lengths := make([]uint8, len(text)/maxShort)
	for i := range lengths {
		lengths[i] = uint8(1 + random.IntN(12))
	}
	for name, pack := range map[string]func([]byte) (uint64, uint64){"wide": packShort, "plain": packShortPlain} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				rest := text
				for _, length := range lengths {
					pack(rest[:length])
					rest = rest[length:]
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(lengths)), "ns/key")
		})
	}
}
