//go:build linux

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shuffled/shuffled/test/clustertest"
)

var (
	jobs  = flag.Int("jobs", 8, "the number of jobs that faults must hit")
	first = flag.Int("first", 0, "the number of the first job; with -jobs 1 that job is run alone")
	seed  = flag.Uint64("seed", 1, "the seed of all choices")
)

// sizes are the clusters' numbers of nodes.
var sizes = []int{3, 5}

// order says which fault is to hit which phase of a job.
type order struct {
	number int
	kind   kind
	phase  phase
}

func TestChaos(t *testing.T) {
	networked := false
	t.Run("partitions are possible", func(t *testing.T) {
		clustertest.New(t).Network()
		networked = true
	})
	usable := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.networked && !networked })

	// The numbers of kinds and of phases have no common factor, so each round of jobs holds every pair once.
	round := len(usable) * len(phases)
	queues := map[int]chan order{}
	for _, size := range sizes {
		queues[size] = make(chan order, *jobs)
	}
	for n := *first; n < *first+*jobs; n++ {
		queues[sizes[(n+n/round)%len(sizes)]] <- order{n, usable[n%len(usable)], phases[n%len(phases)]}
	}

	// Jobs mostly wait, so more clusters run at once than -parallel would allow.
	score, began := newScore(), time.Now()
	var clusters sync.WaitGroup
	for size, queue := range queues {
		close(queue)
		for range min(3, 1+len(queue)/20) {
			clusters.Go(func() {
				for ran := true; ran && len(queue) > 0; { // A failure ends its cluster, and a new one takes over.
					ran = false
					t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
						ran = true
						newHarness(t, size, usable, networked).work(queue, score)
					})
				}
			})
		}
	}
	clusters.Wait()
	t.Logf("seed %d, %s\n%s", *seed, time.Since(began).Round(time.Second), score.table(usable))
	if score.counted() != *jobs {
		t.Errorf("%d of %d jobs were hit and gave the right output", score.counted(), *jobs)
	}
	if missed := score.missed(usable); *jobs >= round && len(missed) > 0 {
		t.Errorf("never hit: %q", missed)
	}
}

// work runs orders until there are none left. A job that its fault missed must be right too, but is not counted.
func (a *harness) work(queue <-chan order, score *score) {
	const tries = 5
	for o := range queue {
		for try, hit := 0, false; !hit; try++ {
			if try == tries {
				a.t.Fatalf("job %d: %s missed the %s phase %d times", o.number, o.kind.name, o.phase, tries)
			}
			a.random = rand.New(rand.NewPCG(*seed, uint64(o.number*tries+try)))
			outcome := a.runJob(o, a.newJob(fmt.Sprint(o.number, ".", try), o.phase))
			score.add(o, len(a.Nodes), outcome)
			hit = outcome.hit
		}
	}
	a.checkCleanUp()
}

// outcome is what happened to a job that gave the right output.
type outcome struct {
	// hit is set if the fault landed in the intended phase. disrupted is set if the job then saw an election, or ran a task
	// again.
	hit, disrupted bool
	// further names a second fault, which came at any time before the job's end.
	further string
	job     *job
}

// runJob runs one job under its faults, and then restores all nodes.
func (a *harness) runJob(o order, j *job) outcome {
	a.settle()
	a.story, a.began = nil, time.Now()
	a.tell("job %s (%s), %s leads", j.name, j.shape(), a.leader.Name)
	j.submit()
	result := outcome{job: j}
	if holdInPhase := a.holdInPhase(o, j); holdInPhase != nil {
		activeFault := o.kind.inject(a, j, a.victim(holdInPhase.involved))
		result.hit = activeFault != nil && holdInPhase.holds()
		j.checkMarked()
		holdInPhase.release()
		if activeFault != nil {
			result.further = a.runUnderFault(j, activeFault)
		}
	}
	j.openGates()
	result.disrupted = j.verify()
	a.must(os.Remove(j.path("in"))) // Hundreds of inputs with a hot key would fill the disk.
	a.finished = append(a.finished, j)
	a.tell("right")
	a.t.Log(a.told())
	return result
}

// runUnderFault lets a job go on under a fault, perhaps adds a second one, and ends both. It returns the second's name.
func (a *harness) runUnderFault(j *job, first *activeFault) (further string) {
	if a.chance(3) {
		j.pass(a.upTo(2 * time.Second))
	}
	j.openGates()
	if a.chance(3) && j.pass(a.upTo(3*time.Second)) && len(a.responsive()) > 0 {
		k := pick(a.random, a.kinds)
		if second := k.inject(a, j, a.victim(nil)); second != nil {
			if j.running() {
				further = k.name
			}
			// Two faults may take the majority, so the job cannot be asked to outlast this one.
			j.pass(min(second.lasts, a.upTo(longest)))
			a.heal(second)
		}
	}
	if !j.pass(first.lasts) {
		j.verify()
	}
	a.heal(first)
	return further
}
