package link

import (
	"slices"

	"github.com/shuffled/shuffled/internal/api"
)

// Ledger is a node's account of its attempts, for one boot. It does no I/O: its callers run the attempts.
type Ledger struct {
	Node Node

	reports  uint64
	obeyed   Stamp
	attempts []*entry
	feeds    map[string]*feed
}

type entry struct {
	Attempt
	assignment api.Assignment
	begun      bool
}

type feed struct {
	Cursor
	latest map[int]api.Source // by map
}

// Changes is what a node must do about new orders, besides starting what Next returns.
type Changes struct {
	Stop []api.AttemptID
	// Sources holds the news for running reducers, by job.
	Sources map[string][]api.Source
}

// Obey takes in orders. It returns false, and changes nothing, if they are stale.
func (l *Ledger) Obey(orders Orders) (Changes, bool) {
	if orders.Boot != l.Node.Boot || !l.obeyed.before(orders.Stamp) {
		return Changes{}, false
	}
	changes := Changes{Sources: l.follow(orders)}
	l.attempts = slices.DeleteFunc(l.attempts, func(e *entry) bool {
		if e.Stopping || slices.Contains(orders.Keep, e.ID) {
			return false
		}
		if e.Stopping = e.running(); e.Stopping {
			changes.Stop = append(changes.Stop, e.ID)
		}
		return !e.Stopping
	})
	for _, start := range orders.Start {
		if !l.obeyed.Covers(start.Attempt) {
			attempt := Attempt{Job: start.Job, ID: start.Attempt, Epoch: start.Epoch}
			l.attempts = append(l.attempts, &entry{Attempt: attempt, assignment: start.Assignment})
		}
	}
	l.obeyed = orders.Stamp
	return changes, true
}

// follow brings the feeds up to date. An earlier leader's feed is dropped, since it may name unseated winners.
func (l *Ledger) follow(orders Orders) map[string][]api.Source {
	feeds, news := map[string]*feed{}, map[string][]api.Source{}
	for job, step := range orders.Steps {
		f := l.feeds[job]
		if f == nil || f.Step != step || orders.Stamp.Term != l.obeyed.Term {
			f = &feed{Cursor: Cursor{Step: step}, latest: map[int]api.Source{}}
		}
		feeds[job] = f
		more := orders.Feeds[job]
		if known := f.Next - more.From; known >= 0 && known < len(more.Sources) {
			news[job] = more.Sources[known:]
			for _, source := range news[job] {
				f.latest[source.Attempt.Task.Index] = source
			}
			f.Next += len(news[job])
		}
	}
	l.feeds = feeds
	return news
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
func (l *Ledger) Next() (api.Assignment, bool) {
	at := slices.IndexFunc(l.attempts, func(e *entry) bool { return !e.begun })
	if at < 0 || l.Running() >= l.Node.Slots {
		return api.Assignment{}, false
	}
	l.attempts[at].begun = true
	return l.attempts[at].assignment, true
}

// Sources lists where each finished map of a job's step is, for a reducer that begins.
func (l *Ledger) Sources(job string) []api.Source {
	var sources []api.Source
	if f := l.feeds[job]; f != nil {
		for _, source := range f.latest {
			sources = append(sources, source)
		}
	}
	slices.SortFunc(sources, func(a, b api.Source) int { return a.Attempt.Task.Index - b.Attempt.Task.Index })
	return sources
}

func (l *Ledger) index(id api.AttemptID) int {
	return slices.IndexFunc(l.attempts, func(e *entry) bool { return e.ID == id })
}

// Advance notes a running attempt's progress.
func (l *Ledger) Advance(id api.AttemptID, progress api.Progress) {
	l.attempts[l.index(id)].Progress = progress
}

// Complain notes that a running reducer cannot get a map's output.
func (l *Ledger) Complain(id api.AttemptID, complaint api.Complaint) {
	e := l.attempts[l.index(id)]
	others := slices.DeleteFunc(slices.Clone(e.Complaints), func(c api.Complaint) bool { return c.Attempt.Task == complaint.Attempt.Task })
	e.Complaints = append(others, complaint)
}

// Finish frees a running attempt's slot. Its result is reported until the leader lets it go.
func (l *Ledger) Finish(id api.AttemptID, result api.Result) {
	at := l.index(id)
	if l.attempts[at].Stopping {
		l.attempts = slices.Delete(l.attempts, at, at+1)
		return
	}
	l.attempts[at].Result = &result
}

// Report returns the next report.
func (l *Ledger) Report() Report {
	l.reports++
	report := Report{Node: l.Node, Serial: l.reports, Obeyed: l.obeyed, Cursors: map[string]Cursor{}}
	for _, e := range l.attempts {
		report.Attempts = append(report.Attempts, e.Attempt)
	}
	for job, f := range l.feeds {
		if f.Next > 0 {
			report.Cursors[job] = f.Cursor
		}
	}
	return report
}
