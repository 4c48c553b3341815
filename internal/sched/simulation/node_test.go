package simulation

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/spec"
)

// node is a simulated node. Its tracker is real, and its attempts are only timers.
type node struct {
	id         string
	slots      int
	up, paused bool
	boots      int
	tracker    *link.Tracker
	running    []*attempt
	// disk holds the digest of each map output, and outlives a crash.
	disk map[spec.AttemptID]output
	// follows is the leader to which the node reports.
	follows  *leader
	reported time.Time
	news     bool
	drained  bool
	crashed  []link.Crash
}

type output struct {
	job    string
	digest uint64
}

type attempt struct {
	spec.Assignment
	job         *job
	node        *node
	began       time.Time
	whole, left time.Duration
	stopped     bool
	ended       bool

	// For a reducer: where each map's output is, the digests that it has fetched, and since when each fetch has been failing.
	sources map[int]spec.Source
	read    map[int]uint64
	failing map[spec.AttemptID]time.Time
}

func (a *attempt) is(kind spec.Kind) bool { return a.Attempt.Task.Kind == kind }

func (a *attempt) hasCopied() bool { return a.is(spec.KindReduce) && len(a.read) == a.Maps }

func (n *node) awake() bool { return n.up && !n.paused }

func (w *world) node(id string) *node {
	at, err := strconv.Atoi(id[1:])
	w.must(err)
	return w.nodes[at]
}

func (w *world) join(slots int) *node {
	n := &node{id: fmt.Sprint("n", len(w.nodes)), slots: slots, disk: map[spec.AttemptID]output{}}
	w.nodes = append(w.nodes, n)
	w.boot(n)
	return n
}

// boot starts a node, each time at a new address.
func (w *world) boot(n *node) {
	n.boots++
	n.up, n.drained, n.follows = true, false, nil
	n.tracker = &link.Tracker{Crashed: n.crashed, Node: link.Node{
		ID: n.id, Name: n.id, Boot: fmt.Sprint(n.boots), Addr: fmt.Sprintf("%s:%d", n.id, n.boots), Resources: spec.Resources{Slots: n.slots},
	}}
}

func (w *world) crash(n *node) {
	if n.up {
		n.crashed = nil
	}
	for _, a := range n.running {
		a.ended, n.crashed = true, append(n.crashed, link.Crash{Job: a.Job, ID: a.Attempt})
	}
	n.up, n.paused, n.running = false, false, nil
	for _, l := range w.leaders {
		l.gone = l.gone || l.host == n
	}
}

func (w *world) applyOrders(n *node, orders link.Orders) {
	changes, fresh := n.tracker.Apply(orders)
	if !fresh {
		return
	}
	n.news, n.drained = true, n.drained || orders.Drained
	for _, a := range n.running {
		a.stopped = a.stopped || slices.Contains(changes.Stop, a.Attempt)
		if a.is(spec.KindReduce) && orders.Steps[a.Job] == a.Attempt.Task.Step {
			a.learn(changes.Sources[a.Job])
		}
	}
	for id, kept := range n.disk {
		if first, running := orders.Steps[kept.job]; !running || id.Task.Step < first {
			delete(n.disk, id)
		}
	}
}

func (a *attempt) learn(sources iter.Seq[spec.Source]) {
	if sources == nil {
		return
	}
	for source := range sources {
		a.sources[source.Attempt.Task.Index] = source
	}
}

// work runs a node for one tick.
func (w *world) work(n *node) {
	n.running = slices.DeleteFunc(n.running, func(a *attempt) bool { return w.advance(a) })
	for order, ok := n.tracker.Next(); ok; order, ok = n.tracker.Next() {
		w.begin(n, order)
	}
	if len(n.running) > n.slots {
		w.t.Fatalf("%s runs %d attempts in %d slots", n.id, len(n.running), n.slots)
	}

	if l := w.leader(); n.follows != l && !w.cut[[2]*node{l.host, n}] && !w.chance(8*w.noise) {
		n.follows, n.news = l, true
		n.tracker.Reconnect()
	}
	if l := n.follows; l != nil && (n.news || w.now.Sub(n.reported) >= link.Heartbeat) {
		report := n.tracker.Report()
		n.news, n.reported = false, w.now
		w.send(n, l.host, func() {
			if !l.gone {
				l.scheduler.Report(w.now, report)
				w.decide(l)
			}
		})
	}
}

func (w *world) begin(n *node, order spec.Assignment) {
	if w.byID[order.Attempt] != nil {
		w.t.Fatalf("%s began twice", order.Attempt)
	}
	a := &attempt{Assignment: order, job: w.jobs[order.Job], node: n, began: w.now, whole: tickLength}
	if a.is(spec.KindMap) || a.is(spec.KindReduce) {
		a.whole = time.Second
	}
	if a.is(spec.KindPlan) {
		w.checkPrevious(a)
	}
	if a.job.takes != nil {
		a.whole = max(tickLength, a.job.takes(a))
	}
	if a.left = a.whole; a.is(spec.KindReduce) {
		a.sources, a.read, a.failing = map[int]spec.Source{}, map[int]uint64{}, map[spec.AttemptID]time.Time{}
		a.learn(n.tracker.Sources(order.Job))
	}
	n.running, w.launched, w.byID[order.Attempt] = append(n.running, a), append(w.launched, a), a
}

// advance returns true when the attempt has ended. One that was told to stop may do some more work first.
func (w *world) advance(a *attempt) bool {
	tracker := a.node.tracker
	if a.stopped && !w.chance(4*w.noise) {
		return a.end(spec.Result{Failure: spec.Failf(spec.CauseTask, "stopped")})
	}
	if _, given := tracker.Node.Grant(a.Need); a.job.needs[a.Attempt.Task.Kind] > given {
		return a.end(spec.Result{Failure: spec.Failf(spec.CauseRequest, "raise --memory"), Need: a.job.needs[a.Attempt.Task.Kind]})
	}
	if a.is(spec.KindReduce) && !w.copy(a) {
		tracker.Advance(a.Attempt, spec.Progress{Phase: spec.PhaseCopy, Done: float64(len(a.read)) / float64(2*a.Maps)})
		return false
	}
	if a.left -= tickLength; a.left > 0 {
		progress := spec.Progress{Phase: spec.PhaseMap, Done: 1 - a.left.Seconds()/a.whole.Seconds()}
		if a.is(spec.KindReduce) {
			// It merges for the first quarter of its time.
			progress = spec.Progress{Phase: map[bool]spec.Phase{true: spec.PhaseMerge, false: spec.PhaseReduce}[progress.Done < 0.25], Done: (1 + progress.Done) / 2}
			a.node.news = a.node.news || a.left+tickLength == a.whole
		}
		tracker.Advance(a.Attempt, progress)
		return false
	}
	if a.job.fails != nil {
		if failure := a.job.fails(a); failure != nil {
			return a.end(spec.Result{Failure: failure})
		}
	}
	result := w.produce(a)
	if a.job.skips && (a.is(spec.KindMap) || a.is(spec.KindReduce)) {
		result.Counters[spec.SkippedRecords] = 1
	}
	if a.job.counts != 0 && (a.is(spec.KindMap) || a.is(spec.KindReduce)) {
		result.UserCounters = spec.UserCounters{"g": {"n": a.job.counts}}
	}
	w.useCache(a, &result)
	w.revise(a, &result)
	return a.end(result)
}

func (a *attempt) end(result spec.Result) bool {
	a.node.tracker.Finish(a.Attempt, result)
	a.ended, a.node.news = true, true
	return true
}

// copy fetches what a reducer can, and returns true once it has a segment of every map.
func (w *world) copy(a *attempt) bool {
	for index := range a.Maps {
		source, known := a.sources[index]
		if _, have := a.read[index]; have || !known {
			continue
		}
		from := w.node(source.Node)
		reachable := from.awake() && from.tracker.Node.Addr == source.Addr && !w.cut[[2]*node{from, a.node}] && !w.cut[[2]*node{a.node, from}]
		if kept, there := from.disk[source.Attempt]; reachable && there {
			a.read[index] = kept.digest
			continue
		}
		if a.failing[source.Attempt].IsZero() {
			a.failing[source.Attempt] = w.now
		}
		if reachable || w.now.Sub(a.failing[source.Attempt]) > 10*time.Second {
			a.node.tracker.ReportFetchFailure(a.Attempt, spec.FetchFailure{Attempt: source.Attempt, Reason: "missing or unreachable"})
		}
	}
	return len(a.read) == a.Maps
}

func (w *world) produce(a *attempt) spec.Result {
	j, id := a.job, a.Attempt
	switch id.Task.Kind {
	case spec.KindPlan:
		return spec.Result{Plan: spec.Plan{Blob: spec.Hash(id.String()), Maps: j.maps, Reducers: j.reducers, Sampled: j.sampled, Local: j.local}}
	case spec.KindSample:
		return spec.Result{Ranges: spec.Hash(id.String())}
	case spec.KindMap:
		digest := uint64(id.Task.Index)
		if j.random {
			digest = w.rand.Uint64()
		}
		digest, cached := w.throughCache(a, digest)
		a.node.disk[id] = output{j.id, digest}
		return spec.Result{Cached: cached, Output: spec.MapOutput{Digest: digest}, Receipt: id.String(), Counters: spec.Counters{spec.MapSpills: 1, spec.MapOutputBytes: int64(uint32(digest))}}
	case spec.KindReduce:
		for index := range a.Maps {
			j.parts[id.String()] = append(j.parts[id.String()], a.read[index])
		}
		return spec.Result{Receipt: id.String(), Counters: spec.Counters{spec.ReduceInputGroups: 1}}
	case spec.KindPublish:
		w.checkPublish(a)
	case spec.KindAbort:
		w.checkAbort(a)
	}
	return spec.Result{}
}
