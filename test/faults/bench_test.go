package faults

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// BenchmarkFailover is the time from the loss of a leader and its workers until a survivor starts a map. A leader that is killed has
// its connections reset. One that is frozen goes silent, as after a power cut or a partition. The survivors' maps end just after the
// fault, so their slots are free for the new leader.
func BenchmarkFailover(b *testing.B) {
	for _, nodes := range []int{3, 5} {
		b.Run(fmt.Sprintf("killed/%d-nodes", nodes), func(b *testing.B) { measureFailover(b, nodes, syscall.SIGKILL) })
		b.Run(fmt.Sprintf("frozen/%d-nodes", nodes), func(b *testing.B) { measureFailover(b, nodes, syscall.SIGSTOP) })
	}
}

func measureFailover(b *testing.B, nodes int, fault syscall.Signal) {
	const rounds = 20
	c := clustertest.Start(b, nodes)
	var pauses []time.Duration
	for round := range rounds {
		job := newGated(b, c, fmt.Sprint("job", round), 2*nodes+2, 1).submit()
		job.holdInMaps(nodes)
		leader := c.Leader()
		family := clustertest.Family(leader.PID())
		struck := time.Now()
		signal(fault, family...)
		job.open(spec.KindMap, 2*nodes)
		c.Until("a map starts", func() bool {
			started := 0
			for _, nodes := range job.runs(spec.KindMap) {
				started += len(nodes)
			}
			return started > 2*nodes
		})
		pauses = append(pauses, time.Since(struck))
		crash(leader)
		leader.Start()
		job.finish()
		job.expectRedone(spec.KindMap, func(index int, node string) bool {
			// The finished map is kept unless the node took long to come back.
			return node == leader.Name && (index >= nodes && index < 2*nodes || len(job.runs(spec.KindMap)[index]) == 2)
		})
		c.Settle()
	}
	slices.Sort(pauses)
	b.ReportMetric(pauses[rounds/2].Seconds(), "s-median")
	b.ReportMetric(pauses[rounds-1].Seconds(), "s-worst")
	if pauses[rounds-1] >= time.Second {
		b.Errorf("maps must start again within 1s: %v", pauses)
	}
}

// BenchmarkRecovery is the time from a fault in the map phase to the end of a job that has next to no work left.
func BenchmarkRecovery(b *testing.B) {
	type node = clustertest.Node
	freeze := func(n *node) { n.Signal(syscall.SIGSTOP) }
	for _, fault := range []struct {
		name   string
		strike func(leader, follower, third *node)
	}{
		{"none", func(_, _, _ *node) {}},
		{"drain-leader", func(leader, _, _ *node) { leader.Signal(syscall.SIGTERM) }},
		{"kill-follower", func(_, follower, _ *node) { crash(follower) }},
		{"freeze-follower", func(_, follower, _ *node) { freeze(follower) }},
		{"kill-leader", func(leader, _, _ *node) { crash(leader) }},
		{"freeze-leader", func(leader, _, _ *node) { freeze(leader) }},
		{"restart-all", func(leader, follower, third *node) { restart(leader, follower, third) }},
	} {
		b.Run(fault.name, func(b *testing.B) {
			var worst time.Duration
			for range 3 {
				c := clustertest.Start(b, 3)
				job := newGated(b, c, "job", 8, 2).submit()
				job.holdInMaps(3)
				leader := c.Leader()
				rest, struck := others(c, leader), time.Now()
				fault.strike(leader, rest[0], rest[1])
				worst = max(worst, job.finish().Ended.Sub(struck))
				for _, n := range c.Nodes {
					n.Kill()
				}
			}
			b.ReportMetric(worst.Seconds(), "s-worst")
		})
	}
}
