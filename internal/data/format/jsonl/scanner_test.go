package jsonl

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shuffled/shuffled/internal/data/row"
)

var fragments = []string{
	`"`, `\`, `\\`, `\"`, `\n`, `\r`, `\b`, `\f`, `\t`, `\/`, `\u00e9`, `\u000a`, `\ud83d\ude00`, `\ud83d`, `\u12`, `\x`, "\t", "\x00", "é", "\xe9",
	"plain text ", "plain text that goes on for longer than a vector", "n", "u",
}

func randomLine(random *rand.Rand) []byte {
	var text strings.Builder
	for range random.IntN(30) {
		if fragment := fragments[random.IntN(len(fragments))]; json.Valid([]byte(`"`+fragment+`"`)) && utf8.ValidString(fragment) || random.IntN(20) == 0 {
			text.WriteString(fragment)
		}
	}
	line := []byte(`{"x":[1,-0.5e+3,true,{"a":null}], "m":{"a":7,"b":0},"a" : "` + text.String() + `","m":{"b":false}}`)
	if random.IntN(3) == 0 {
		const syntax = `{}[],:"-.e0 `
		line[random.IntN(len(line))] = syntax[random.IntN(len(syntax))]
	}
	return line
}

// checkLine compares the scanner with jsontext, which must be told to accept halves of surrogate pairs.
func checkLine(t *testing.T, line []byte) {
	t.Helper()
	if bytes.Contains(line, []byte("NaN")) || bytes.Contains(line, []byte("Infinity")) || len(bytes.Trim(line, " \t\r\n")) == 0 || len(line) > maxDepth {
		return
	}
	var batch row.Batch
	batch.Reset(3)
	s := NewScanner([]Member{{Path: []string{"a"}}, {Path: []string{"a"}, Escaped: true}, {Path: []string{"m", "a"}}})
	err := s.Add(&batch, line, 0)
	if valid := utf8.Valid(line) && jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); valid != (err == nil) {
		t.Fatalf("%q: the scanner says %v, and jsontext that it is valid: %t", line, err, valid)
	}
	var members, inner map[string]json.RawMessage
	if err != nil || json.Unmarshal(line, &members) != nil || members == nil {
		return
	}
	_ = json.Unmarshal(members["m"], &inner) // If it is no object, it has no members.
	if !bytes.Equal(s.Raw(0), members["a"]) || !bytes.Equal(s.Raw(2), inner["a"]) {
		t.Fatalf("%q: got the members %s and %s, want %s and %s", line, s.Raw(0), s.Raw(2), members["a"], inner["a"])
	}
	if values := batch.ValuesOf(0); values[0].Kind == row.String {
		var want string
		if json.Unmarshal(members["a"], &want) != nil || utf8.Valid(values[0].Bytes) && want != string(values[0].Bytes) {
			t.Fatalf("%q: got the text %q, want %q", line, values[0].Bytes, want)
		}
		spelt := AppendString(nil, values[0].Bytes)
		if !bytes.Equal(spelt[1:len(spelt)-1], values[1].Bytes) || !bytes.Equal(ValueOf(spelt, &batch).Bytes, values[0].Bytes) {
			t.Fatalf("%q: the text is spelt %s, but as %s when it is left escaped", line, spelt, values[1].Bytes)
		}
	}
	again, err := AppendObject(nil, Fields(nil, line, &batch))
	var same map[string]json.RawMessage
	if err == nil && (json.Unmarshal(again, &same) != nil || len(same) != len(members) || !bytes.Equal(same["a"], members["a"])) {
		t.Fatalf("%q: its fields give %s", line, again)
	}
}

func TestAgreesWithJSONText(t *testing.T) {
	defer func(were bool) { vectors = were }(vectors)
	for _, vectors = range []bool{vectors, false} {
		random := rand.New(rand.NewPCG(1, 2))
		for range 20_000 {
			checkLine(t, randomLine(random))
		}
	}
}

func TestShortEscapesAtEveryPlaceOfAVector(t *testing.T) {
	pieces := []string{`\\`, `\"`, `\n`, `\r`, `\b`, `\f`, `\t`, `\/`, "n", "u", "é", "plain "}
	random := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		line := []byte(`{"a":"`)
		for among := 1 + random.IntN(len(pieces)); random.IntN(80) > 0; {
			line = append(line, pieces[random.IntN(among)]...)
		}
		checkLine(t, append(line, `"}`...))
	}
}

func FuzzScanner(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		f.Add(randomLine(random))
	}
	defer func(were bool) { vectors = were }(vectors)
	ways := []bool{vectors, false}
	f.Fuzz(func(t *testing.T, line []byte) {
		for _, vectors = range ways {
			checkLine(t, line)
		}
	})
}

func TestPythonsNumbersAndTheLimitOfDepth(t *testing.T) {
	var batch row.Batch
	batch.Reset(1)
	s := NewScanner([]Member{{Path: []string{"v"}}})
	for i, number := range []string{"NaN", "Infinity", "-Infinity"} {
		if err := s.Add(&batch, []byte(`{"v": `+number+`}`), 0); err != nil || string(batch.Values[i].Bytes) != number || batch.Values[i].Kind != row.Number {
			t.Errorf("%s gives %v, %v", number, batch.Values, err)
		}
	}
	if err := s.Add(&batch, bytes.Repeat([]byte("["), 1<<20), 0); err == nil || !strings.Contains(err.Error(), "limit of 1000") {
		t.Errorf("a million brackets give %v", err)
	}
}
