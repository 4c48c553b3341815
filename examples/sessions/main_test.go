package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/jobs"
)

// The test makes up sessions, scatters their clicks, and wants the sessions back.
func TestSessionsAreFoundAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var want []jobs.Pair[string, session]
	var lines []string
	for _, user := range []string{"an", "ann", "bob"} {
		now := time.Date(2025, 1, 31, 9, 0, 0, 0, time.UTC)
		for range 20 {
			now = now.Add(longestPause + time.Second)
			s := session{Start: now, Landing: fmt.Sprint("/", len(lines)), Clicks: 1 + random.IntN(9)}
			for i := range s.Clicks {
				if i > 0 {
					now = now.Add(time.Duration(1+random.IntN(3)) * longestPause / 3)
				}
				lines = append(lines, fmt.Sprintf(`{"user": %q, "time": %q, "page": "/%d"}`, user, now.Format(time.RFC3339), len(lines)))
			}
			s.End = now
			want = append(want, jobs.Pair[string, session]{Key: user, Value: s})
		}
	}
	random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	input := filepath.Join(t.TempDir(), "clicks.jsonl")
	if err := os.WriteFile(input, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}

	result, err := jobs.Run(t.Context(), sessions(jobs.JSONLines[click]()), "-i", input, "-r", "2", "--split-size", "4KiB")
	if err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(result.Pairs, func(a, b jobs.Pair[string, session]) int { return strings.Compare(a.Key, b.Key) })
	if !slices.Equal(result.Pairs, want) {
		t.Errorf("got %v\nwant %v", result.Pairs, want)
	}
}
