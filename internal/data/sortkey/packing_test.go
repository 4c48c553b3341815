package sortkey

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestPackedKeysKeepTheirOrderWhateverTheSample(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		letters, longest := 1+random.IntN(6), 1+random.IntN(70)
		randomKey := func() []byte {
			text := make([]byte, random.IntN(longest))
			for i := range text {
				text[i] = "b\x00\xffac\x01"[random.IntN(1+random.IntN(letters))]
			}
			return AppendText(nil, text)
		}
		var sample Alphabets
		for range random.IntN(1 + random.IntN(60)) {
			sample.Add(randomKey())
		}
		p := NewPacker(sample)
		for range 200 {
			a, b := randomKey(), randomKey()
			if got, want := bytes.Compare(p.Append(nil, a), p.Append(nil, b)), bytes.Compare(a, b); got != want {
				t.Fatalf("with %q, %q and %q compare as %d once packed, want %d", sample, a, b, got, want)
			}
			if got := p.Unpack(p.Append(nil, a)); !bytes.HasPrefix(got, a) {
				t.Fatalf("with %q, %q unpacks as %q", sample, a, got)
			}
		}
	}
}

func TestADatePacksIntoTwoBytes(t *testing.T) {
	var sample Alphabets
	for _, date := range []string{"1996-03-13", "1997-12-29", "2001-01-01", "2012-06-30"} {
		sample.Add(AppendText(nil, date))
	}
	if packed := NewPacker(sample).Append(nil, AppendText(nil, "1997-06-19")); len(packed) != 2 {
		t.Errorf("the date is packed as %q", packed)
	}
}
