package plan

import (
	"errors"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// splitMargin allows for a file's last split, which may be a tenth larger, and for an error in Step.Growth.
	splitMargin = 1.15
	// Below these sizes, a map or a fetch costs more than writing its bytes once more.
	smallestFittedSplit, smallestSegment = 1 << 20, 64 << 10
)

// fitSplits cuts the input again, into smaller splits, if its maps would otherwise spill more than once. Merging the spills would
// write all their records a second time.
func (a *Planner) fitSplits(step *task.Step, files []format.File, usual format.Plan) (format.Plan, error) {
	// Whether a bad file can be skipped depends on whether it was cut, and a cache needs the same splits in every run.
	if t := a.Tuning; step.Growth == 0 || t.SplitSize != 0 || t.SortBuffer != 0 || t.SkipFiles > 0 || a.cache != nil {
		return usual, nil
	}
	reducers := int64(reducersOf(step, a.Tuning, autoReducers(usual.Unpacked)))
	size := oneSpillSize(usual.Unpacked, reducers, int64(float64(a.SpillSize)/step.Growth/splitMargin))
	if size == 0 || size >= usual.SplitSize {
		return usual, nil
	}
	fitted, err := format.Cut(a, a.files, files, size)
	// The smaller splits only save time, so they are given up if there is no room for so many.
	if _, tooMany := errors.AsType[*spec.Shortage](err); tooMany || err == nil && int64(len(fitted.Splits))*reducers > spec.MaxSegments {
		return usual, nil
	}
	return fitted, err
}

// oneSpillSize returns the size of an even number of equal splits of at most largest bytes, or 0 if they would be too small or
// too many.
func oneSpillSize(input, reducers, largest int64) int64 {
	if input <= largest || largest < max(smallestFittedSplit, reducers*smallestSegment) {
		return 0
	}
	maps := 2 * ((input-1)/(2*largest) + 1)
	if maps > spec.MaxMaps/2 || maps*reducers > spec.MaxSegments { // Files' ends may double the number of maps.
		return 0
	}
	return (input-1)/maps + 1
}
