package jobs_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/jobs"
)

func plainWords(text string) []string {
	var words []string
	start := 0
	for i := range len(text) + 1 {
		if i == len(text) || strings.IndexByte(" \t\n\v\f\r", text[i]) >= 0 {
			if start < i {
				words = append(words, text[start:i])
			}
			start = i + 1
		}
	}
	return words
}

func checkWords(t *testing.T, text string) {
	t.Helper()
	var asBytes []string
	for word := range jobs.ByteWords([]byte(text)) {
		asBytes = append(asBytes, string(word))
	}
	if want := plainWords(text); !slices.Equal(asBytes, want) {
		t.Fatalf("ByteWords(%q) = %q, want %q", text, asBytes, want)
	}
	if got, want := slices.Collect(jobs.Words(text)), plainWords(text); !slices.Equal(got, want) {
		t.Fatalf("Words(%q) = %q, want %q", text, got, want)
	}
}

func TestWordsKnowsEveryByteAtEveryPosition(t *testing.T) {
	for _, size := range []int{1, 7, 8, 9, 63, 64, 65, 130} {
		for position := range size {
			for b := range 256 {
				text := []byte(strings.Repeat("x", size))
				text[position] = byte(b)
				checkWords(t, string(text))
			}
		}
	}
}

func TestWordsAgreesWithAPlainLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text strings.Builder
		longest := 1 << random.IntN(9)
		for range random.IntN(12) {
			text.WriteString(strings.Repeat([]string{"a", " ", "\t", "\xa0", "\x00"}[random.IntN(5)], random.IntN(longest+1)))
		}
		checkWords(t, text.String())
	}
}

func TestWordsStopsWhenTold(t *testing.T) {
	var seen []string
	for word := range jobs.Words("a b c") {
		if seen = append(seen, word); word == "b" {
			break
		}
	}
	if !slices.Equal(seen, []string{"a", "b"}) {
		t.Errorf("saw %q", seen)
	}
}

func BenchmarkWords(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	lines, size := make([]string, 20_000), 0
	for i := range lines {
		for range random.IntN(12) {
			lines[i] += strings.Repeat("x", 1+random.IntN(10)) + " "
		}
		size += len(lines[i])
	}
	b.Run("Words", func(b *testing.B) {
		b.SetBytes(int64(size))
		for b.Loop() {
			lettersByWords(lines)
		}
	})
	b.Run("FieldsSeq", func(b *testing.B) {
		b.SetBytes(int64(size))
		for b.Loop() {
			lettersByFields(lines)
		}
	})
}

func lettersByWords(lines []string) (n int) {
	for _, line := range lines {
		for word := range jobs.Words(line) {
			n += len(word)
		}
	}
	return n
}

func lettersByFields(lines []string) (n int) {
	for _, line := range lines {
		for word := range strings.FieldsSeq(line) {
			n += len(word)
		}
	}
	return n
}
