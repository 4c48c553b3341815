package format

import (
	"context"
	"fmt"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// bytesPerSplit is about what planning holds for a split: the split, its first piece and its map's input.
const bytesPerSplit = 700

// A SplitBudget counts a step's splits against the memory that the list of its files leaves.
type SplitBudget struct{ files store.ListBudget }

// NewSplitBudget returns the budget of a context: see [store.WithListRoom].
func NewSplitBudget(ctx context.Context, files []File) SplitBudget {
	budget := store.NewListBudget(ctx)
	for _, file := range files {
		budget.Admit(file.File)
	}
	return SplitBudget{budget}
}

// Check returns a *spec.Shortage if that many splits do not fit.
func (b SplitBudget) Check(splits int64) error {
	if need := b.files.Need + splits*bytesPerSplit; b.files.Room > 0 && need > b.files.Room {
		// More splits may follow, so asking for an eighth more saves rounds.
		return &spec.Shortage{Need: need + need/8, Purpose: fmt.Sprintf("a plan of about %d maps (a larger split size makes fewer)", splits)}
	}
	return nil
}
