package task

import (
	"testing"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestPartNamesHaveOneWidth(t *testing.T) {
	for maps, want := range map[int]string{8: "part-m-00007.csv.gz", 100_000: "part-m-00007.csv.gz", 100_001: "part-m-000007.csv.gz"} {
		step := spec.Step{Write: spec.OutputFormat{Kind: spec.CSV, Codec: "gzip"}}
		a := State{Context: &Context{Step: &step, Maps: maps, Attempt: spec.AttemptID{Task: spec.TaskID{Index: 7}}}}
		if got := a.partName(&Step{}) + format.Suffix(step.Write); got != want {
			t.Errorf("of %d maps: %s, want %s", maps, got, want)
		}
	}
}
