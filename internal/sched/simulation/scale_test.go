package simulation

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/scheduler"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// BenchmarkScale drives one job through the real scheduler and state, on nodes whose tasks take no time. An event is a report, a tick or
// a fact. The sizes differ tenfold, either in nodes or in tasks.
func BenchmarkScale(b *testing.B) {
	for _, size := range []struct{ nodes, maps, reducers int }{{1000, 10_000, 500}, {1000, 100_000, 5_000}, {100, 100_000, 5_000}} {
		b.Run(fmt.Sprintf("%d-nodes/%dx%d", size.nodes, size.maps, size.reducers), func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				f := newFleet(b, size.nodes, spec.Plan{Blob: "plan", Maps: size.maps, Reducers: size.reducers})
				f.run()
				b.ReportMetric(float64(f.busy.Microseconds())/float64(f.events), "µs/event")
				b.ReportMetric(float64(f.logged)/float64(f.wins), "log-B/task")
				b.ReportMetric(float64(f.heap-before)/(1<<20), "MiB")
				b.ReportMetric(float64(f.rebuild.Milliseconds()), "ms/rebuild")
			}
		})
	}
}

// fleet is a set of nodes that finish every task at once, so that only the leader's time is measured.
type fleet struct {
	b         *testing.B
	plan      spec.Plan
	now       time.Time
	machine   *state.Machine
	scheduler *scheduler.Scheduler
	reports   []link.Report
	pending   []state.Fact
	orders    map[string]link.Orders

	// elected is set once all maps are done. Reducers end some time after that, when the lost maps have run again.
	elected time.Time

	events, wins, logged int
	busy, rebuild        time.Duration
	heap                 uint64
}

func newFleet(b *testing.B, nodes int, plan spec.Plan) *fleet {
	f := &fleet{b: b, plan: plan, now: time.Unix(0, 0), machine: state.NewMachine(), orders: map[string]link.Orders{}}
	for i := range nodes {
		id := fmt.Sprintf("%032d", i)
		f.reports = append(f.reports, link.Report{Node: link.Node{ID: id, Name: id, Boot: "1", Resources: spec.Resources{Slots: 4}}})
	}
	f.pending = []state.Fact{{Job: "job", Accepted: &state.Spec{Output: "/out", Steps: []spec.StepRules{{MapAttempts: 4, ReduceAttempts: 4}}}}}
	return f
}

func (f *fleet) elect(term uint64) {
	var survivors []string
	for _, report := range f.reports {
		survivors = append(survivors, report.Node.ID)
	}
	f.machine.Observe(func(st *state.State) func(state.Batch) {
		f.scheduler = scheduler.New(st, term, f.now, survivors)
		return func(batch state.Batch) { f.scheduler.Applied(f.now, batch.Facts) }
	})
	for i := range f.reports {
		f.report(i)
	}
}

func (f *fleet) event(happen func()) {
	began := time.Now()
	happen()
	decisions := f.scheduler.Decide()
	f.busy += time.Since(began)
	f.events++
	f.pending = append(f.pending, decisions.Facts...)
	for id, orders := range decisions.Orders {
		f.orders[id] = orders
	}
}

func (f *fleet) report(i int) {
	f.reports[i].Serial++
	f.event(func() { f.scheduler.Report(f.now, f.reports[i]) })
}

func (f *fleet) commit() {
	batch := f.pending[:min(len(f.pending), 256)]
	f.pending = f.pending[len(batch):]
	entry, err := state.Encode(state.Batch{Time: f.now, Facts: batch})
	if err != nil {
		f.b.Fatal(err)
	}
	f.logged, f.events = f.logged+len(entry), f.events+len(batch)-1
	for _, fact := range batch {
		if fact.Won != nil {
			f.wins++
		}
	}
	f.event(func() { f.machine.Apply(entry) })
}

func (f *fleet) applyOrders(i int, orders link.Orders) {
	report := &f.reports[i]
	report.Acked, report.Attempts = orders.Stamp, nil
	if feed, fed := orders.Feeds["job"]; fed {
		report.Cursors = map[string]link.Cursor{"job": {Next: feed.From + len(feed.Rows)}}
	}
	for _, id := range orders.Keep {
		result := &spec.Result{Counters: spec.Counters{
			spec.MapInputRecords: 1e6, spec.MapOutputRecords: 1e6, spec.MapOutputBytes: 1e8, spec.MapOutputMaterializedBytes: 1e8,
			spec.SpilledRecords: 1e6, spec.MapSpills: 1, spec.BytesRead: 1e8,
		}, Output: spec.MapOutput{IndexSum: 1 << 31, Digest: 1 << 63}}
		if id.Task.Kind == spec.KindPlan {
			result.Plan = f.plan
		}
		if id.Task.Kind == spec.KindReduce && (f.elected.IsZero() || f.now.Before(f.elected.Add(8*time.Second))) {
			result = nil
		}
		report.Attempts = append(report.Attempts, link.Attempt{Job: "job", ID: id, Result: result})
	}
	f.report(i)
}

// run takes the job to its end, with an election once all maps are done, and the loss of a tenth of the nodes after that.
func (f *fleet) run() {
	f.elect(1)
	for status := (spec.Status{}); !status.State.Ended(); status, _ = f.scheduler.Status("job") {
		for len(f.pending) > 0 {
			f.commit()
		}
		if f.elected.IsZero() && status.Maps.Done > 0 && status.Maps.Done == status.Maps.Total {
			f.elected = f.now
			began := time.Now()
			clear(f.orders)
			f.elect(2)
			f.rebuild, f.heap = time.Since(began), liveHeap()
			f.reports = f.reports[len(f.reports)/10:]
		}
		if f.now = f.now.Add(100 * time.Millisecond); f.now.Unix() > 600 {
			f.b.Fatalf("the job is stuck: %+v", status)
		}
		f.event(func() { f.scheduler.Tick(f.now) })
		for i, report := range f.reports {
			if orders, given := f.orders[report.Node.ID]; given {
				f.applyOrders(i, orders)
			} else {
				f.report(i)
			}
		}
	}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
