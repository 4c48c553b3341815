package scan

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, text string) {
	t.Helper()
	var want uint64
	for i := range 64 {
		if i >= len(text) || strings.IndexByte(" \t\n\v\f\r", text[i]) >= 0 {
			want |= 1 << i
		}
	}
	if got, plain := Spaces(text), plainSpaces(text); got != want || plain != want {
		t.Fatalf("%q: Spaces is %#x and plainSpaces %#x, want %#x", text, got, plain, want)
	}
}

func TestEveryByteAtEveryPosition(t *testing.T) {
	check(t, "")
	for position := range 64 {
		for b := range 256 {
			text := []byte(strings.Repeat("x", 64))
			text[position] = byte(b)
			check(t, string(text))
		}
	}
}

func TestTextsBesideUnreadablePages(t *testing.T) {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 4*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(memory) //nolint:errcheck // only a wrong address fails
	readable := memory[page : 3*page]
	if err := unix.Mprotect(readable, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range readable {
		readable[i] = "x \t"[random.IntN(3)]
	}
	all := unsafe.String(&readable[0], len(readable))
	for _, near := range []string{all[:140], all[page-70 : page+70], all[len(all)-140:]} {
		for start := range len(near) {
			for end := start; end <= len(near); end++ {
				check(t, near[start:end])
			}
		}
	}
}

func BenchmarkSpaces(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := make([]string, 1<<16)
	for i := range lines {
		lines[i] = strings.Repeat("x", 1+random.IntN(80))
	}
	for name, mask := range map[string]func(string) uint64{"Spaces": Spaces, "plainSpaces": plainSpaces} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				mask(lines[i%len(lines)])
			}
		})
	}
}

// allEnds finds every LF as a block of lines does.
func allEnds(data []byte, lineEnds func([]byte, *Ends) int) (all []int) {
	var ends Ends
	for at := 0; ; at = all[len(all)-1] + 1 {
		n := lineEnds(data[at:], &ends)
		for _, end := range ends[:n] {
			all = append(all, at+int(end))
		}
		if n == 0 {
			i := bytes.IndexByte(data[at:], '\n')
			if i < 0 {
				return all
			}
			if all = append(all, at+i); i < span {
				return nil
			}
		}
	}
}

func TestLineEndsFindsEveryLF(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		data, width := bytes.Repeat([]byte{'\n' + 0x80}, random.IntN(1<<random.IntN(18))+1), 1<<random.IntN(17)
		var want []int
		for at := random.IntN(width); at < len(data)-1; at += 1 + random.IntN(width) {
			data[at], want = '\n', append(want, at)
		}
		data[len(data)-1] = '\n' // just past what is searched
		for _, lineEnds := range []func([]byte, *Ends) int{LineEnds, plainLineEnds} {
			if got := allEnds(data[:len(data)-1], lineEnds); !slices.Equal(got, want) {
				t.Fatalf("seed %d: found %d ends, want %d, or at other places", seed, len(got), len(want))
			}
		}
	}
}

// FuzzScans compares the assembly with its plain twins.
func FuzzScans(f *testing.F) {
	f.Add([]byte(strings.Repeat("a line\twith\x8a words\r\n\n", 40)))
	f.Fuzz(func(t *testing.T, data []byte) {
		check(t, string(data))
		if got, want := allEnds(data, LineEnds), allEnds(data, plainLineEnds); !slices.Equal(got, want) {
			t.Fatalf("the lines end at %v, want %v", got, want)
		}
	})
}

func TestLowestIsTrailingZeros(t *testing.T) {
	for i := range 65 {
		if got := Lowest(^uint64(0) << i); got != i {
			t.Errorf("got %d, want %d", got, i)
		}
	}
}

func BenchmarkLineEnds(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for range 1 << 16 {
		text = append(text, strings.Repeat("x", random.IntN(100))+"\n"...)
	}
	for name, lineEnds := range map[string]func([]byte, *Ends) int{"LineEnds": LineEnds, "plainLineEnds": plainLineEnds} {
		b.Run(name, func(b *testing.B) {
			var ends Ends
			for b.SetBytes(int64(len(text))); b.Loop(); {
				for rest := text; len(rest) > 0; {
					rest = rest[ends[lineEnds(rest, &ends)-1]+1:]
				}
			}
		})
	}
}
