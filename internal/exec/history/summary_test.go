package history

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestASummaryReadsOnlyTheRecordsAfterItsCheckpoint(t *testing.T) {
	h := History{Root: t.TempDir()}
	var attempts []spec.Attempt
	for i := range 250 { // of 10 kB each, so there are two checkpoints; the last 50 run earlier maps again
		a := spec.Attempt{
			ID: spec.AttemptID{Task: spec.TaskID{Kind: spec.KindMap, Index: i % 200}}, Node: "n1", State: spec.Succeeded,
			Ended: time.Time{}.Add(time.Duration(i) * time.Second), Counters: spec.Counters{spec.MapOutputRecords: 10},
			Profile: spec.Profile{Unsplit: strings.Repeat("x", 10_000), HotKeys: []spec.HotKey{{Key: fmt.Sprint(i % 7), Records: 3}}},
		}
		if attempts = append(attempts, a); h.Record("job", a) != nil {
			t.Fatal("an attempt was not recorded")
		}
	}
	check := func(when string) {
		t.Helper()
		got, err := h.Summary("job", nil)
		if err != nil || !reflect.DeepEqual(got, spec.Summarize(attempts)) || got.Steps[0].Emitted != 2000 || got.Ends[spec.Succeeded] != 250 {
			t.Errorf("%s: %v, %.500s", when, err, fmt.Sprintf("%+v", got))
		}
	}
	overwrite := func(name string, text []byte) (earlier []byte) {
		t.Helper()
		path := filepath.Join(h.Root, "job", name)
		earlier, err := os.ReadFile(path)
		if err != nil || os.WriteFile(path, append(text, earlier[min(len(text), len(earlier)):]...), 0o600) != nil {
			t.Fatal(name, err)
		}
		return earlier
	}
	check("as recorded")
	intact := overwrite(checkpointFile, []byte("damage"))
	check("with a damaged checkpoint")
	overwrite(checkpointFile, intact)
	overwrite(recordsFile, make([]byte, 2*checkpointEvery))
	check("without the early records")
}
