package agent

import (
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// workerOverhead is what a worker process needs besides its buffers: its code, stacks and heap.
	workerOverhead = 24 << 20
	// minBuffers is the least buffer memory that makes another slot worthwhile. A single slot always gets this much, and its
	// worker's overhead then comes out of the fixed allowance that a node has besides --memory.
	minBuffers = 16 << 20
)

// divideMemory returns how many of the wanted slots fit in memory, and how much each attempt gets for its buffers.
func divideMemory(memory int64, wanted int) (slots int, each int64) {
	slots = max(1, min(wanted, int(memory/(workerOverhead+minBuffers))))
	return slots, max(minBuffers, memory/int64(slots)-workerOverhead)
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
