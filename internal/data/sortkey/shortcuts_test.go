package sortkey

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

func randomText(random *rand.Rand, letters string, longest int) []byte {
	text := make([]byte, random.IntN(longest+1))
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return text
}

func TestShortTextsAreEncodedLikeLongOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := randomText(random, "\x00\x01\x80\xffabcdefgh", 20)
		if got, want := AppendText([]byte("k"), text), "k"+strings.ReplaceAll(string(text), "\x00", "\x00\xff")+"\x00\x01"; string(got) != want {
			t.Fatalf("%q is encoded as %q, want %q", text, got, want)
		}
	}
}

func TestAppendPositiveAgreesWithAppendNumber(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := randomText(random, "000159..-e", 6)
		number, rest := CutNumber(text)
		got, shortest, ok := AppendPositive(nil, text)
		if want := len(rest) == 0 && len(text) > 0 && text[0] >= '1'; ok != want {
			t.Fatalf("%q is accepted: %v, want %v", text, ok, want)
		} else if !ok {
			continue
		}
		want := AppendNumber(nil, number)
		if spelling, _ := DecodeNumber(nil, want); !bytes.Equal(got, want) || shortest != bytes.Equal(spelling, text) {
			t.Fatalf("%q is encoded as %q, shortest %v, want %q", text, got, shortest, want)
		}
	}
}
