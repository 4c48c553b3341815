package simulation

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/node/internal/link"
	"github.com/shuffled/shuffled/node/internal/scheduler"
	"github.com/shuffled/shuffled/node/internal/state"
)

// BenchmarkScale drives one job through the real scheduler and state, on 1,000 nodes whose tasks take no time.
// The two sizes differ a hundredfold in maps times reducers, and tenfold in tasks.
func BenchmarkScale(b *testing.B) {
	for _, size := range [][2]int{{10_000, 500}, {100_000, 5_000}} {
		b.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				f := newFleet(b, 1000, api.Plan{Blob: "plan", Maps: size[0], Reducers: size[1]})
				f.run()
				b.ReportMetric(float64(f.busy.Microseconds())/float64(f.events), "µs/event")
				b.ReportMetric(float64(f.logged)/float64(size[0]+size[1]), "log-B/task")
				b.ReportMetric(float64(f.heap)/(1<<20), "MiB")
				b.ReportMetric(float64(f.rebuild.Milliseconds()), "ms/rebuild")
			}
		})
	}
}

// fleet is nodes that do as they are told at once, so that all the time that passes is the leader's.
type fleet struct {
	b         *testing.B
	plan      api.Plan
	now       time.Time
	machine   *state.Machine
	scheduler *scheduler.Scheduler
	reports   []link.Report
	pending   []state.Fact
	orders    map[string]link.Orders

	events, logged int
	busy, rebuild  time.Duration
	heap           uint64
}

func newFleet(b *testing.B, nodes int, plan api.Plan) *fleet {
	f := &fleet{b: b, plan: plan, now: time.Unix(0, 0), machine: state.NewMachine(), orders: map[string]link.Orders{}}
	for i := range nodes {
		id := fmt.Sprintf("%032d", i)
		f.reports = append(f.reports, link.Report{Node: link.Node{ID: id, Name: id, Boot: "1", Resources: api.Resources{Slots: 4}}})
	}
	f.pending = []state.Fact{{Job: "job", Accepted: &state.Spec{Output: "/out", Steps: []state.StepSpec{{MapAttempts: 4, ReduceAttempts: 4}}}}}
	return f
}

func (f *fleet) elect(term uint64) {
	f.machine.Observe(func(st *state.State) func(state.Batch) {
		f.scheduler = scheduler.New(st, term, f.now)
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
	f.logged += len(entry)
	f.event(func() { f.machine.Apply(entry) })
}

func (f *fleet) obey(i int, orders link.Orders) {
	report := &f.reports[i]
	report.Obeyed, report.Attempts = orders.Stamp, nil
	if feed, fed := orders.Feeds["job"]; fed {
		report.Cursors = map[string]link.Cursor{"job": {Next: feed.From + len(feed.Sources)}}
	}
	for _, id := range orders.Keep {
		result := &api.Result{Counters: api.Counters{
			api.MapInputRecords: 1e6, api.MapOutputRecords: 1e6, api.MapOutputBytes: 1e8, api.MapOutputMaterializedBytes: 1e8,
			api.SpilledRecords: 1e6, api.MapSpills: 1, api.BytesRead: 1e8,
		}, Output: api.MapOutput{IndexSum: 1 << 31, Digest: 1 << 63}}
		if id.Task.Kind == api.KindPlan {
			result.Plan = f.plan
		}
		if id.Task.Kind == api.KindReduce && report.Cursors["job"].Next < f.plan.Maps {
			result = nil
		}
		report.Attempts = append(report.Attempts, link.Attempt{Job: "job", ID: id, Result: result})
	}
	f.report(i)
}

// run takes the job to its end, with an election once all maps are done.
func (f *fleet) run() {
	f.elect(1)
	for status := (api.Status{}); !status.State.Ended(); status, _ = f.scheduler.Status("job") {
		for len(f.pending) > 0 {
			f.commit()
		}
		if f.rebuild == 0 && status.Maps.Done > 0 && status.Maps.Done == status.Maps.Total {
			began := time.Now()
			clear(f.orders)
			f.elect(2)
			f.rebuild, f.heap = time.Since(began), liveHeap()
		}
		if f.now = f.now.Add(100 * time.Millisecond); f.now.Unix() > 60 {
			f.b.Fatalf("the job is stuck: %+v", status)
		}
		f.event(func() { f.scheduler.Tick(f.now) })
		for i, report := range f.reports {
			if orders, due := f.orders[report.Node.ID]; due {
				delete(f.orders, report.Node.ID)
				f.obey(i, orders)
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
