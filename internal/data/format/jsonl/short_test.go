package jsonl

import "testing"

func TestShortTextAgreesWithTextForAnyTwoBytesAnywhere(t *testing.T) {
	for pair := range 1 << 16 {
		for at := range 8 {
			for quote := range 10 {
				data := []byte("aaaaaaaaaaaa")
				data[quote], data[at], data[at+1] = '"', byte(pair), byte(pair>>8)
				s := Scanner{data: data}
				if end := shortText(data, 0); end > 0 && end != s.text(0) {
					t.Fatalf("%q ends at %d, not %d", data, s.text(0), end)
				}
			}
		}
	}
	if end := shortText([]byte(`é name":1`), 0); end != 8 {
		t.Errorf("a short string ends at %d", end)
	}
}
