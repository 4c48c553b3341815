package web

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// minWindow is the shortest time that the timeline zooms to.
const minWindow = 10 * time.Millisecond

// window is the time range of a job that its timeline shows. Its durations are measured from origin.
type window struct {
	origin          time.Time
	from, to, whole time.Duration
	query           url.Values
}

// tick is a labelled mark on the time axis.
type tick struct {
	X     widthShare
	Label string
}

// newWindow reads a query such as time=1.5s..3s. Without one, the window covers every attempt, even if the nodes' clocks disagree.
func newWindow(status spec.Status, attempts []spec.Attempt, now time.Time, query url.Values) window {
	w := window{origin: cmp.Or(status.Started, attempts[0].Started), query: query}
	end := cmp.Or(status.Ended, now)
	for i := range attempts {
		if a := &attempts[i]; a.Started.Before(w.origin) {
			w.origin = a.Started
		}
		if ended := endOf(&attempts[i], now); ended.After(end) {
			end = ended
		}
	}
	w.whole = max(end.Sub(w.origin), minWindow)
	w.to = w.whole

	fromText, toText, _ := strings.Cut(query.Get("time"), "..")
	from, err := time.ParseDuration(fromText)
	if to, also := time.ParseDuration(toText); err == nil && also == nil {
		w.from, w.to = w.fit(from, to)
	}
	return w
}

// fit shifts a range so that it lies within the job's duration, and keeps its length if it can.
func (w window) fit(from, to time.Duration) (time.Duration, time.Duration) {
	length := min(max(to-from, minWindow), w.whole)
	from = min(max(from, 0), w.whole-length)
	return from, from + length
}

func (w window) shows(start, end time.Time) bool {
	return end.Sub(w.origin) >= w.from && start.Sub(w.origin) <= w.to
}

func (w window) place(t time.Time) widthShare { return w.at(t.Sub(w.origin)) }

func (w window) at(d time.Duration) widthShare {
	return min(max(widthShare(d-w.from)/widthShare(w.to-w.from), 0), 1)
}

// extent returns the position and width of a time range. The width is at least minWidth.
func (w window) extent(start, end time.Time) (x, width widthShare) {
	x = min(w.place(start), 1-minWidth)
	return x, max(w.place(end)-x, minWidth)
}

// ticks returns the marks of the time axis: at most six, at multiples of a round interval.
func (w window) ticks() (ticks []tick) {
	step := roundAbove((w.to - w.from) / 6)
	for d := (w.from + step - 1) / step * step; w.at(d) < 0.9; d += step {
		label := d.String()
		if strings.HasSuffix(label, "m0s") {
			label = strings.Replace(strings.TrimSuffix(label, "0s"), "h0m", "h", 1)
		}
		ticks = append(ticks, tick{w.at(d), label})
	}
	return ticks
}

func roundAbove(d time.Duration) time.Duration {
	for _, scale := range []struct {
		unit      time.Duration
		multiples []time.Duration
	}{
		{time.Millisecond, []time.Duration{2, 5, 10, 20, 50, 100, 200, 500}},
		{time.Second, []time.Duration{1, 2, 5, 10, 15, 30}},
		{time.Minute, []time.Duration{1, 2, 5, 10, 15, 30}},
	} {
		for _, n := range scale.multiples {
			if n*scale.unit >= d {
				return n * scale.unit
			}
		}
	}
	return d.Truncate(time.Hour) + time.Hour
}

func (w window) zoomLinks() []link {
	length := w.to - w.from
	choice := func(label string, from, to time.Duration) link {
		if from, to = w.fit(from, to); from == w.from && to == w.to {
			return link{Label: label}
		}
		return link{Label: label, URL: w.link(from, to)}
	}
	return []link{
		choice("Earlier", w.from-length/2, w.to-length/2),
		choice("Zoom in", w.from+length/3, w.to-length/3),
		choice("Zoom out", w.from-length, w.to+length),
		choice("Later", w.from+length/2, w.to+length/2),
		choice("All", 0, w.whole),
	}
}

// link returns the URL of another window. A window that covers the whole job keeps growing while the job runs.
func (w window) link(from, to time.Duration) string {
	stretch := "all"
	if from, to = w.fit(from, to); to-from < w.whole {
		stretch = from.String() + ".." + to.String()
	}
	return withParam(w.query, "time", stretch) + "#timeline"
}
