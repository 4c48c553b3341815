package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

const (
	// minWidth is about two pixels. Nothing narrower is drawn, neither a bar nor a gap within a phase.
	minWidth widthShare = 0.002
	// With more than joinThreshold attempts in view, short adjacent ones are joined into bars up to joinedWidth wide.
	joinThreshold            = 400
	joinedWidth   widthShare = 0.012
)

// timeline is a job's attempts in a window of time, with a lane for each slot.
type timeline struct {
	Nodes     []nodeLanes
	Ticks     []tick
	Elections []tick
	Phases    []phaseTime
	Zoom      []link
	// Joined says that some bars stand for several attempts. Dense says that there are too many lanes for the usual height.
	Joined, Dense bool
}

type nodeLanes struct {
	Name  string
	Lanes [][]bar
}

// bar is an attempt, or several short ones that followed each other in one slot.
type bar struct {
	X, Width    widthShare
	Title, URL  string
	State       spec.State
	Speculative bool
	Parts       []part
}

// Middle is where the mark of a bar's state goes.
func (b bar) Middle() widthShare { return b.X + b.Width/2 }

type part struct {
	Phase    spec.Phase
	X, Width widthShare
}

type slot struct {
	node   string
	number int
}

// newTimeline returns nil for a job that has run nothing yet.
func newTimeline(status spec.Status, attempts []spec.Attempt, now time.Time, path string, query url.Values) *timeline {
	if len(attempts) == 0 {
		return nil
	}
	w := newWindow(status, attempts, now, query)
	lanes, inView := map[slot][]*spec.Attempt{}, 0
	all := make([]*spec.Attempt, len(attempts))
	for i := range attempts {
		a := &attempts[i]
		all[i] = a
		lane := lanes[slot{a.Node, a.Slot}]
		if w.shows(a.Started, endOf(a, now)) {
			lane, inView = append(lane, a), inView+1
		}
		lanes[slot{a.Node, a.Slot}] = lane
	}

	t := &timeline{Ticks: w.ticks(), Phases: timeByPhase(all, now), Dense: len(lanes) > 24}
	if path != "" {
		t.Zoom = w.zoomLinks()
	}
	for _, election := range status.Elections {
		if w.shows(election.Time, election.Time) {
			label := election.Leader + " elected at " + printable.Duration(election.Time.Sub(w.origin))
			t.Elections = append(t.Elections, tick{w.place(election.Time), label})
		}
	}
	draw := renderer{window: w, now: now, path: path}
	bySlot := func(a, b slot) int { return cmp.Or(strings.Compare(a.node, b.node), cmp.Compare(a.number, b.number)) }
	for _, s := range slices.SortedFunc(maps.Keys(lanes), bySlot) {
		if len(t.Nodes) == 0 || t.Nodes[len(t.Nodes)-1].Name != s.node {
			t.Nodes = append(t.Nodes, nodeLanes{Name: s.node})
		}
		node, bars := &t.Nodes[len(t.Nodes)-1], draw.lane(lanes[s], inView > joinThreshold)
		node.Lanes, t.Joined = append(node.Lanes, bars), t.Joined || len(bars) < len(lanes[s])
	}
	return t
}

// renderer draws attempts into a window.
type renderer struct {
	window
	now  time.Time
	path string
}

func (p renderer) lane(attempts []*spec.Attempt, join bool) (bars []bar) {
	slices.SortFunc(attempts, func(a, b *spec.Attempt) int { return a.Started.Compare(b.Started) })
	for len(attempts) > 0 {
		n := 1
		for join && n < len(attempts) && p.joins(attempts[0], attempts[n]) {
			n++
		}
		bars, attempts = append(bars, p.bar(attempts[:n])), attempts[n:]
	}
	// Draw failed and lost attempts last, so that their neighbours do not cover them.
	rank := map[spec.State]int{spec.Failed: 2, spec.Lost: 1}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(rank[a.State], rank[b.State]) })
	return bars
}

// joins reports whether two attempts may share a bar: they must look alike, and together be no wider than joinedWidth.
func (p renderer) joins(first, next *spec.Attempt) bool {
	return first.ID.Task.Step == next.ID.Task.Step && first.ID.Task.Kind == next.ID.Task.Kind &&
		first.State == next.State && first.Speculative == next.Speculative &&
		p.place(endOf(next, p.now))-p.place(first.Started) <= joinedWidth
}

func (p renderer) bar(attempts []*spec.Attempt) bar {
	first := attempts[0]
	start, end := first.Started, endOf(attempts[len(attempts)-1], p.now)
	b := bar{State: first.State, Speculative: first.Speculative}
	b.X, b.Width = p.extent(start, end)
	took := printable.Duration(end.Sub(start))
	if len(attempts) > 1 {
		b.Title = fmt.Sprintf("%d %s attempts from %s on: %s, %s together", len(attempts), first.ID.Task.Kind, first.ID, first.State, took)
		b.Parts = b.divide(timeByPhase(attempts, p.now), end.Sub(start))
		b.URL = p.link(start.Sub(p.origin)-2*end.Sub(start), end.Sub(p.origin)+2*end.Sub(start))
	} else {
		b.Title = strings.TrimSuffix(fmt.Sprintf("%s: %s, %s; %s", first.ID, first.State, took, noteOn(first)), "; ")
		b.Parts, b.URL = p.parts(first), p.path+"/"+first.ID.String()
	}
	if p.path == "" {
		b.URL = ""
	}
	rank := map[spec.Phase]int{spec.PhaseSpill: 1, spec.PhaseMerge: 1}
	slices.SortStableFunc(b.Parts, func(a, b part) int { return rank[a.Phase] - rank[b.Phase] })
	return b
}

// divide gives each phase its share of a bar of several attempts. What is left was overhead.
func (b bar) divide(times []phaseTime, whole time.Duration) (parts []part) {
	x := b.X
	for _, t := range times {
		if t.Phase != overhead && t.Spent > 0 {
			width := min(max(b.Width*widthShare(t.Spent)/widthShare(max(whole, 1)), minWidth/2), b.Width)
			parts = append(parts, part{t.Phase, min(x, b.X+b.Width-width), width})
			x += width
		}
	}
	return parts
}

// parts returns an attempt's spans as parts of its bar. Spans of one phase are joined if the gap between them is too small to see.
func (p renderer) parts(a *spec.Attempt) []part {
	var byPhase [len(phases)][]part
	for _, span := range spansOf(a, p.now) {
		start, end := a.Started.Add(span.Start), a.Started.Add(span.End)
		if i := slices.Index(phases[:], span.Phase); i >= 0 && p.shows(start, end) {
			x, width := p.extent(start, end)
			byPhase[i] = extend(byPhase[i], part{span.Phase, x, width})
		}
	}
	return slices.Concat(byPhase[:]...)
}

func extend(parts []part, next part) []part {
	if len(parts) > 0 {
		if last := &parts[len(parts)-1]; next.X >= last.X && next.X <= last.X+last.Width+minWidth {
			last.Width = max(last.Width, next.X+next.Width-last.X)
			return parts
		}
	}
	return append(parts, next)
}
