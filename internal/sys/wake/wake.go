// Package wake lets goroutines wait for an event, a time or the end of a context. It is this one file, and is safe for concurrent use.
package wake

import (
	"context"
	"sync"
	"time"
)

// Signal wakes one goroutine, which receives from it. Notifications that arrive before it has woken count as one.
type Signal chan struct{}

func NewSignal() Signal { return make(Signal, 1) }

// Notify wakes the receiver. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Broadcast wakes any number of goroutines. Its zero value is ready to use.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Notify closes.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Notify wakes all that wait for a channel from Next.
func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// Wait returns at the event, after the limit, or when ctx ends. It reports whether ctx is still live.
func Wait(ctx context.Context, event <-chan struct{}, limit time.Duration) bool {
	select {
	case <-event:
	case <-time.After(limit):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep is Wait without an event.
func Sleep(ctx context.Context, duration time.Duration) bool { return Wait(ctx, nil, duration) }
