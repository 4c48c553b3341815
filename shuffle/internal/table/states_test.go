package table

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"testing"
)

// sumInPlace adds random numbers to the states of random keys, and checks the sums. It returns how many states were emitted,
// and for how many different keys.
func sumInPlace(t *testing.T, random *rand.Rand, memory int, nextKey func() []byte) (emitted, keys int) {
	t.Helper()
	got, want := map[string]uint64{}, map[string]uint64{}
	table := NewStates(make([]byte, memory), func(key, state []byte) error {
		got[string(key)] += binary.LittleEndian.Uint64(state[1:])
		emitted++
		return nil
	})
	for range 300 {
		batch := make([][]byte, random.IntN(MaxUpdate+1))
		for i := range batch {
			batch[i] = nextKey()
		}
		check(t, table.Update(batch, 9, func(states [][]byte) {
			for i, state := range states {
				n := random.Uint64()
				want[string(batch[i])] += n
				binary.LittleEndian.PutUint64(state[1:], binary.LittleEndian.Uint64(state[1:])+n)
			}
		}))
	}
	if check(t, table.Close()); !maps.Equal(got, want) {
		t.Fatalf("with %d bytes of memory, the table's sums differ from a map's", memory)
	}
	return emitted, len(want)
}

func TestStatesLoseNothingInAnyMemory(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		keys, padding := 1<<(2*seed), 1<<random.IntN(8)
		sumInPlace(t, random, MinMemory*random.IntN(3), func() []byte {
			if random.IntN(500) == 0 {
				return bytes.Repeat([]byte("k"), maxItem+random.IntN(2))
			}
			return randomKey(random, keys, padding)
		})
	}
}

func TestStatesThatFitLeaveOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	if emitted, keys := sumInPlace(t, random, 4<<20, func() []byte { return randomKey(random, 20_000, 20) }); emitted != keys {
		t.Errorf("%d states came out for %d keys", emitted, keys)
	}
}
