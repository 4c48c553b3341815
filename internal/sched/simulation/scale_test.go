package simulation

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/scheduler"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// BenchmarkScale drives one job through the real scheduler and state. An event is a report, a tick or a fact. In the first three sizes,
// which differ tenfold in nodes or in tasks, a task takes no time. The last has the default maps and reducers of a sort of 100 TB. Its
// tasks take minutes, as they would, so that the heartbeats count, and the news of each few maps goes to every node by itself.
func BenchmarkScale(b *testing.B) {
	for _, size := range []fleetSize{
		{1000, 4, 10_000, 500, 0}, {1000, 4, 100_000, 5_000, 0}, {100, 4, 100_000, 5_000, 0}, {1000, 32, 10_000, 6_906, 150 * time.Second},
	} {
		b.Run(fmt.Sprintf("%d-nodes/%dx%d", size.nodes, size.maps, size.reducers), func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				f := newFleet(b, size)
				f.run()
				b.ReportMetric(float64(f.busy.Microseconds())/float64(f.events), "µs/event")
				b.ReportMetric(float64(f.logged)/float64(f.wins), "log-B/task")
				b.ReportMetric(float64(f.heap-before)/(1<<20), "MiB")
				b.ReportMetric(float64(f.rebuild.Milliseconds()), "ms/rebuild")
				if size.taskTime > 0 {
					b.ReportMetric(float64(f.now.Unix()), "s-simulated")
					b.ReportMetric(f.busy.Seconds(), "s-deciding")
					b.ReportMetric(f.coding.Seconds(), "s-coding")
					b.ReportMetric(f.busiest.Seconds(), "s-in-busiest-second")
					b.ReportMetric(float64(f.messages), "messages")
					b.ReportMetric(float64(f.traffic)/1e6, "MB-messages")
				}
			}
		})
	}
}

type fleetSize struct {
	nodes, slots, maps, reducers int
	// taskTime is the mean time of a map, and of a reducer once it has copied. Each takes up to a fifth more or less.
	taskTime time.Duration
}

// fleet is a set of nodes whose tasks are only timers, so that only the leader's time is measured.
type fleet struct {
	b *testing.B
	fleetSize
	now       time.Time
	machine   *state.Machine
	scheduler *scheduler.Scheduler
	reports   []link.Report
	pending   []state.Fact
	orders    map[string]link.Orders
	// ends holds when each attempt ends, once that is known. reported holds, by node ID, when it last reported.
	ends     map[spec.AttemptID]time.Time
	reported map[string]time.Time

	// elected is set once all maps are done. Reducers end some time after that, when the lost maps have run again.
	elected time.Time

	events, wins, logged int
	busy, rebuild        time.Duration
	heap                 uint64
	// traffic and coding are the messages' bytes, and the leader's time to encode and decode them. Both are estimated from a sample.
	messages, traffic int
	// busiest is the most that the leader had to do in a simulated second, with coding.
	coding, busiest time.Duration
}

func newFleet(b *testing.B, size fleetSize) *fleet {
	f := &fleet{
		b: b, fleetSize: size, now: time.Unix(0, 0), machine: state.NewMachine(),
		orders: map[string]link.Orders{}, ends: map[spec.AttemptID]time.Time{}, reported: map[string]time.Time{},
	}
	for i := range size.nodes {
		id := fmt.Sprintf("%032d", i)
		f.reports = append(f.reports, link.Report{Node: link.Node{ID: id, Name: id, Boot: "1", Resources: spec.Resources{Slots: size.slots}}})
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

// countMessage counts a message, and measures one in so many. The leader encodes orders, and decodes reports.
func countMessage[T link.Orders | link.Report](f *fleet, message T) {
	const sampled = 101
	if f.messages++; f.messages%sampled != 0 {
		return
	}
	began := time.Now()
	text, err := json.Marshal(message)
	if _, received := any(message).(link.Report); received && err == nil {
		began = time.Now()
		err = json.Unmarshal(text, new(T))
	}
	if err != nil {
		f.b.Fatal(err)
	}
	f.coding, f.traffic = f.coding+sampled*time.Since(began), f.traffic+sampled*len(text)
}

func (f *fleet) report(i int) {
	f.reports[i].Serial++
	f.reported[f.reports[i].Node.ID] = f.now
	countMessage(f, f.reports[i])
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
	countMessage(f, orders)
	report.Acked, report.Attempts = orders.Stamp, nil
	if feed, fed := orders.Feeds["job"]; fed {
		report.Cursors = map[string]link.Cursor{"job": {Next: feed.From + len(feed.Rows)}}
	}
	for _, id := range orders.Keep {
		report.Attempts = append(report.Attempts, link.Attempt{Job: "job", ID: id})
	}
}

// work ends those of a node's attempts whose time has come, and reports whether there was one.
func (f *fleet) work(i int) (news bool) {
	copied := !f.elected.IsZero() && !f.now.Before(f.elected.Add(8*time.Second+f.taskTime*6/5))
	for at := range f.reports[i].Attempts {
		a := &f.reports[i].Attempts[at]
		kind := a.ID.Task.Kind
		if a.Result != nil || kind == spec.KindReduce && !copied {
			continue
		}
		end, known := f.ends[a.ID]
		if !known && (kind == spec.KindMap || kind == spec.KindReduce) {
			end = f.now.Add(f.taskTime * time.Duration(800+a.ID.Task.Index*7919%400) / 1000)
		}
		if f.ends[a.ID] = end; f.now.Before(end) {
			continue
		}
		delete(f.ends, a.ID)
		news, a.Result = true, &spec.Result{Counters: spec.Counters{
			spec.MapInputRecords: 1e6, spec.MapOutputRecords: 1e6, spec.MapOutputBytes: 1e8, spec.MapOutputMaterializedBytes: 1e8,
			spec.SpilledRecords: 1e6, spec.MapSpills: 1, spec.BytesRead: 1e8,
		}, Output: spec.MapOutput{IndexSum: 1 << 31, Digest: 1 << 63}}
		if kind == spec.KindPlan {
			a.Result.Plan = spec.Plan{Blob: "plan", Maps: f.maps, Reducers: f.reducers}
		}
	}
	return news
}

// run takes the job to its end, with an election once all maps are done, and the loss of a tenth of the nodes after that.
func (f *fleet) run() {
	f.elect(1)
	var before time.Duration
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
		if f.now = f.now.Add(100 * time.Millisecond); f.now.Unix() > 1200 {
			f.b.Fatalf("the job is stuck: %+v", status)
		}
		f.event(func() { f.scheduler.Tick(f.now) })
		for i, report := range f.reports {
			orders, given := f.orders[report.Node.ID]
			if delete(f.orders, report.Node.ID); given {
				f.applyOrders(i, orders)
			}
			if f.work(i) || given || f.now.Sub(f.reported[report.Node.ID]) >= link.Heartbeat {
				f.report(i)
			}
		}
		if f.now.Nanosecond() == 0 {
			f.busiest, before = max(f.busiest, f.busy+f.coding-before), f.busy+f.coding
		}
	}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
