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

// Throttle logs warnings that strangers or retries could repeat without end. In a minute it logs one for each topic,
// and a bounded number in all.
type Throttle struct {
	logger *slog.Logger
	mu     sync.Mutex
	since  time.Time
	topics map[string]bool
}

// NewThrottle returns a Throttle that writes to logger.
func NewThrottle(logger *slog.Logger) *Throttle { return &Throttle{logger: logger} }

// Warn is slog's Warn, unless the topic has had its turn.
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
