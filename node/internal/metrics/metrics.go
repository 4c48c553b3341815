// Package metrics serves one node's Prometheus metrics and health checks. Every series exists from the start, and none names
// a job or a task, so their number is fixed. Read metrics.go first. Metrics is safe for concurrent use.
package metrics

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/shuffled/shuffled/internal/spec"
)

const namespace = "shuffled"

// Metrics is one node's registry.
type Metrics struct {
	registry *prometheus.Registry
	read     func() Reading

	attempts       *prometheus.CounterVec
	attemptSeconds *prometheus.HistogramVec
	fetchSeconds   prometheus.Observer
	localBytes     prometheus.Counter
	// sums maps the ID of an attempt's counter to the series that it is added to.
	sums map[string]prometheus.Counter
}

// New returns a node's metrics, with all counters at zero. It arranges for read to be called at each request.
func New(read func() Reading) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), read: read}
	m.registry.MustRegister(gauges{read}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: namespace}))

	m.attempts = m.counter("attempts_total", "Attempts that have ended on this node.", "kind", "state")
	m.attemptSeconds = m.histogram("attempt_seconds", "The time that this node's successful attempts took.", "kind")
	for _, kind := range []spec.Kind{spec.KindPlan, spec.KindSample, spec.KindMap, spec.KindReduce, spec.KindPublish, spec.KindAbort} {
		m.attemptSeconds.WithLabelValues(string(kind))
		for _, state := range []spec.State{spec.Succeeded, spec.Failed, spec.Cancelled} {
			m.attempts.WithLabelValues(string(kind), string(state))
		}
	}

	m.fetchSeconds = m.histogram("fetch_seconds", "The time that reducers took to copy their partition, waits for maps included.").WithLabelValues()
	fetched := m.counter("fetched_bytes_total", "Map output that this node's reducers have copied.", "source")
	merges := m.counter("merges_total", "Merges that this node's reducers made before their final one.", "kind")
	m.localBytes = fetched.WithLabelValues("local")
	m.sums = map[string]prometheus.Counter{
		spec.RemoteShuffleBytes:   fetched.WithLabelValues("remote"),
		spec.MemoryToDiskMerges:   merges.WithLabelValues("memory_to_disk"),
		spec.DiskToDiskMerges:     merges.WithLabelValues("disk_to_disk"),
		spec.MemoryToMemoryMerges: merges.WithLabelValues("memory_to_memory"),
		spec.MapSpills:            m.counter("spills_total", "Runs that this node's maps have spilled.").WithLabelValues(),
		spec.FailedShuffle:        m.counter("fetch_failures_total", "Fetches that this node's reducers had to repeat.").WithLabelValues(),
		spec.BytesRead:            m.counter("read_bytes_total", "Input that this node's tasks have read.").WithLabelValues(),
		spec.BytesWritten:         m.counter("written_bytes_total", "Output that this node's tasks have written.").WithLabelValues(),
	}
	return m
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	family := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	m.registry.MustRegister(family)
	return family
}

func (m *Metrics) histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	buckets := []float64{0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000}
	family := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	m.registry.MustRegister(family)
	return family
}

// Ended counts an attempt that has ended.
func (m *Metrics) Ended(a spec.Attempt) {
	kind := string(a.ID.Task.Kind)
	m.attempts.WithLabelValues(kind, string(a.State)).Inc()
	if a.State != spec.Succeeded {
		return
	}
	m.attemptSeconds.WithLabelValues(kind).Observe(a.Ended.Sub(a.Started).Seconds())
	// The counts come from users' binaries, and a Prometheus counter panics at a negative one.
	for id, sum := range m.sums {
		sum.Add(float64(max(0, a.Counters[id])))
	}
	m.localBytes.Add(float64(max(0, a.Counters[spec.ReduceShuffleBytes]-a.Counters[spec.RemoteShuffleBytes])))
	for _, span := range a.Profile.Spans {
		if span.Phase == spec.PhaseCopy {
			m.fetchSeconds.Observe((span.End - span.Start).Seconds())
		}
	}
}

// Handler serves /metrics, /healthz and /readyz.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := m.read().unready(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	return mux
}

// Reading is a snapshot of a node's state and of its view of the cluster.
type Reading struct {
	spec.Resources
	// Running is the number of slots in use.
	Running int
	// Jobs counts the jobs that the cluster remembers, by state.
	Jobs map[spec.State]int
	// LastFailure is when the last failed job ended, if one is remembered.
	LastFailure time.Time

	Alive, Dead, Voters, Tolerates int
	Leading, LeaderKnown           bool
	Draining, DiskFailing          bool
}

// unready returns why the node should get no requests, or "". The text is served without authentication, so it names no node
// or path.
func (r Reading) unready() string {
	switch {
	case r.Draining:
		return "the node is draining"
	case r.DiskFailing:
		return "the node cannot write to its data directory"
	case !r.LeaderKnown:
		return "the node knows no leader"
	}
	return ""
}

// gauges computes all its series from one Reading, so that they agree with each other.
type gauges struct{ read func() Reading }

// Describe sends nothing: it is called at registration, when the node is still starting and cannot be read.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(namespace+"_"+name, help, nil, labels), prometheus.GaugeValue, float64(value))
	}
	number := map[bool]int64{true: 1}
	r := g.read()

	for _, state := range []spec.State{spec.Queued, spec.Running, spec.Succeeded, spec.Failed, spec.Cancelled} {
		gauge("jobs", "Jobs that the cluster remembers.", int64(r.Jobs[state]), prometheus.Labels{"state": string(state)})
	}
	gauge("last_job_failure_timestamp_seconds", "When a job last failed, or 0.", max(0, r.LastFailure.Unix()), nil)

	gauge("slots", "Attempts that this node can run at once.", int64(r.Slots), nil)
	gauge("slots_busy", "Attempts that this node is running.", int64(r.Running), nil)
	gauge("memory_bytes", "The memory that this node's slots share.", r.Memory, nil)
	gauge("scratch_free_bytes", "Free space on this node's scratch disks.", r.ScratchFree, nil)

	for state, members := range map[spec.NodeState]int{spec.Alive: r.Alive, spec.Dead: r.Dead} {
		gauge("members", "The cluster's nodes, as this one sees them.", int64(members), prometheus.Labels{"state": string(state)})
	}
	gauge("voters", "Members that have a vote, dead ones too.", int64(r.Voters), nil)
	gauge("losses_tolerated", "Further voters that the cluster can lose and still work.", int64(r.Tolerates), nil)
	gauge("leader", "1 if this node leads.", number[r.Leading], nil)
	gauge("leader_known", "1 if this node knows a leader.", number[r.LeaderKnown], nil)
	gauge("ready", "1 if /readyz succeeds.", number[r.unready() == ""], nil)
}
