package driver

import (
	"context"
	"time"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// upgradeJobs restarts the unfinished jobs that a release with another protocol version began. It returns false if the term
// ends first. It runs before the term's scheduler is made, so that the scheduler never sees progress made by another version.
func (l *Leader) upgradeJobs(ctx context.Context) bool {
	for {
		var outdated bool
		if l.Machine.With(func(st *state.State) { outdated = st.Outdated() }); !outdated {
			return true
		}
		_, err := l.record(ctx, state.Fact{Upgraded: spec.Protocol})
		if err == nil {
			return true
		}
		l.Logger.Debug("the upgrade of the jobs was not recorded", "error", err)
		select {
		case <-time.After(tick):
		case <-ctx.Done():
			return false
		}
	}
}
