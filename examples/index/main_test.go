package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/jobs"
)

func TestIndexEqualsAMap(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	want := map[string][]string{}
	for i := range 8 {
		name := fmt.Sprintf("book-%d.txt", i)
		var text []byte
		for range 300 {
			n := random.IntN(400)
			text = fmt.Appendf(text, "%c%d%c", "wW"[random.IntN(2)], n, " \n"[random.IntN(2)])
			if word := fmt.Sprint("w", n); !slices.Contains(want[word], name) {
				want[word] = append(want[word], name)
			}
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	result, err := jobs.Run(t.Context(), index(jobs.Lines()), "-i", dir, "-r", "3", "--split-size", "1000")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string][]string{}
	for _, pair := range result.Pairs {
		got[pair.Key] = append(got[pair.Key], pair.Value...)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}
