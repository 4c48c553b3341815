package progress

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// running is a sort of 1000 MiB whose maps have got that far.
func running(mapped float64) spec.Status {
	totals := spec.Totals{Maps: spec.Tasks{Total: 10, Done: int(mapped * 10)}, Reduces: spec.Tasks{Total: 2}}
	step := spec.StepStatus{Name: "sort", State: spec.Running, InputBytes: 1000 << 20, MapProgress: mapped, Totals: totals}
	return spec.Status{ID: "j1", Name: "sort", State: spec.Running, Steps: []spec.StepStatus{step}, Totals: totals}
}

// offTerminal plays a job on a display, in simulated time, and returns all that it printed.
func offTerminal(t *testing.T, quiet bool, play func(*Display)) string {
	var out bytes.Buffer
	synctest.Test(t, func(*testing.T) {
		d := New(&out, quiet)
		play(d)
		d.Close()
	})
	return out.String()
}

func steadyMaps(d *Display) {
	for second := range 25 {
		status := running(float64(second) / 100)
		status.Warnings = []string{"scratch space looks short"}
		d.Update(status)
		time.Sleep(time.Second - time.Millisecond)
	}
}

func TestOffATerminalALineComesNowAndThen(t *testing.T) {
	want := "warning: scratch space looks short\n" +
		"sort: map 10% (10MiB/s, 1m31s left), copy 0%, reduce 0%\n" +
		"sort: map 20% (10MiB/s, 1m21s left), copy 0%, reduce 0%\n"
	if got := offTerminal(t, false, steadyMaps); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestQuietShowsOnlyWarnings(t *testing.T) {
	if got := offTerminal(t, true, steadyMaps); got != "warning: scratch space looks short\n" {
		t.Errorf("got:\n%s", got)
	}
}

func TestAJobSaysOnceWhatItWaitsForUnlessTheWaitIsShort(t *testing.T) {
	got := offTerminal(t, false, func(d *Display) {
		d.Update(spec.Status{ID: "j1", Name: "sort", State: spec.Queued, Waiting: "a leader"})
		time.Sleep(minReportedWait / 2)
		d.Update(spec.Status{ID: "j1", Name: "sort", State: spec.Queued, Waiting: "a free slot"})
		time.Sleep(lineEvery / 2)
	})
	if want := "sort: queued, waiting: a free slot\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSummary(t *testing.T) {
	status := running(1)
	status.Name, status.State, status.Output = "sort\x1b[2J", spec.Succeeded, "/data/out"
	status.Ended = status.Submitted.Add(2340 * time.Millisecond)
	status.Counters = spec.Counters{
		spec.MapInputRecords: 1_200_000, spec.BytesRead: 100 << 20, spec.SkippedRecords: 1, spec.MapSpills: 12, spec.NumFailedMaps: 2,
		spec.ReduceShuffleBytes: 90 << 20, spec.ReduceInputGroups: 500, spec.ReduceOutputRecords: 500, spec.BytesWritten: 4096,
	}
	status.Steps[0].State, status.Steps[0].Counters = spec.Succeeded, status.Counters
	attempt := spec.Attempt{
		ID: spec.AttemptID{Task: spec.TaskID{Kind: spec.KindMap}}, State: spec.Succeeded, Counters: spec.Counters{spec.MapOutputRecords: 100_000},
		Profile: spec.Profile{
			Spans:   []spec.Span{{Phase: spec.PhaseMap, End: 2 * time.Second}, {Phase: spec.PhaseSpill, Start: time.Second, End: 1500 * time.Millisecond}},
			HotKeys: []spec.HotKey{{Key: "\x1b]0;x\a", Records: 40_000}},
		},
	}
	var out strings.Builder
	Summarize(&out, status, spec.Summarize([]spec.Attempt{attempt}))
	want := `sort\x1b[2J succeeded in 2.3s (job j1)
  read     1,200,000 records, 100MiB, 1 bad record skipped
  wrote    500 records, 4.0KiB
  shuffle  90MiB, 12 spills
  tasks    10 maps, 2 reducers, 2 attempts failed
  time     map 2s, spill 500ms (all tasks together)
  output   /data/out
  advice   The key "\x1b]0;x\a" holds about 40% of the records`
	if !strings.HasPrefix(out.String(), want) {
		t.Errorf("got:\n%s\nwant:\n%s", out.String(), want)
	}
}
