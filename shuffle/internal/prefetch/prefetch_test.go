package prefetch

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
)

var forms = map[string]func(memory []byte, offsets []uint32, size int){
	"Each": Each,
	"load": func(memory []byte, offsets []uint32, size int) { load(memory, offsets, size) },
}

func TestNeitherFormFaultsOrWrites(t *testing.T) {
	for name, fetch := range forms {
		for _, length := range []int{0, 1, 64, 4096} {
			memory := bytes.Repeat([]byte{7}, length)
			for _, size := range []int{1, 64, 65, 1000} {
				fetch(memory, nil, size)
				fetch(memory, []uint32{0, 63, uint32(length), math.MaxUint32}, size)
			}
			if bytes.Count(memory, []byte{7}) != length {
				t.Errorf("%s changed %d bytes of memory", name, length)
			}
		}
	}
}

func TestTouchLoadsBothEndsAndStaysWithinMemory(t *testing.T) {
	if sum := Touch([]byte{1, 2, 4, 8, 16}, []uint32{0, 3}, 3); sum != 1+4+8+16 {
		t.Errorf("the bytes that were loaded add up to %d", sum)
	}
}

func TestLoadReachesEveryLineOfAStretch(t *testing.T) {
	for offset := range uint32(cacheLine) {
		for size := 1; size < 4*cacheLine; size++ {
			for line := 0; line*cacheLine < int(offset)+size; line++ {
				memory := make([]byte, 8*cacheLine)
				copy(memory[line*cacheLine:], bytes.Repeat([]byte{1}, cacheLine))
				if load(memory, []uint32{offset}, size) == 0 {
					t.Fatalf("%d bytes at %d: line %d was not loaded", size, offset, line)
				}
			}
		}
	}
}

// BenchmarkFetch fetches one batch of places while it works on the one before, as the table and the sort do.
func BenchmarkFetch(b *testing.B) {
	const size, batch = 256 << 20, 32
	memory, err := offheap.Map(size)
	if err != nil {
		b.Fatal(err)
	}
	defer offheap.Unmap(memory) //nolint:errcheck // only a wrong address fails
	offheap.PreferHuge(memory)
	clear(memory)
	for name, fetch := range forms {
		b.Run(name, func(b *testing.B) {
			random := rand.NewPCG(1, 2)
			due, next := make([]uint32, batch), make([]uint32, batch)
			for b.Loop() {
				for i, offset := range due {
					memory[offset]++
					due[i] = uint32(random.Uint64() % size)
				}
				fetch(memory, due, 48)
				due, next = next, due
			}
		})
	}
}
