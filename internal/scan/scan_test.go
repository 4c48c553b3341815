package scan

import (
	"bytes"
	"math/rand/v2"
	"os"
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

func TestLineEndAgreesWithItsPlainForm(t *testing.T) {
	for size := range 200 {
		data := bytes.Repeat([]byte{'\n' + 0x80}, size+1)
		for end := size; end >= 0; end-- { // the first lies just past the data, and each leaves the later ones
			data[end] = '\n'
			if got, want := LineEnd(data[:size]), plainLineEnd(data[:size]); got != want {
				t.Fatalf("in %d bytes, found %d, want %d", size, got, want)
			}
		}
	}
}

func BenchmarkLineEnd(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for range 1 << 16 {
		text = append(text, strings.Repeat("x", random.IntN(100))+"\n"...)
	}
	for name, lineEnd := range map[string]func([]byte) int{"LineEnd": LineEnd, "plainLineEnd": plainLineEnd} {
		b.Run(name, func(b *testing.B) {
			for rest := text; b.Loop(); {
				if rest = rest[lineEnd(rest)+1:]; len(rest) == 0 {
					rest = text
				}
			}
		})
	}
}
