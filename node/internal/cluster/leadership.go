package cluster

import "context"

// Leadership tells who leads, and when that may have changed.
type Leadership interface {
	Leader() (Member, bool)
	Changed() <-chan struct{}
}

// WhileLeads returns a context that ends when another node becomes the leader, or the leader changes its address. A request
// to a frozen or unreachable leader then ends at the election, without waiting for a time-out.
func WhileLeads(ctx context.Context, c Leadership, leader Member) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for {
			changed := c.Changed()
			if now, known := c.Leader(); known && (now.ID != leader.ID || now.Addr != leader.Addr) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}
