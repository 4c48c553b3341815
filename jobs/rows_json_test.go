package jobs_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/jobs"
)

func TestAJSONFileInWhichNoMemberMatchesFails(t *testing.T) {
	type event struct{ Error string }
	others := strings.Repeat(`{"level": "info", "text": "all is well"}`+"\n", 100)
	for _, input := range []jobs.Input[event]{jobs.JSONLines[event](), jobs.CSV[event]()} {
		job := jobs.Map(input, asKey)
		for _, size := range []string{"1KiB", "1MiB"} {
			in := folder(t, "good", `{"error": "x"}`, "wrong", others)
			fails(t, `wrong has no member that matches a field of jobs_test.event: its first object has ["level" "text"]`,
				job, in, "--format", "jsonl", "--split-size", size, "--skip-bad-records", "1000", "-o", t.TempDir()+"/out")
			// One match anywhere in the file is enough, even a null.
			in = folder(t, "rare", others+`{"error": null}`, "empty", "", "memberless", "{}")
			prints(t, strings.Repeat("\n", 102), job, in, "--format", "jsonl", "--split-size", size)
		}
	}
	prints(t, "{}\n", jobs.Map(jobs.JSONLines[struct{}](), asText), folder(t, "f", `{"a": 1}`))
}

func asText[T any](t *jobs.Task[string, jobs.None], record T) error {
	t.Emit(fmt.Sprint(record), jobs.None{})
	return nil
}

func TestPythonsNaNAndInfinityAreFloats(t *testing.T) {
	type flat struct {
		A, B, C float64
		Small   float32
		Text    string
	}
	in := folder(t, "f", `{"a": NaN, "b": Infinity, "c": 2, "small": -Infinity, "text": "\"NaN", "other": NaN}`)
	const want = `{NaN +Inf 2 -Inf "NaN}` + "\n"
	prints(t, want, jobs.Map(jobs.JSONLines[flat](), asText), in)
	prints(t, want, jobs.Map(jobs.CSV[flat](), asText), in, "--format", "jsonl")

	type nested struct {
		flat
		List []float64
		Map  map[string]any
		N    int
		Raw  json.RawMessage
	}
	job := jobs.Map(jobs.JSONLines[nested](), asText)
	prints(t, "{{NaN 0 0 0 } [1 +Inf 0] map[k:[-Inf 3]] 1 []}\n", job,
		folder(t, "f", `{"a": NaN, "list": [1, Infinity, 0], "map": {"k": [-Infinity, 3]}, "n": 1}`))
	fails(t, "cannot unmarshal NaN or Infinity", job, folder(t, "f", `{"n": NaN}`))
	fails(t, "only a float", job, folder(t, "f", `{"raw": [NaN]}`))
}
