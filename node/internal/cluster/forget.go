package cluster

import (
	"context"

	"github.com/shuffled/shuffled/internal/spec"
)

// Forget removes the dead members that have this name or address. It works only on the leader. A removed node that comes
// back is added again.
func (c *Cluster) Forget(ctx context.Context, name string) error {
	named := filter(c.Members(), func(m Member) bool { return m.Name == name || m.Addr == name })
	dead := filter(named, func(m Member) bool { return !m.Alive })
	if len(named) == 0 {
		return spec.Failf(spec.CauseRequest, "no node is named %q: `shuffled nodes` lists them", name)
	} else if len(dead) == 0 {
		return spec.Failf(spec.CauseRequest, "node %s is running: stop it first, with `shuffled drain %[1]s`", name)
	}
	for _, m := range dead {
		if err := c.log.Remove(ctx, m.ID); err != nil {
			return spec.Failf(spec.CauseUnavailable, "cannot forget node %s yet: %v", name, err)
		}
	}
	return nil
}
