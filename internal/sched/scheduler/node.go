package scheduler

import (
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// A node is dead after nodeTimeout without a report, or after suspectedNodeTimeout if gossip also thinks that it is down.
	nodeTimeout          = 6 * time.Second
	suspectedNodeTimeout = 3 * link.Heartbeat
	// forgetNodeAfter is how long the scheduler remembers a node that does not report.
	forgetNodeAfter = time.Hour
)

type node struct {
	link.Node
	// A node that is neither reporting nor dead has not yet reported to this leader, which knows it only as the holder of map output.
	reporting, dead bool
	suspected       bool
	lastReport      time.Time
	reports         map[string]uint64 // the serial of the last report, by Boot
	cursors         map[string]link.Cursor

	attempts []*attempt
	// unwanted counts the slots occupied by attempts that this leader did not adopt, and that the node is being told to stop.
	unwanted int

	// The serials of the last orders that told the node something new, and of the last that it has acknowledged. A repetition does not
	// count as new, or a node whose answers take longer than repeatOrdersAfter would never catch up.
	sent, acked uint64
	sentAt      time.Time
	hasNews     bool
	drained     bool

	faults           int
	blacklistedUntil time.Time
	// lastLocal is when the node last got a map whose input it holds.
	lastLocal time.Time
}

func (n *node) working() bool          { return n.reporting && !n.Draining }
func (n *node) hasUnackedOrders() bool { return n.reporting && n.acked < n.sent }

func (n *node) attempt(id spec.AttemptID) *attempt {
	if at := slices.IndexFunc(n.attempts, func(a *attempt) bool { return a.id == id }); at >= 0 {
		return n.attempts[at]
	}
	return nil
}

func (n *node) free() int {
	free := n.Slots - n.unwanted
	for _, a := range n.attempts {
		if a.busy() {
			free -= n.SlotsFor(a.need)
		}
	}
	return free
}

func (s *Scheduler) find(id string) (int, bool) {
	return slices.BinarySearchFunc(s.nodes, id, func(n *node, id string) int { return strings.Compare(n.ID, id) })
}

func (s *Scheduler) node(id string) *node {
	at, found := s.find(id)
	if !found {
		s.nodes = slices.Insert(s.nodes, at, &node{Node: link.Node{ID: id}, lastReport: s.now, reports: map[string]uint64{}})
	}
	return s.nodes[at]
}

// usableSlots is the node's slots, or 0 if it takes no work.
func (n *node) usableSlots() int { return n.Slots * oneIf(n.working()) }

// Report handles a node's report, which is also its heartbeat.
func (s *Scheduler) Report(now time.Time, report link.Report) {
	s.now = now
	n := s.node(report.Node.ID)
	if report.Serial <= n.reports[report.Node.Boot] {
		return
	}
	returned := !n.reporting || n.Boot != report.Node.Boot
	if returned {
		s.dropAttempts(n)
	}
	s.slots -= n.usableSlots()
	n.Node, n.reports[report.Node.Boot], n.lastReport = report.Node, report.Serial, now
	n.reporting, n.dead = true, false
	s.slots += n.usableSlots()
	s.draining.set(n, n.Draining || n.drained)
	n.acked, n.cursors = 0, nil
	if report.Acked.Term == s.term {
		n.acked, n.cursors = report.Acked.Serial, report.Cursors
	}
	if returned {
		n.suspected = false
		delete(s.awaited, n.ID)
		s.notify(n)
		s.restoreOutputs(n)
		for _, crash := range report.Crashed {
			if j := s.job(crash.Job); j != nil {
				s.propose(j, state.Fact{Crashed: &crash.ID})
			}
		}
		for _, reported := range report.Attempts {
			s.adopt(n, reported)
		}
	}
	s.reconcile(n, report)
	s.withFreeSlots.set(n, n.free() > 0) // Nothing but a node's own report frees one of its slots.
}

// reconcile compares the attempts that a node has with those that it should have.
func (s *Scheduler) reconcile(n *node, report link.Report) {
	n.unwanted = 0
	for _, reported := range report.Attempts {
		if a := n.attempt(reported.ID); a != nil {
			s.update(a, reported)
		} else if reported.Result == nil {
			n.unwanted += n.SlotsFor(reported.Need)
		}
	}
	for _, a := range slices.Clone(n.attempts) {
		gone := !slices.ContainsFunc(report.Attempts, func(reported link.Attempt) bool { return reported.ID == a.id })
		if gone && a.busy() && report.Acked.Covers(a.id) {
			s.stop(a)
			s.remove(a)
		}
	}
}

func (s *Scheduler) update(a *attempt, reported link.Attempt) {
	a.start = nil
	if a.state != running {
		return
	}
	if reported.Progress.Done > a.progress.Done {
		a.lastProgress = s.now
	}
	a.progress = reported.Progress
	a.setState(running)
	if a.copying() || reported.Result != nil && reported.Result.Failure != nil {
		for _, failure := range reported.FetchFailures {
			s.fetchFailed(a.job, a.node, failure)
		}
	}
	if reported.Result != nil {
		s.finish(a, reported)
	}
}

// Suspect passes on gossip's opinion of a node. It is only a hint: a node that reports is alive.
func (s *Scheduler) Suspect(id string, suspected bool) {
	if at, found := s.find(id); found {
		s.nodes[at].suspected = suspected
	}
}

// expireDeadNodes declares dead the nodes whose reports have timed out. Their attempts and their map output are given up.
func (s *Scheduler) expireDeadNodes() {
	for _, n := range s.nodes {
		if silence := s.now.Sub(n.lastReport); !n.dead && (silence > nodeTimeout || n.suspected && silence > suspectedNodeTimeout) {
			s.slots -= n.usableSlots()
			n.reporting, n.dead, n.drained = false, true, false
			s.draining.set(n, false)
			s.dropAttempts(n)
			s.rerunLostMaps(n)
		}
	}
	s.nodes = slices.DeleteFunc(s.nodes, func(n *node) bool { return s.now.Sub(n.lastReport) > forgetNodeAfter })
}

// dropAttempts gives up what was running on a node that died or restarted.
func (s *Scheduler) dropAttempts(n *node) {
	for _, a := range slices.Clone(n.attempts) {
		if a.busy() {
			s.stop(a)
			s.remove(a)
		}
	}
}

// Nodes describes the nodes that have reported to this leader, by ID.
func (s *Scheduler) Nodes() map[string]spec.Node {
	nodes := map[string]spec.Node{}
	for _, n := range s.nodes {
		view := spec.Node{Name: n.Name, Addr: n.Addr, State: spec.Alive, Running: n.Slots - n.free(), Resources: n.Resources}
		switch {
		case n.Boot == "":
			continue
		case n.dead:
			view.State, view.Running = spec.Dead, 0
		case n.Draining:
			view.State = spec.Draining
		}
		nodes[n.ID] = view
	}
	return nodes
}
