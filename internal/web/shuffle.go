package web

import (
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/advice"
	"github.com/shuffled/shuffled/internal/api"
)

const (
	shownKeys = 5
	// hotShare is the share of the records from which a key is listed.
	hotShare = 0.01
	// mostColumns is how many partitions are drawn. Of more, each column is the largest of some neighbours.
	mostColumns = 128
	// chartHeight is that of the tallest column, and columnsFloor where they all stand, in pixels.
	chartHeight, columnsFloor = 110.0, 130.0
)

// shuffleView is where one step's records went, as far as its reducers have ended.
type shuffleView struct {
	Step string
	Flow *flow
	Keys []hotKey

	Columns         []column
	Partitions      int
	Done, PerColumn int
	Median, Largest int64
	MedianY         float64
}

type hotKey struct {
	// Mark also stands above the key's partition.
	Mark      string
	Key       string
	Partition int
	Percent   float64
}

type column struct {
	X, Width, Middle across
	Y, Height        float64
	Title, Marks     string
}

func newShuffleView(status api.Status, step int, attempts []api.Attempt) (shuffleView, bool) {
	reducers := advice.Successes(attempts, step, api.KindReduce)
	v := shuffleView{Partitions: status.Steps[step].Reduces.Total, Done: len(reducers)}
	if v.Partitions == 0 {
		return v, false
	}
	if len(status.Steps) > 1 {
		v.Step = status.Steps[step].Name
	}
	v.Keys, v.Flow = hotKeys(advice.Successes(attempts, step, api.KindMap)), newFlow(reducers)
	if len(reducers) > 0 {
		v.drawPartitions(reducers)
	}
	return v, len(v.Keys) > 0 || len(reducers) > 0
}

func hotKeys(mappers []api.Attempt) (keys []hotKey) {
	for i, hot := range advice.FrequentKeys(mappers) {
		if i == shownKeys || hot.Share < hotShare {
			break
		}
		keys = append(keys, hotKey{string('①' + rune(i)), hot.Key, hot.Partition, 100 * hot.Share})
	}
	return keys
}

func (v *shuffleView) drawPartitions(reducers []api.Attempt) {
	v.PerColumn = (v.Partitions + mostColumns - 1) / mostColumns
	largest := make([]*api.Attempt, (v.Partitions+v.PerColumn-1)/v.PerColumn)
	bytes := func(a *api.Attempt) int64 { return a.Counters[api.ReduceShuffleBytes] }
	var sizes []int64
	for i := range reducers {
		r := &reducers[i]
		sizes = append(sizes, bytes(r))
		if at := r.ID.Task.Index / v.PerColumn; at < len(largest) && (largest[at] == nil || bytes(r) > bytes(largest[at])) {
			largest[at] = r
		}
	}
	slices.Sort(sizes)
	v.Median, v.Largest = sizes[(len(sizes)-1)/2], sizes[len(sizes)-1]
	height := func(n int64) float64 { return max(1, float64(int(chartHeight*float64(n)/float64(max(1, v.Largest))))) }
	v.MedianY = columnsFloor - height(v.Median)

	pitch := 1 / across(len(largest))
	width := min(0.8*pitch, 0.12)
	for i, r := range largest {
		if r == nil {
			continue
		}
		c := column{Middle: (across(i) + 0.5) * pitch, Width: width, Height: height(bytes(r))}
		c.X, c.Y = c.Middle-width/2, columnsFloor-c.Height
		c.Title = fmt.Sprintf("Partition %d: %s, reduced on %s", r.ID.Task.Index, size(bytes(r)), r.Node)
		for _, key := range v.Keys {
			if key.Partition/v.PerColumn == i {
				c.Marks += key.Mark
			}
		}
		v.Columns = append(v.Columns, c)
	}
}
