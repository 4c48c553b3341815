package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestAnAttemptIsListedOnceWhileItEnds(t *testing.T) {
	h := History{Root: t.TempDir()}
	attempt := func(serial uint64, state spec.State) spec.Attempt {
		return spec.Attempt{ID: spec.AttemptID{Task: spec.TaskID{Kind: spec.KindMap}, Serial: serial}, State: state}
	}
	recorded := h.Record("job", attempt(10, spec.Succeeded))
	file, err := h.append("job", recordsFile)
	if err != nil {
		t.Fatal(err)
	}
	_, begun := file.WriteString(`{"id":"0-map-00000-0.1","no`)
	var text bytes.Buffer
	err = h.CopyAttempts(&text, "job", []spec.Attempt{attempt(10, spec.Running), attempt(1, spec.Running)})
	if err := errors.Join(recorded, begun, file.Close(), err); err != nil {
		t.Fatal(err)
	}

	var got string
	for line := range bytes.Lines(text.Bytes()) {
		var a spec.Attempt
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
	ended := spec.Attempt{ID: spec.AttemptID{Task: spec.TaskID{Kind: spec.KindMap}}, Slot: 0, State: spec.Running, Started: dawn}
	dying := spec.Attempt{ID: spec.AttemptID{Task: spec.TaskID{Kind: spec.KindReduce}}, Slot: 1, State: spec.Running, Started: dawn}
	dying.Advance(spec.Progress{Phase: spec.PhaseCopy, Status: strings.Repeat("longer than the next note ", 20)}, dawn)
	err := errors.Join(h.NoteRunning("job", ended, dawn), h.NoteRunning("job", dying, dawn))
	dying.Advance(spec.Progress{Phase: spec.PhaseReduce}, dawn.Add(time.Second))
	ended.End(spec.Succeeded, dawn.Add(time.Second))
	var text bytes.Buffer
	err = errors.Join(err, h.NoteRunning("job", dying, dawn.Add(5*time.Second)), h.Record("job", ended),
		h.RecordLost(), h.RecordLost(), h.CopyAttempts(&text, "job", nil))

	var got string
	for line := range bytes.Lines(text.Bytes()) {
		var a spec.Attempt
		err = errors.Join(err, json.Unmarshal(line, &a))
		got += fmt.Sprintln(a.ID.Task.Kind, a.State, a.Ended.Sub(dawn), a.Profile.Spans)
	}
	if want := "map succeeded 1s []\nreduce lost 5s [{copy 0s 1s} {reduce 1s 5s}]\n"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
