package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	shownKeys = 5
	// hotShare is the least fraction of the records that a key must have to be listed.
	hotShare = 0.01
	// maxColumns is the most columns that are drawn. With more partitions, each column shows the largest of several adjacent ones.
	maxColumns = 128
	// chartHeight is the height of the tallest column, and columnsFloor the y of the columns' base, in pixels.
	chartHeight, columnsFloor = 110.0, 130.0
)

// shuffleView is where one step's records went, as far as its reducers have copied them.
type shuffleView struct {
	Step string
	Flow *flow
	Keys []hotKey

	Columns []column
	// Partitions is the total. Drawn counts those whose size is known so far, and Done those whose reducer has succeeded.
	Partitions, Drawn, Done int
	PerColumn               int
	Median, Largest         int64
	MedianY                 float64
}

type hotKey struct {
	// Mark is the key's symbol, which is also drawn above its partition's column.
	Mark      string
	Key       string
	Partition int
	Percent   float64
}

type column struct {
	X, Width, Middle widthShare
	Y, Height        float64
	Title, Marks     string
	Unfinished       bool
}

func newShuffleView(status spec.Status, i int, attempts []spec.Attempt, summary spec.Summary) (shuffleView, bool) {
	step := status.TaskStep(i)
	reducers := successfulReducers(attempts, step)
	v := shuffleView{Partitions: status.Steps[i].Reduces.Total, Done: len(reducers)}
	if v.Partitions == 0 {
		return v, false
	}
	if len(status.Steps) > 1 {
		v.Step = status.Steps[i].Name
	}
	v.Keys, v.Flow = hotKeys(summary.Steps[step]), newFlow(reducers)
	v.drawPartitions(reducerPerPartition(attempts, step))
	return v, len(v.Keys) > 0 || v.Drawn > 0
}

// successfulReducers returns one successful attempt of each of a step's reducers, in task order.
func successfulReducers(attempts []spec.Attempt, step int) (found []spec.Attempt) {
	for _, a := range attempts {
		if a.State == spec.Succeeded && a.ID.Task.Step == step && a.ID.Task.Kind == spec.KindReduce {
			found = append(found, a)
		}
	}
	slices.SortStableFunc(found, func(a, b spec.Attempt) int { return cmp.Compare(a.ID.Task.Index, b.ID.Task.Index) })
	return slices.CompactFunc(found, func(a, b spec.Attempt) bool { return a.ID.Task == b.ID.Task })
}

// copied returns how many bytes of its partition a reducer has fetched.
func copied(a *spec.Attempt) int64 {
	if a.State == spec.Succeeded {
		return a.Counters[spec.ReduceShuffleBytes]
	}
	return a.Progress.Copied
}

// reducerPerPartition picks, for each partition in order, the attempt that best shows its size: one that succeeded, or else the one that
// copied most. Unfinished attempts matter because the largest partition's reducer ends last, and is the likeliest to fail.
func reducerPerPartition(attempts []spec.Attempt, step int) (reducers []*spec.Attempt) {
	for i := range attempts {
		if a := &attempts[i]; a.ID.Task.Step == step && a.ID.Task.Kind == spec.KindReduce && (a.State == spec.Succeeded || copied(a) > 0) {
			reducers = append(reducers, a)
		}
	}
	rank := map[spec.State]int{spec.Succeeded: -1}
	slices.SortFunc(reducers, func(a, b *spec.Attempt) int {
		return cmp.Or(cmp.Compare(a.ID.Task.Index, b.ID.Task.Index), cmp.Compare(rank[a.State], rank[b.State]),
			cmp.Compare(copied(b), copied(a)), b.Started.Compare(a.Started))
	})
	return slices.CompactFunc(reducers, func(a, b *spec.Attempt) bool { return a.ID.Task == b.ID.Task })
}

func hotKeys(step spec.StepSummary) (keys []hotKey) {
	for i, hot := range step.FrequentKeys() {
		if i == shownKeys || hot.Share < hotShare {
			break
		}
		keys = append(keys, hotKey{string('①' + rune(i)), hot.Key, hot.Partition, 100 * hot.Share})
	}
	return keys
}

func (v *shuffleView) drawPartitions(reducers []*spec.Attempt) {
	if v.Drawn = len(reducers); v.Drawn == 0 {
		return
	}
	v.PerColumn = (v.Partitions + maxColumns - 1) / maxColumns
	largest := make([]*spec.Attempt, (v.Partitions+v.PerColumn-1)/v.PerColumn)
	var sizes []int64
	for _, r := range reducers {
		sizes = append(sizes, copied(r))
		if at := r.ID.Task.Index / v.PerColumn; at < len(largest) && (largest[at] == nil || copied(r) > copied(largest[at])) {
			largest[at] = r
		}
	}
	slices.Sort(sizes)
	v.Median, v.Largest = sizes[(len(sizes)-1)/2], sizes[len(sizes)-1]
	height := func(n int64) float64 { return max(1, float64(int(chartHeight*float64(n)/float64(max(1, v.Largest))))) }
	v.MedianY = columnsFloor - height(v.Median)

	pitch := 1 / widthShare(len(largest))
	width := min(0.8*pitch, 0.12)
	for i, r := range largest {
		if r == nil {
			continue
		}
		c := column{Middle: (widthShare(i) + 0.5) * pitch, Width: width, Height: height(copied(r))}
		c.X, c.Y = c.Middle-width/2, columnsFloor-c.Height
		c.Title = fmt.Sprintf("Partition %d: %s, reduced on %s", r.ID.Task.Index, size(copied(r)), r.Node)
		if c.Unfinished = r.State != spec.Succeeded; c.Unfinished {
			c.Title = fmt.Sprintf("Partition %d: %s copied by a %s reducer on %s", r.ID.Task.Index, size(copied(r)), r.State, r.Node)
		}
		for _, key := range v.Keys {
			if key.Partition/v.PerColumn == i {
				c.Marks += key.Mark
			}
		}
		v.Columns = append(v.Columns, c)
	}
}
