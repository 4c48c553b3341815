package jobs_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/table"
)

func TestAGoJobReadsParquet(t *testing.T) {
	convert, err := table.New(table.Copy, table.Options{Types: []string{"at=timestamptz"}})
	if err != nil {
		t.Fatal(err)
	}
	out := filepath.Join(t.TempDir(), "out")
	in := folder(t, "f.jsonl", `{"id": 9007199254740993, "at": "2026-01-31T10:00:00+02:00", "tags": ["a", "b"]}`)
	prints(t, "", convert, in, "--output-format", "parquet", "-o", out)
	type event struct {
		ID   int64
		At   time.Time
		Tags []string
	}
	prints(t, "9007199254740993 8 b\n", jobs.Map(jobs.Parquet[event](), func(t *jobs.Task[string, jobs.None], e event) error {
		t.Emit(fmt.Sprint(e.ID, e.At.Hour(), " ", e.Tags[1]), jobs.None{})
		return nil
	}), out)
}
