package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/api"
)

func TestAnAttemptIsListedOnceWhileItEnds(t *testing.T) {
	h := History{Root: t.TempDir()}
	attempt := func(serial uint64, state api.State) api.Attempt {
		return api.Attempt{ID: api.AttemptID{Task: api.TaskID{Kind: api.KindMap}, Serial: serial}, State: state}
	}
	recorded := h.Record("job", attempt(10, api.Succeeded))
	file, err := h.append("job", recordsFile)
	if err != nil {
		t.Fatal(err)
	}
	_, begun := file.WriteString(`{"id":"0-map-00000-0.1","no`)
	var text bytes.Buffer
	err = h.CopyAttempts(&text, "job", []api.Attempt{attempt(10, api.Running), attempt(1, api.Running)})
	if err := errors.Join(recorded, begun, file.Close(), err); err != nil {
		t.Fatal(err)
	}

	var got string
	for line := range bytes.Lines(text.Bytes()) {
		var a api.Attempt
		if err := json.Unmarshal(line, &a); err != nil {
			t.Fatal(err)
		}
		got += fmt.Sprint(a.ID.Serial, " ", a.State, ";")
	}
	if want := "10 succeeded;1 running;"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnAttemptThatItsNodeDiedUnderIsRecordedAsLostOnce(t *testing.T) {
	h, dawn := History{Root: t.TempDir()}, time.Unix(1e9, 0).UTC()
	ended := api.Attempt{ID: api.AttemptID{Task: api.TaskID{Kind: api.KindMap}}, Slot: 0, State: api.Running, Started: dawn}
	dying := api.Attempt{ID: api.AttemptID{Task: api.TaskID{Kind: api.KindReduce}}, Slot: 1, State: api.Running, Started: dawn}
	dying.Advance(api.Progress{Phase: api.PhaseCopy, Status: strings.Repeat("longer than the next note ", 20)}, dawn)
	err := errors.Join(h.NoteRunning("job", ended, dawn), h.NoteRunning("job", dying, dawn))
	dying.Advance(api.Progress{Phase: api.PhaseReduce}, dawn.Add(time.Second))
	ended.End(api.Succeeded, dawn.Add(time.Second))
	var text bytes.Buffer
	err = errors.Join(err, h.NoteRunning("job", dying, dawn.Add(5*time.Second)), h.Record("job", ended),
		h.RecordLost(), h.RecordLost(), h.CopyAttempts(&text, "job", nil))

	var got string
	for line := range bytes.Lines(text.Bytes()) {
		var a api.Attempt
		err = errors.Join(err, json.Unmarshal(line, &a))
		got += fmt.Sprintln(a.ID.Task.Kind, a.State, a.Ended.Sub(dawn), a.Profile.Spans)
	}
	if want := "map succeeded 1s []\nreduce lost 5s [{copy 0s 1s} {reduce 1s 5s}]\n"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
