package web

import (
	"fmt"
	"maps"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// maxDrawnNodes is the most nodes for which ribbons are drawn. A larger cluster gets only the table.
	maxDrawnNodes = 12
	// ribbonsHeight is the height of all ribbons together, and nodeGap the space between nodes, which fits a label. Both are pixels.
	ribbonsHeight, nodeGap = 150.0, 18.0
)

// flow is the shuffle's bytes from each node to each node, as a chart of ribbons from senders to receivers, and as a table.
type flow struct {
	Nodes []string
	Rows  []flowRow

	Height   float64
	From, To []flowEnd
	Ribbons  []ribbon
}

type flowRow struct {
	Node  string
	Bytes []int64 // in the order of Nodes
}

type flowEnd struct {
	Node              string
	Bytes             int64
	Y, Height, Middle float64
}

type ribbon struct {
	// Path is an SVG path that is 100 units wide.
	Path, Title string
	Local       bool
}

// newFlow returns nil if no bytes were copied.
func newFlow(reducers []spec.Attempt) *flow {
	type route struct{ from, to string }
	bytes, sent, received := map[route]int64{}, map[string]int64{}, map[string]int64{}
	var total int64
	for _, r := range reducers {
		for from, n := range r.Profile.Fetched {
			bytes[route{from, r.Node}] += n
			sent[from], received[r.Node], total = sent[from]+n, received[r.Node]+n, total+n
		}
	}
	if total <= 0 {
		return nil
	}
	senders := slices.Sorted(maps.Keys(sent))
	f := &flow{Nodes: slices.Sorted(maps.Keys(received))}
	for _, from := range senders {
		row := flowRow{Node: from}
		for _, to := range f.Nodes {
			row.Bytes = append(row.Bytes, bytes[route{from, to}])
		}
		f.Rows = append(f.Rows, row)
	}
	if most := max(len(sent), len(received)); most <= maxDrawnNodes {
		f.Height = ribbonsHeight + nodeGap*float64(most)
		scale := ribbonsHeight / float64(total)
		f.From, f.To = f.stack(sent, scale), f.stack(received, scale)
		f.connect(scale)
	}
	return f
}

// stack lays out the senders, or the receivers, down one side of the chart.
func (f *flow) stack(bytes map[string]int64, scale float64) (ends []flowEnd) {
	gap := (f.Height - ribbonsHeight) / float64(len(bytes))
	y := gap / 2
	for _, node := range slices.Sorted(maps.Keys(bytes)) {
		height := scale * float64(bytes[node])
		ends = append(ends, flowEnd{node, bytes[node], y, max(1, height), y + height/2})
		y += height + gap
	}
	return ends
}

func (f *flow) connect(scale float64) {
	filled := make([]float64, len(f.To))
	for i, from := range f.From {
		left := from.Y
		for j, to := range f.To {
			bytes := f.Rows[i].Bytes[j]
			if bytes <= 0 {
				continue
			}
			right, height := to.Y+filled[j], scale*float64(bytes)
			f.Ribbons = append(f.Ribbons, ribbon{
				Path:  fmt.Sprintf("M0 %.1[1]fC50 %.1[1]f 50 %.1[2]f 100 %.1[2]fV%.1[4]fC50 %.1[4]f 50 %.1[3]f 0 %.1[3]fZ", left, right, left+height, right+height),
				Title: fmt.Sprintf("%s to %s: %s", from.Node, to.Node, size(bytes)),
				Local: from.Node == to.Node,
			})
			left, filled[j] = left+height, filled[j]+height
		}
	}
}
