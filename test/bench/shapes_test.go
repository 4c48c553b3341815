package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/shuffled/shuffled/shuffle"
	"github.com/shuffled/shuffled/test/clustertest"
)

// lineCount and lineWidth are those of lines.txt, without the line ends.
const lineCount, lineWidth = 10_000_000, 99

// shape appends the line with a number.
type shape func(line []byte, number int) []byte

// write makes a file of that many lines, which the benchmark's end removes.
func (s shape) write(b *testing.B, count int) string {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "lines.txt"))
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for number := range count {
		_, _ = out.Write(append(s(out.AvailableBuffer(), number), '\n')) // an error sticks
	}
	if err := cmp.Or(out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

// appendRandom appends n characters that depend on the seed alone.
func appendRandom(line []byte, seed, n int) []byte {
	const digits = "+/0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	random := rand.NewPCG(uint64(seed), 1)
	for range n {
		line = append(line, digits[random.Uint64()%64])
	}
	return line
}

func randomLine(line []byte, number int) []byte { return appendRandom(line, number, lineWidth) }

func equalLine(line []byte, _ int) []byte { return randomLine(line, 0) }

func ascendingLine(line []byte, number int) []byte {
	return appendRandom(fmt.Appendf(line, "%09d", number), number, lineWidth-9)
}

func descendingLine(line []byte, number int) []byte { return ascendingLine(line, lineCount-number) }

// urlLine starts as all others do, and goes on as a quarter of them do.
func urlLine(line []byte, number int) []byte {
	sections := [...]string{"garden/tools", "garden/seeds", "kitchen/knives", "books/fiction"}
	start := len(line)
	line = fmt.Appendf(line, "https://www.example.com/catalogue/en-gb/%s/products/item?id=", sections[number%len(sections)])
	return appendRandom(line, number, start+lineWidth-len(line))
}

// BenchmarkShapes races the sort of orderly lines against that of random ones.
func BenchmarkShapes(b *testing.B) {
	for _, s := range []struct {
		name string
		line shape
	}{{"sorted", ascendingLine}, {"reversed", descendingLine}, {"equal", equalLine}, {"urls", urlLine}} {
		b.Run(s.name, func(b *testing.B) {
			c := clustertest.New(b)
			race(b, ours(c, "run", "sort", "-i", s.line.write(b, lineCount)), lines.by(c, "run"), bothSorted)
		})
	}
}

// BenchmarkOnePartition races the count of 100,000 words that all go to one reducer against that of random lines.
func BenchmarkOnePartition(b *testing.B) {
	const reducers = 8
	var words [][]byte
	for seed := 0; len(words) < 100_000; seed++ {
		if word := randomLine(nil, seed); shuffle.HashPartition(word, reducers) == 0 {
			words = append(words, word)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	crowded := shape(func(line []byte, _ int) []byte { return append(line, words[random.IntN(len(words))]...) })
	c := clustertest.New(b)
	count := func(input string) contender {
		return ours(c, "run", "wordcount", "-r", fmt.Sprint(reducers), "-i", input)
	}
	race(b, count(crowded.write(b, lineCount)), count(lines.input), func(a, b digest) bool {
		return a.lines == uint64(len(words)) && b.lines == lineCount
	})
}
