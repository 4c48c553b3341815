package agent

import (
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// slotsWithin returns how many of the wanted slots fit in memory.
func slotsWithin(memory int64, wanted int) int {
	return max(1, min(wanted, int(memory/(spec.WorkerOverhead+spec.MinBuffers))))
}

// trackingMemory estimates how much of --memory the node itself needs to keep track of the tasks of an attempt's step. The first 100,000
// fit in its fixed allowance.
func trackingMemory(order spec.Assignment) int64 {
	const free, bytesPerTask = 100_000, 300
	return int64(max(0, order.Maps+order.Reducers-free)) * bytesPerTask
}

// pool is a node's slots. Each keeps its last worker, for the next attempt of the same job.
type pool []slot

type slot struct {
	// busy is set while an attempt owns the slot's other fields.
	busy        bool
	job         string
	argv        []string
	planner     bool // the worker runs Workers.Planner
	worker      runner
	preparedJob preparedJob
}

// take claims a free slot: one that has a worker of the job, or else an empty one, or else any.
func (p pool) take(job string) int {
	best, bestRank := -1, -1
	for i := range p {
		if p[i].busy {
			continue
		}
		rank := 0
		if p[i].worker == nil {
			rank = 1
		} else if p[i].job == job {
			rank = 2
		}
		if rank > bestRank {
			best, bestRank = i, rank
		}
	}
	p[best].busy = true
	return best
}

// borrow claims n more free slots, for their memory. It returns them, and their workers, which the caller must close.
func (p pool) borrow(n int) (slots []int, workers []runner) {
	for range n {
		i := p.take("")
		if slots = append(slots, i); p[i].worker != nil {
			workers, p[i].worker = append(workers, p[i].worker), nil
		}
	}
	return slots, workers
}

// release takes the idle workers of all but the given jobs out of the pool.
func (p pool) release(running map[string]int) []runner {
	var idle []runner
	for i := range p {
		if s := &p[i]; !s.busy && s.worker != nil {
			if _, keep := running[s.job]; !keep {
				idle, s.worker = append(idle, s.worker), nil
			}
		}
	}
	return idle
}

func closeAll(workers []runner) {
	for _, worker := range workers {
		worker.Close()
	}
}

// workerFor returns the slot's worker if it belongs to the same job and its command line begins with argv, and otherwise starts
// a new one. A prefix is enough, so that the worker of a built-in job can also run the job's publish task.
func (s *slot) workerFor(workers *Workers, order spec.Assignment, argv []string) (runner, error) {
	kind := order.Attempt.Task.Kind
	if s.worker != nil {
		sameProgram := len(argv) <= len(s.argv) && slices.Equal(argv, s.argv[:len(argv)]) && s.planner == workers.usePlanner(kind)
		if s.job == order.Job && sameProgram && s.worker.Alive() {
			return s.worker, nil
		}
		s.worker.Close()
		s.worker = nil
	}
	started, err := workers.start(argv, kind)
	if err == nil {
		s.job, s.argv, s.planner, s.worker = order.Job, argv, workers.usePlanner(kind), started
	}
	return started, err
}
