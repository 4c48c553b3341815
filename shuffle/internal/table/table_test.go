package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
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

// randomKey returns one of n keys, some of which are frequent. Padding varies their lengths around the limit of a short key.
func randomKey(random *rand.Rand, n, padding int) []byte {
	i := random.IntN(1 + random.IntN(n))
	if i == 0 {
		return nil
	}
	return append(fmt.Append(nil, i), make([]byte, i%padding)...)
}

func TestNumbersFoldInOrderThroughAnInputBatch(t *testing.T) {
	// An affine map in two halves: composing them is associative, but not commutative.
	compose := func(a, b uint64) uint64 { return (a>>32)*(b>>32)<<32 | uint64(uint32(a)*uint32(b>>32)+uint32(b)) }
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		options := Options{FoldUint64: compose, Seed: seed}
		if options.Adds = seed%2 == 0; options.Adds {
			options.FoldUint64 = func(a, b uint64) uint64 { return a + b }
		}
		fold := func(into map[string]uint64, key []byte, value uint64) {
			if earlier, found := into[string(key)]; found {
				value = options.FoldUint64(earlier, value)
			}
			into[string(key)] = value
		}
		got, want := map[string]uint64{}, map[string]uint64{}
		options.Emit = func(key, value []byte) error { fold(got, key, binary.LittleEndian.Uint64(value)); return nil }
		table, input := New(make([]byte, MinMemory<<random.IntN(4)), options), new(InputBatch)
		keys, padding := 1<<random.IntN(20), []int{8, 24, 300, maxItem + 8}[random.IntN(4)]
		for range 400_000 / (16 + padding/8) {
			key, value := randomKey(random, keys, padding), random.Uint64()|1<<32
			if fold(want, key, value); !input.PutIfShort(key, value) {
				check(t, table.AddUint64(key, value))
			}
			if input.Room() == 0 {
				check(t, table.AddBatch(input))
			}
		}
		check(t, table.AddBatch(input))
		if check(t, table.Close()); !maps.Equal(got, want) {
			t.Fatalf("seed %d: the table's values differ from a map's", seed)
		}
	}
}

// filled returns a table of sums with the given number of keys, and a function that refills its next batch with random ones.
func filled(keys int, seed uint64) (*counting, func()) {
	table, random := newCounting(64<<20), rand.New(rand.NewPCG(seed, 1))
	shorts := make([]ShortKey, 1<<20)
	for i := range shorts {
		key := randomKey(random, keys, 8)
		shorts[i] = packShort(key)
		_ = table.AddUint64(key, 1) // counting's Emit does not fail
	}
	s, next := &table.short, 0
	_ = table.foldPending()
	return table, func() {
		s.filling, s.prefetched = s.prefetched, s.filling
		for s.filling.reset(); s.filling.add(shorts[next%len(shorts)], uint64(next)); next++ {
		}
	}
}

// FuzzAddAtHome compares the assembly with its plain twin.
func FuzzAddAtHome(f *testing.F) {
	f.Add(uint16(50_000), uint64(1))
	f.Add(uint16(3), uint64(2))
	f.Fuzz(func(t *testing.T, keys uint16, seed uint64) {
		fast, fillFast := filled(int(keys)+1, seed)
		plain, fillPlain := filled(int(keys)+1, seed)
		var missed uint64
		for range 500 {
			fillFast()
			fillPlain()
			got, want := fast.short.addAtHome(), plain.short.addAtHomePlain()
			if missed |= got; got != want || fast.short.filling.homes != plain.short.filling.homes {
				t.Fatalf("the records that missed their home slots are %#x and %#x, or the homes differ", got, want)
			}
		}
		if keys >= 50_000 && missed != ^uint64(0) || !slices.Equal(fast.short.slots, plain.short.slots) {
			t.Errorf("the sums differ, or only the records %#x ever missed", missed)
		}
	})
}

func BenchmarkAddAtHome(b *testing.B) {
	for name, add := range map[string]func(*shortKeys) uint64{"fast": (*shortKeys).addAtHome, "plain": (*shortKeys).addAtHomePlain} {
		b.Run(name, func(b *testing.B) {
			table, fill := filled(500_000, 1)
			for b.Loop() {
				fill()
				add(&table.short)
			}
		})
	}
}

func TestTheTableIsBypassedWhileKeysDoNotRepeat(t *testing.T) {
	table, passed := newCounting(MinMemory), 0
	for i := range 100_000 {
		if table.bypassLeft > 0 {
			passed++
		}
		check(t, table.AddUint64(fmt.Append(nil, i), 1))
	}
	if passed < 90_000 {
		t.Errorf("only %d distinct keys bypassed the table", passed)
	}
	for range 100_000 {
		check(t, table.AddUint64([]byte("again"), 1))
	}
	if check(t, table.Close()); table.emitted > 100_000+bypassFactor*table.short.limit || table.sums["again"] != 100_000 {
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
			if key := memory[start : start+length]; packShort(key) != packShortPlain(key) {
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
	for name, pack := range map[string]func([]byte) ShortKey{"wide": packShort, "plain": packShortPlain} {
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
