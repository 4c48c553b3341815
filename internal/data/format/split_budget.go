package format

import (
	"context"
	"fmt"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// bytesPerSplit is about what planning holds for a split: the split, its first piece and its map's input.
const bytesPerSplit = 700

// A SplitBudget counts a step's splits against the memory that is left after the list of its files.
type SplitBudget struct {
	files store.ListBudget
	// Count is the number of splits so far.
	Count int64
}

// NewSplitBudget returns the budget of a context: see [store.WithListRoom].
func NewSplitBudget(ctx context.Context, files []File) SplitBudget {
	budget := store.NewListBudget(ctx)
	for _, file := range files {
		budget.Admit(file.File)
	}
	return SplitBudget{files: budget}
}

func (b *SplitBudget) need(splits int64) int64 { return b.files.Need + splits*bytesPerSplit }

func (b *SplitBudget) fits(splits int64) bool {
	return b.files.Room == 0 || b.need(splits) <= b.files.Room
}

// Append adds a split to a list. Once the splits no longer fit, it keeps only the last, so that they can still be counted. The caller
// must therefore check Err before it uses the list.
func (b *SplitBudget) Append(splits []Split, next Split) []Split {
	if b.Count++; !b.fits(b.Count) {
		splits = splits[:0]
	}
	return append(splits, next)
}

// Err returns a *spec.Shortage if the splits do not fit.
func (b *SplitBudget) Err() error {
	if b.fits(b.Count) {
		return nil
	}
	return &spec.Shortage{Need: b.need(b.Count), Purpose: fmt.Sprintf("a plan of %d maps (a larger split size makes fewer)", b.Count)}
}
