package link

import (
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// Ledger is a node's account of its attempts, for one boot. It does no I/O: its callers run the attempts.
type Ledger struct {
	Node    Node
	Crashed []Crash

	reports  uint64
	acked    Stamp
	attempts []*entry
	feeds    map[string]*feedReader
}

type entry struct {
	Attempt
	assignment   spec.Assignment
	begun, taken bool
	// accused holds the map attempts that it has complained of.
	complainedOf map[spec.AttemptID]bool
}

// Changes is what a node must do about new orders, besides starting what Next returns.
type Changes struct {
	Stop []spec.AttemptID
	// Sources holds the news for running reducers, by job.
	Sources map[string][]spec.Source
}

// Obey takes in orders. It returns false, and changes nothing, if they are stale.
func (l *Ledger) Obey(orders Orders) (Changes, bool) {
	if orders.Boot != l.Node.Boot || !l.acked.before(orders.Stamp) {
		return Changes{}, false
	}
	changes := Changes{Sources: l.updateFeeds(orders)}
	l.attempts = slices.DeleteFunc(l.attempts, func(e *entry) bool {
		if e.taken = slices.Contains(orders.Received, e.ID); e.taken || e.Stopping || slices.Contains(orders.Keep, e.ID) {
			return false
		}
		if e.Stopping = e.running(); e.Stopping {
			changes.Stop = append(changes.Stop, e.ID)
		}
		return !e.Stopping
	})
	for _, start := range orders.Start {
		if !l.acked.Covers(start.Attempt) {
			attempt := Attempt{Job: start.Job, ID: start.Attempt, Epoch: start.Epoch}
			l.attempts = append(l.attempts, &entry{Attempt: attempt, assignment: start.Assignment})
		}
	}
	l.acked, l.Crashed = orders.Stamp, nil
	return changes, true
}

// follow brings the feeds up to date. An earlier leader's feed is dropped, since it may name unseated winners.
func (l *Ledger) updateFeeds(orders Orders) map[string][]spec.Source {
	feeds, news := map[string]*feedReader{}, map[string][]spec.Source{}
	for job, step := range orders.Steps {
		f := l.feeds[job]
		if f == nil || f.Step != step || orders.Stamp.Term != l.acked.Term {
			f = &feedReader{Cursor: Cursor{Step: step}}
		}
		feeds[job] = f
		news[job] = f.read(orders.Feeds[job])
	}
	for _, e := range l.attempts {
		if len(news[e.Job]) > 0 {
			e.dropReplacedComplaints(feeds[e.Job])
		}
	}
	l.feeds = feeds
	return news
}

// withdraw drops the complaints of outputs that the feed has replaced. Reports on their way share the old list.
func (e *entry) dropReplacedComplaints(f *feedReader) {
	e.Complaints = slices.DeleteFunc(slices.Clone(e.Complaints), func(c spec.Complaint) bool {
		source, done := f.source(c.Attempt.Task.Index)
		return done && source.Attempt != c.Attempt
	})
}

func (e *entry) running() bool { return e.begun && e.Result == nil }

// Running is the number of slots in use.
func (l *Ledger) Running() int {
	n := 0
	for _, e := range l.attempts {
		if e.running() {
			n++
		}
	}
	return n
}

// Next returns an attempt to begin now, if one waits and a slot is free.
func (l *Ledger) Next() (spec.Assignment, bool) {
	at := slices.IndexFunc(l.attempts, func(e *entry) bool { return !e.begun })
	if at < 0 || l.Running() >= l.Node.Slots {
		return spec.Assignment{}, false
	}
	l.attempts[at].begun = true
	return l.attempts[at].assignment, true
}

// Sources lists where each finished map of a job's step is, for a reducer that begins.
func (l *Ledger) Sources(job string) []spec.Source {
	f := l.feeds[job]
	if f == nil {
		return nil
	}
	sources := make([]spec.Source, 0, len(f.latest))
	for index := range f.latest {
		if source, done := f.source(index); done {
			sources = append(sources, source)
		}
	}
	return sources
}

func (l *Ledger) index(id spec.AttemptID) int {
	return slices.IndexFunc(l.attempts, func(e *entry) bool { return e.ID == id })
}

// Advance notes a running attempt's progress.
func (l *Ledger) Advance(id spec.AttemptID, progress spec.Progress) {
	l.attempts[l.index(id)].Progress = progress
}

// Complain notes that a running reducer cannot get a map's output.
func (l *Ledger) Complain(id spec.AttemptID, complaint spec.Complaint) {
	e := l.attempts[l.index(id)]
	if e.complainedOf == nil {
		e.complainedOf = map[spec.AttemptID]bool{}
	}
	if !e.complainedOf[complaint.Attempt] {
		e.complainedOf[complaint.Attempt], e.Complained = true, true
		e.Complaints = append(e.Complaints, complaint)
	}
}

// Finish frees a running attempt's slot. Its result is reported until the leader lets it go.
func (l *Ledger) Finish(id spec.AttemptID, result spec.Result) {
	at := l.index(id)
	if l.attempts[at].Stopping {
		l.attempts = slices.Delete(l.attempts, at, at+1)
		return
	}
	l.attempts[at].Result = &result
}

// Reconnect precedes the first report on a new link, whose leader may have none of the results.
func (l *Ledger) Reconnect() {
	for _, e := range l.attempts {
		e.taken = false
	}
}

// Report returns the next report.
func (l *Ledger) Report() Report {
	l.reports++
	report := Report{Node: l.Node, Serial: l.reports, Acked: l.acked, Crashed: l.Crashed, Cursors: map[string]Cursor{}}
	for _, e := range l.attempts {
		if !e.taken {
			report.Attempts = append(report.Attempts, e.Attempt)
		}
	}
	for job, f := range l.feeds {
		if f.Next > 0 {
			report.Cursors[job] = f.Cursor
		}
	}
	return report
}
