package worker

import (
	"slices"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestOnlyChangingActivityHoldsOffTheTimeOut(t *testing.T) {
	lasts := func(timeout time.Duration, activity func(tick uint64) uint64) time.Duration {
		watch := watchdog{timeout: timeout}
		for tick := range uint64(time.Minute / watchInterval) {
			if activity != nil {
				watch.note(spec.Progress{Activity: activity(tick)})
			}
			if watch.tick() != nil {
				return (time.Duration(tick) * watchInterval).Truncate(time.Second)
			}
		}
		return time.Minute
	}
	stuck, slow := func(uint64) uint64 { return 7 }, func(tick uint64) uint64 { return tick / 10 }
	got := []time.Duration{lasts(time.Second, stuck), lasts(time.Second, slow), lasts(0, stuck), lasts(time.Second, nil)}
	if want := []time.Duration{time.Second, time.Minute, time.Minute, startGrace}; !slices.Equal(got, want) {
		t.Errorf("attempts lasted %v, want %v", got, want)
	}
}
