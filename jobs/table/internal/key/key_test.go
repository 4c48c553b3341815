package key

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

func encode(t *testing.T, value row.Value) []byte {
	t.Helper()
	encoded, err := Append(nil, value, Own)
	if err != nil {
		t.Fatalf("%s: %v", value.Bytes, err)
	}
	return encoded
}

func TestValuesAscendAndDecode(t *testing.T) {
	var scratch row.Batch
	// Each line holds the spellings of one value, the shortest first.
	ascending := strings.Split(`-Infinity
-`+strings.Repeat("9", 200)+`
-15 -1.5e1 -15.00
-0.5
0 -0 0.0 0e5
0.00006 6e-5
9
10 1e1
18446744073709551617
Infinity
NaN
""
"\u0000"
"a" "\u0061"
"a\u0000"
false
true
[]
[9]
[9,null]
[10] [1e1]
{"a":1,"b":{"c":2}} {"b":{"c":2.0},"a":1} {"a":0,"a":1,"b":{"c":2}}
null`, "\n")
	var last []byte
	for _, line := range ascending {
		spellings := strings.Fields(line)
		encoded := encode(t, jsonl.ValueOf([]byte(spellings[0]), &scratch))
		if bytes.Compare(last, encoded) >= 0 {
			t.Errorf("%s does not come after the value before it", spellings[0])
		}
		for _, other := range spellings[1:] {
			if !bytes.Equal(encoded, encode(t, jsonl.ValueOf([]byte(other), &scratch))) {
				t.Errorf("%s is not equal to %s", other, spellings[0])
			}
		}
		followed := append(bytes.Clone(encoded), 0, 1)
		value, rest := Decode(nil, followed)
		if got := string(jsonl.AppendValue(nil, value)); got != spellings[0] || len(rest) != 2 || !bytes.Equal(Prefix(followed, 1), encoded) {
			t.Errorf("%s decodes as %s, before %q", spellings[0], got, rest)
		}
		last = encoded
	}
}

func TestFieldsKeepTheirSpelling(t *testing.T) {
	var last []byte
	for _, text := range []string{"-1", "0", "-0", "1.5", "1.50", "7", " 7", "+7", "007", "7.", "7e0", "10", "inf", "1,5", "NaN", "a"} {
		encoded := encode(t, row.Value{Kind: row.Text, Bytes: []byte(text)})
		if value, _ := Decode(nil, encoded); string(value.Bytes) != text || bytes.Compare(last, encoded) >= 0 {
			t.Errorf("%q decodes as %q, or is out of order", text, value.Bytes)
		}
		last = encoded
	}
}

func TestIntegersHaveOneEncoding(t *testing.T) {
	for size := int64(0); size < 1e18; size += 1 + size/50 {
		for _, n := range []int64{size, -size, int64(math.Pow10(int(size%18))) - size%2} {
			text := strconv.AppendInt(make([]byte, 0, 32), n, 10)
			want := encode(t, row.Value{Kind: row.Number, Bytes: fmt.Appendf(nil, "%d.0", n)})
			if got := encode(t, row.Value{Kind: row.Text, Bytes: text}); !bytes.Equal(got, want) {
				t.Fatalf("%d is encoded as %q, want %q", n, got, want)
			}
		}
	}
}
