package progress

import (
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestAShortTableIsAligned(t *testing.T) {
	const table = "city;n\n東京;12\n\"a;\x1b\";\nOslo;1.5\n"
	lines := strings.Split(aligned([]byte(table), 80), "\n")
	if len(lines) != 6 || strings.Contains(lines[3], "\x1b") {
		t.Fatalf("got %q", lines)
	}
	for _, i := range []int{0, 2, 4} {
		if widthOf(lines[i]) != len(lines[1]) {
			t.Errorf("%q does not end where the rule %q does", lines[i], lines[1])
		}
	}
	if got, want := aligned([]byte("name,qty\npear,2\nfig,10\n"), 80), "name  qty\n----  ---\npear    2\nfig    10\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if aligned([]byte(table), 6) != "" || aligned([]byte("n\n"+strings.Repeat("1\n", 201)), 80) != "" {
		t.Error("a table that is too wide or too long was aligned")
	}
}

func TestTheSummaryTellsWhatBecameOfRows(t *testing.T) {
	var status spec.Status
	status.Counters = spec.Counters{spec.FilteredRows: 3, spec.RemovedRows: 1, spec.UnmatchedLeftRows: 2, spec.UnmatchedRightRows: 1}
	status.UserCounters = spec.UserCounters{spec.SimilarityGroup: {"1.00": 7, "0.80 to 0.85": 2}, spec.ClustersGroup: {"1. some words": 8}}
	var summary strings.Builder
	Summarize(&summary, status, spec.Summary{})
	for _, want := range []string{
		"3 rows left out by --where, 1 duplicate removed, 2 left rows without a match, 1 right row without a match",
		"0.80 to 0.85: 2, 1.00: 7", "8 rows: some words",
	} {
		if !strings.Contains(summary.String(), want) {
			t.Errorf("the summary lacks %q:\n%s", want, &summary)
		}
	}
}
