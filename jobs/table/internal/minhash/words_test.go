package minhash

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWordsAreTheSameInBlocksAsOneByOne(t *testing.T) {
	pieces := []string{"a", "Zq", "7", "Longerword", strings.Repeat("X", 31), " ", "  ", ",", "_", "\x00", "^", "~", "+", "é", "K", "漢", "😀", "\xff"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text []byte
		for among := 1 + random.IntN(len(pieces)); random.IntN(60) > 0; {
			text = append(text, pieces[random.IntN(among)]...)
		}
		var want []uint64
		for rest := text; len(rest) > 0; {
			var read int
			want, read = appendWord(want, rest)
			rest = rest[read:]
		}
		if got := hashWords(nil, text); !slices.Equal(got, want) {
			t.Fatalf("%q has the words %x, want %x", text, got, want)
		}
	}
}

func TestWordsIgnoreCaseAndPunctuationButNotSymbols(t *testing.T) {
	words := func(text string) []uint64 { return hashWords(nil, []byte(text)) }
	if a, b := words("The KELVIN_scale, x+1; ÉTÉ 漢字"), words("the \u212aelvin scale x + 1 été 漢 字"); len(a) != 9 || !slices.Equal(a, b) {
		t.Errorf("the words are %x and %x, want the same nine", a, b)
	}
	if slices.Equal(words("a^b"), words("a~b")) {
		t.Error("^ and ~ are the same word")
	}
}
