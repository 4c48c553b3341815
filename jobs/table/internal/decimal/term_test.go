package decimal

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/data/row"
)

func TestParseTermAgreesWithParseNumber(t *testing.T) {
	random, plain := rand.New(rand.NewPCG(1, 3)), regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	const alphabet = "00123456789012345678901234567899...-/: \xb0\xae\xff"
	for range 50_000 {
		buffer := make([]byte, 12)
		for i := range buffer {
			buffer[i] = alphabet[random.IntN(len(alphabet))]
		}
		text := buffer[:random.IntN(11)]
		term, ok := ParseTerm(text)
		if slow, slowOK := ParseTerm(slices.Clip(text)); ok != plain.Match(text) || ok != slowOK || ok && term != slow {
			t.Fatalf("%q gives %v, %v; and with no capacity %v, %v", text, term, ok, slow, slowOK)
		}
		if n, _ := row.ParseNumber(text); ok && !bytes.Equal(term.Append(nil), appendNumeral(nil, &n)) {
			t.Fatalf("%q gives %v", text, term)
		}
	}
}

func TestASumHasOneEncodingHoweverItIsAdded(t *testing.T) {
	random, tooLarge := rand.New(rand.NewPCG(1, 4)), 0
	for range 2000 {
		terms := make([]Term, 1+random.IntN(6))
		want, inPlace, rest := AppendEmpty(nil), AppendEmpty(nil), AppendEmpty(nil)
		for i := range terms {
			terms[i] = Term{int64(random.Uint64()) >> random.IntN(64), uint8(random.IntN(3) * random.IntN(20)), random.IntN(8) > 0}
		}
		for _, term := range slices.Backward(terms) {
			if term.Present {
				want = Add(nil, want, term.Append(nil))
			}
		}
		AddTerms(slices.Repeat([][]byte{inPlace}, len(terms)), 0, terms, func(i int) {
			rest, tooLarge = Add(nil, rest, terms[i].Append(nil)), tooLarge+1
		})
		if got := Add(nil, inPlace, rest); !bytes.Equal(got, want) {
			t.Fatalf("the sum of %v is %q, want %q", terms, got, want)
		}
	}
	if tooLarge == 0 {
		t.Error("no sum outgrew its place")
	}
}
