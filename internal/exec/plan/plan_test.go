package plan

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// These values are published, and outputs depend on them.
func TestAutoReducers(t *testing.T) {
	for size, want := range map[int64]int{
		0: 1, 32 << 20: 1, 32<<20 + 1: 2, 256 << 20: 2, 256<<20 + 1: 4, 1e9: 8, 1 << 30: 8, 8 << 30: 64,
		32 << 30: 128, 1 << 40: 726, math.MaxInt64: spec.MaxReducers,
	} {
		if got := autoReducers(size); got != want {
			t.Errorf("autoReducers(%d) = %d, want %d", size, got, want)
		}
	}
}

func TestAPlanGivesAnyMapsInputByItself(t *testing.T) {
	inputs := make([]task.MapInput, 50)
	for i := range inputs {
		inputs[i].Rows.End = int64(i)
		for range []int{0, 1, 3, batchSize - 1, batchSize, batchSize + 1, 2 * batchSize}[i%7] {
			inputs[i].Split.Pieces = append(inputs[i].Split.Pieces, format.Piece{Path: fmt.Sprint("/\xff", i), Length: int64(i)})
		}
	}
	var file bytes.Buffer
	path := filepath.Join(t.TempDir(), "plan")
	if err := errors.Join(writePlan(&file, inputs), os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	for first := range len(inputs) + 1 {
		for _, limit := range []int{1, math.MaxInt} {
			got, err := Read(path, first, limit)
			if want := inputs[first:][:min(limit, len(inputs)-first)]; err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%d shares from %d: %v, %v; want %v", limit, first, got, err, want)
			}
		}
	}
	if _, err := Read(path, len(inputs)+1, 1); err == nil {
		t.Error("a share past the end was read")
	}
}
