package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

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
