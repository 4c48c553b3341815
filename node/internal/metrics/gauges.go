package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shuffled/shuffled/internal/spec"
)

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
