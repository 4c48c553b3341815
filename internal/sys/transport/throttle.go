package transport

import (
	"log/slog"
	"sync"
	"time"
)

const (
	throttlePeriod = time.Minute
	throttleTopics = 32
)

// Throttle rate-limits warnings that outsiders or retries could repeat forever. Each minute it logs at most one for each topic, and at most
// throttleTopics in all.
type Throttle struct {
	logger *slog.Logger
	mu     sync.Mutex
	since  time.Time
	topics map[string]bool
}

func NewThrottle(logger *slog.Logger) *Throttle { return &Throttle{logger: logger} }

// Warn logs a warning, unless the topic has been logged in this period or the period's limit is reached.
func (t *Throttle) Warn(topic, message string, args ...any) {
	if t.allow(topic) {
		t.logger.Warn(message, args...)
	}
}

func (t *Throttle) allow(topic string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.since) >= throttlePeriod {
		t.since, t.topics = time.Now(), map[string]bool{}
	}
	if t.topics[topic] || len(t.topics) == throttleTopics {
		return false
	}
	t.topics[topic] = true
	return true
}
