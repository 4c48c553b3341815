package main

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/jobs"
)

func TestCountsEqualAMap(t *testing.T) {
	text, err := os.ReadFile("main_test.go")
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]int{}
	for _, word := range strings.Fields(string(text)) {
		want[word]++
	}
	result, err := jobs.Run(t.Context(), jobs.Sum(jobs.Map(jobs.Lines(), words)), "-i", "main_test.go", "-r", "2")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int{}
	for _, pair := range result.Pairs {
		got[pair.Key] = pair.Value
	}
	if len(result.Pairs) != len(want) || !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", result.Pairs, want)
	}
}
