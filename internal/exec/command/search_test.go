package command

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// searchFor searches lines for what makes a stand-in for a command fail. It may run that as often as allowed.
func searchFor(lines []string, keyOf func([]byte) []byte, allowed int, fails func(given []string) bool) *finding {
	text := strings.Join(lines, "\n") + "\n"
	s := search{input: io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), keyOf: keyOf}
	s.run = func(part io.Reader) (string, error) {
		if allowed--; allowed < 0 {
			return "", context.DeadlineExceeded
		}
		given, err := io.ReadAll(part)
		if fails(strings.Fields(string(given))) {
			return "failed", err
		}
		return "", err
	}
	return s.find()
}

func hasBad(given []string) bool {
	return slices.ContainsFunc(given, func(line string) bool { return strings.HasSuffix(line, "bad") })
}

func TestASearchFindsTheFirstBadLineOrARangeThatHoldsIt(t *testing.T) {
	commands := map[string]func([]string) bool{
		"stateless":      hasBad,
		"needs a header": func(given []string) bool { return len(given) > 0 && given[0] == "header" && hasBad(given) },
		"skips a header": func(given []string) bool { return len(given) > 0 && hasBad(given[1:]) },
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		lines := []string{"header"}
		for range 1 + random.IntN(300) {
			lines = append(lines, strings.Repeat("x", 1+random.IntN(30)))
		}
		lines[1+random.IntN(len(lines)-1)] = "bad"
		bad := int64(slices.Index(lines, "bad"))
		for name, fails := range commands {
			if got := searchFor(lines, nil, 50, fails); !got.exact || got.linesBefore != bad || got.lines != 1 {
				t.Fatalf("seed %d, %s: got %+v, want the line after %d", seed, name, got, bad)
			}
			got := searchFor(lines, nil, random.IntN(12), fails)
			if bad < got.linesBefore || bad >= got.linesBefore+got.lines || got.exact && got.lines != 1 {
				t.Fatalf("seed %d, %s, out of time: %+v does not hold the line after %d", seed, name, got, bad)
			}
		}
	}
}

func TestASearchBlamesNoInnocentLine(t *testing.T) {
	lines := strings.Fields("a b c d e f g h i")
	for note, fails := range map[string]func([]string) bool{
		"did not fail":                func([]string) bool { return false },
		"no input at all":             func([]string) bool { return true },
		"depends on what came before": func(given []string) bool { return len(given) > 5 },
		"where the input ends":        func(given []string) bool { return len(given)%2 == 1 },
		"not on that line alone":      func(given []string) bool { return len(given) > 1 },
	} {
		if got := searchFor(lines, nil, 50, fails); got.exact || !strings.Contains(got.note, note) {
			t.Errorf("%s: got %+v", note, got)
		}
	}
}

func TestASearchKeepsAKeysLinesTogether(t *testing.T) {
	var lines []string
	for key := range 40 {
		for range 1 + key%3 {
			lines = append(lines, fmt.Sprintf("k%02d,v", key))
		}
	}
	lines = slices.Insert(lines, slices.Index(lines, "k17,v"), "k17,v")
	keyOf := func(line []byte) []byte { return line[:bytes.IndexByte(line, ',')] }
	fourOfAKey := func(given []string) bool { return strings.Count(strings.Join(given, ""), "k17") == 4 }
	if got := searchFor(lines, keyOf, 50, fourOfAKey); !got.exact || string(got.firstKey) != "k17" {
		t.Errorf("got %+v", got)
	}
}
