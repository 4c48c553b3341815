package link

import (
	"iter"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// Tracker keeps track of a node's attempts for the life of its process: it applies orders and writes reports. It does no I/O. Its caller
// runs the attempts, and tells it how they go.
type Tracker struct {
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
	// failedFetches holds the map attempts whose output this reducer has failed to fetch, so that each is reported once.
	failedFetches map[spec.AttemptID]bool
}

// Changes is what a node must do about new orders, besides starting the attempts that Next returns.
type Changes struct {
	Stop []spec.AttemptID
	// Sources holds the newly finished maps, by job ID, to be passed to running reducers. A job without news has none.
	Sources map[string]iter.Seq[spec.Source]
}

// Apply applies orders. It returns false, and changes nothing, if they are older than the last ones or meant for an earlier process.
func (t *Tracker) Apply(orders Orders) (Changes, bool) {
	if orders.Boot != t.Node.Boot || !t.acked.before(orders.Stamp) {
		return Changes{}, false
	}
	changes := Changes{Sources: t.updateFeeds(orders)}
	t.attempts = slices.DeleteFunc(t.attempts, func(e *entry) bool {
		if e.taken = slices.Contains(orders.Received, e.ID); e.taken || e.Stopping || slices.Contains(orders.Keep, e.ID) {
			return false
		}
		if e.Stopping = e.running(); e.Stopping {
			changes.Stop = append(changes.Stop, e.ID)
		}
		return !e.Stopping
	})
	for _, start := range orders.Start {
		if !t.acked.Covers(start.Attempt) {
			attempt := Attempt{Job: start.Job, ID: start.Attempt, Epoch: start.Epoch, Unfetchable: start.Unfetchable, Need: start.Need}
			t.attempts = append(t.attempts, &entry{Attempt: attempt, assignment: start.Assignment})
		}
	}
	t.acked, t.Crashed = orders.Stamp, nil
	return changes, true
}

// updateFeeds reads the feeds in the orders, and returns the new completions. An earlier leader's feed is dropped, since it may name map
// attempts that have been replaced since.
func (t *Tracker) updateFeeds(orders Orders) map[string]iter.Seq[spec.Source] {
	feeds, news := map[string]*feedReader{}, map[string]iter.Seq[spec.Source]{}
	for job, step := range orders.Steps {
		f := t.feeds[job]
		if f == nil || f.Step != step || orders.Stamp.Term != t.acked.Term {
			f = &feedReader{Cursor: Cursor{Step: step}}
		}
		feeds[job] = f
		news[job] = f.read(orders.Feeds[job])
	}
	for _, e := range t.attempts {
		if news[e.Job] != nil {
			e.dropStaleFetchFailures(feeds[e.Job])
		}
	}
	t.feeds = feeds
	return news
}

// dropStaleFetchFailures forgets the fetch failures of map outputs that a rerun has replaced. It works on a copy of the list, because
// reports that are being sent share the old one.
func (e *entry) dropStaleFetchFailures(f *feedReader) {
	e.FetchFailures = slices.DeleteFunc(slices.Clone(e.FetchFailures), func(c spec.FetchFailure) bool {
		source, done := f.source(c.Attempt.Task.Index)
		return done && source.Attempt != c.Attempt
	})
}

func (e *entry) running() bool { return e.begun && e.Result == nil }

// Running is the number of slots in use.
func (t *Tracker) Running() int {
	n := 0
	for _, e := range t.attempts {
		if e.running() {
			n += t.Node.SlotsFor(e.Need)
		}
	}
	return n
}

// Next returns an attempt to start now, if one is waiting and the slots that it takes are free.
func (t *Tracker) Next() (spec.Assignment, bool) {
	at := slices.IndexFunc(t.attempts, func(e *entry) bool { return !e.begun })
	if at < 0 || t.Running()+t.Node.SlotsFor(t.attempts[at].Need) > t.Node.Slots {
		return spec.Assignment{}, false
	}
	t.attempts[at].begun = true
	return t.attempts[at].assignment, true
}

// Sources yields where the output of each finished map of a job's current step is, for a reducer that is starting.
func (t *Tracker) Sources(job string) iter.Seq[spec.Source] {
	return func(yield func(spec.Source) bool) {
		f := t.feeds[job]
		for index := 0; f != nil && index < len(f.latest); index++ {
			if source, done := f.source(index); done && !yield(source) {
				return
			}
		}
	}
}

func (t *Tracker) index(id spec.AttemptID) int {
	return slices.IndexFunc(t.attempts, func(e *entry) bool { return e.ID == id })
}

// Advance notes a running attempt's progress.
func (t *Tracker) Advance(id spec.AttemptID, progress spec.Progress) {
	t.attempts[t.index(id)].Progress = progress
}

// ReportFetchFailure records that a running reducer cannot fetch a map's output.
func (t *Tracker) ReportFetchFailure(id spec.AttemptID, failure spec.FetchFailure) {
	e := t.attempts[t.index(id)]
	if e.failedFetches == nil {
		e.failedFetches = map[spec.AttemptID]bool{}
	}
	if !e.failedFetches[failure.Attempt] {
		e.failedFetches[failure.Attempt], e.FetchFailed = true, true
		e.FetchFailures = append(e.FetchFailures, failure)
	}
}

// Finish frees a running attempt's slot. Its result is in every report until the leader confirms that it has it.
func (t *Tracker) Finish(id spec.AttemptID, result spec.Result) {
	at := t.index(id)
	if t.attempts[at].Stopping {
		t.attempts = slices.Delete(t.attempts, at, at+1)
		return
	}
	t.attempts[at].Result = &result
}

// Reconnect must be called before the first report on a new connection. All results are then reported again, since a new leader may have
// none of them.
func (t *Tracker) Reconnect() {
	for _, e := range t.attempts {
		e.taken = false
	}
}

func (t *Tracker) Report() Report {
	t.reports++
	report := Report{Node: t.Node, Serial: t.reports, Acked: t.acked, Crashed: t.Crashed, Cursors: map[string]Cursor{}}
	for _, e := range t.attempts {
		if !e.taken {
			report.Attempts = append(report.Attempts, e.Attempt)
		}
	}
	for job, f := range t.feeds {
		if f.Next > 0 {
			report.Cursors[job] = f.Cursor
		}
	}
	return report
}
