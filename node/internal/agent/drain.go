package agent

import (
	"context"
	"time"
)

// leaderless is how long a draining node waits for a leader. Without one no result could be recorded anyway.
const leaderless = 4 * time.Second

// Drain takes no more work, and returns once the node's attempts have ended and no reducer needs its map output.
func (a *Agent) Drain(ctx context.Context) error {
	poll := time.NewTicker(100 * time.Millisecond)
	defer poll.Stop()
	for {
		a.mu.Lock()
		a.tracker.Node.Draining = true
		if idle := len(a.steps)+len(a.running) == 0; idle || time.Since(a.heard) > leaderless {
			a.markDrained()
		}
		a.mu.Unlock()
		a.news.Notify()
		select {
		case <-a.drained:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-poll.C:
		}
	}
}

func (a *Agent) markDrained() {
	select {
	case <-a.drained:
	default:
		close(a.drained)
	}
}

// Draining reports whether Drain has been called.
func (a *Agent) Draining() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tracker.Node.Draining
}
