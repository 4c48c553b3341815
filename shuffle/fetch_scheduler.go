package shuffle

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	firstBackoff, maxBackoff = 50 * time.Millisecond, 5 * time.Second
	// damagedRest is the pause before a missing or corrupt segment is tried, and complained of, again.
	damagedRest = 2 * time.Second
	// maxPatience is how long a host may fail before its maps are complained of.
	maxPatience = 2 * time.Second
)

// A queue decides which segments to fetch next, and sees to it that exactly one of each map is taken.
// It is safe for concurrent use.
type queue struct {
	fetchers int
	patience time.Duration

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when a waiting fetcher may have something to do
	current []*ticket     // by map: nil until it has a source, and copiedTicket at last
	hosts   map[string]*host
	missing int // maps that are not copied
	waiting int // tickets in the hosts' lines
}

// A ticket is one source of a map. It is void once it is no longer the map's current one.
type ticket struct {
	Source
	batch  *batch // while it is being fetched
	breaks int    // answers that broke off in its segment, without progress
}

var copiedTicket = &ticket{}

// A host is a node, or under the address "" this machine's own folders.
type host struct {
	addr   string
	line   []*ticket
	active int // batches

	parked   []*ticket // damaged ones, which rejoin the line at unparkAt
	unparkAt time.Time

	backoff      time.Duration // 0 while it answers
	failingSince time.Time
	retryAt      time.Time
}

// A batch is the tickets of one host that a fetcher works on. Its ctx ends if one of them is replaced.
type batch struct {
	host    *host
	tickets []*ticket // those not yet dealt with
	started time.Time
	ctx     context.Context
	cancel  context.CancelFunc
}

func newQueue(maps, fetchers int, connectTimeout time.Duration) *queue {
	return &queue{
		fetchers: fetchers, patience: min(connectTimeout, maxPatience), changed: make(chan struct{}),
		current: make([]*ticket, maps), hosts: map[string]*host{}, missing: maps,
	}
}

func (q *queue) wake() {
	close(q.changed)
	q.changed = make(chan struct{})
}

func (q *queue) void(t *ticket) bool { return q.current[t.Map] != t }

// take waits for work. It returns nil once every map is copied, or ctx has ended.
func (q *queue) take(ctx context.Context) *batch {
	for ctx.Err() == nil {
		q.mu.Lock()
		b, pause := q.pick(ctx, time.Now())
		changed, done := q.changed, q.missing == 0
		q.mu.Unlock()
		if b != nil || done {
			return b
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil
}

// pick makes a batch for the host that is least busy, or says how long there will be none.
func (q *queue) pick(ctx context.Context, now time.Time) (b *batch, pause time.Duration) {
	for b == nil {
		var best *host
		if best, pause = q.idlest(now); best == nil {
			return nil, pause
		}
		// A fair share of all that waits: few round trips, and yet work for every fetcher.
		n := min(len(best.line), (q.waiting+q.fetchers-1)/q.fetchers, maxWanted)
		tickets := slices.DeleteFunc(slices.Clone(best.line[:n]), q.void)
		best.line, q.waiting = best.line[n:], q.waiting-n
		if len(tickets) > 0 {
			b = &batch{host: best, tickets: tickets, started: now}
		}
	}
	b.host.active++
	b.ctx, b.cancel = context.WithCancel(ctx)
	for _, t := range b.tickets {
		t.batch = b
	}
	return b, 0
}

// idlest ranges over a Go map, whose random order spreads the reducers over hosts that are equally idle.
func (q *queue) idlest(now time.Time) (best *host, pause time.Duration) {
	pause = time.Hour
	for _, h := range q.hosts {
		if len(h.parked) > 0 && now.Before(h.unparkAt) {
			pause = min(pause, h.unparkAt.Sub(now))
		} else {
			q.waiting += len(h.parked)
			h.line, h.parked = append(h.line, h.parked...), nil
		}
		switch {
		case len(h.line) == 0, h.backoff > 0 && h.active > 0: // one fetcher is enough to probe a failing host
		case now.Before(h.retryAt):
			pause = min(pause, h.retryAt.Sub(now))
		case best == nil || h.active < best.active:
			best = h
		}
	}
	return best, pause
}

// claim takes a batch's first ticket off it, and says whether its segment is the one to keep.
func (q *queue) claim(b *batch) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	t := b.pop()
	if q.void(t) {
		return false
	}
	q.current[t.Map] = copiedTicket
	if q.missing--; q.missing == 0 {
		q.wake()
	}
	return true
}

func (b *batch) pop() *ticket {
	t := b.tickets[0]
	t.batch, b.tickets = nil, b.tickets[1:]
	return t
}

// park takes a batch's first ticket off it for a while, and says whether it is still its map's source.
func (q *queue) park(b *batch, rest time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	t, h, until := b.pop(), b.host, time.Now().Add(rest)
	if len(h.parked) == 0 || until.Before(h.unparkAt) {
		h.unparkAt = until
	}
	h.parked = append(h.parked, t)
	q.wake()
	return !q.void(t)
}

// release ends a batch, and puts what is left of it back in line. If its host has not answered for too long,
// it returns the sources to complain of.
func (q *queue) release(b *batch, answered bool) (unreachable []Source) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.wake()
	b.cancel()
	h, now := b.host, time.Now()
	h.active--
	q.waiting += len(b.tickets)
	for len(b.tickets) > 0 {
		h.line = append(h.line, b.pop())
	}
	if answered {
		h.backoff = 0
		return nil
	}
	if h.backoff == 0 {
		h.failingSince = b.started
	}
	if !now.Before(h.retryAt) { // batches that fail together count once
		h.backoff = min(max(2*h.backoff, firstBackoff), maxBackoff)
		h.retryAt = now.Add(h.backoff)
	}
	if now.Sub(h.failingSince) < q.patience {
		return nil
	}
	for _, t := range h.line {
		if !q.void(t) {
			unreachable = append(unreachable, t.Source)
		}
	}
	return unreachable
}

// copied is the share of the maps that have been.
func (q *queue) copied() float64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.current) == 0 {
		return 1
	}
	return 1 - float64(q.missing)/float64(len(q.current))
}
