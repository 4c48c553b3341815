package agent

import (
	"context"
	"maps"
	"time"

	"github.com/shuffled/shuffled/internal/sys/wake"
)

// cleanUp ends the workers and removes the scratch files that no running job needs.
func (a *Agent) cleanUp(ctx context.Context) {
	var swept map[string]int
	for {
		select {
		case <-a.cleanupDue:
		case <-ctx.Done():
			return
		}
		a.mu.Lock()
		steps, idle := a.steps, a.pool.release(a.steps)
		a.undoLateClaims(ctx)
		a.mu.Unlock()

		closeAll(idle)
		if swept == nil || !maps.Equal(steps, swept) {
			if swept = steps; !a.Scratch.removeFinished(a.firstStep) {
				swept = nil
			}
		}
	}
}

// firstStep returns the earliest step of a job whose scratch files are still needed, or false if the job is not running.
func (a *Agent) firstStep(job string) (int, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	step, running := a.steps[job]
	return step, running
}

// watchDiskSpace stops the attempts that write to the data directory's disk when that is nearly full.
func (a *Agent) watchDiskSpace(ctx context.Context) {
	for wake.Sleep(ctx, 50*time.Millisecond) {
		users := map[*volume][]*runningAttempt{}
		a.mu.Lock()
		for _, r := range a.running {
			if r.disk != nil {
				users[r.disk] = append(users[r.disk], r)
			}
		}
		a.mu.Unlock()
		for disk, runs := range users {
			if failure := disk.checkSpace(); failure != nil {
				for _, r := range runs {
					r.cancel(failure)
				}
			}
		}
	}
}
