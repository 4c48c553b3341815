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
	damagedRetryDelay = 2 * time.Second
	// maxPatience is how long a host may fail before its maps are complained of.
	maxUnreachable = 2 * time.Second
)

// A queue decides which segments to fetch next, and sees to it that exactly one of each map is taken.
// It is safe for concurrent use.
type fetchScheduler struct {
	fetchers         int
	unreachableAfter time.Duration

	mu        sync.Mutex
	changed   chan struct{}   // closed and replaced when a waiting fetcher may have something to do
	current   []*pendingFetch // by map: nil until it has a source, and copiedTicket at last
	hosts     map[string]*host
	remaining int // maps that are not copied
	queued    int // tickets in the hosts' lines
}

// A ticket is one source of a map. It is void once it is no longer the map's current one.
type pendingFetch struct {
	Source
	batch         *fetchBatch // while it is being fetched
	interruptions int         // answers that broke off in its segment, without progress
}

var alreadyCopied = &pendingFetch{}

// A host is a node, or under the address "" this machine's own folders.
type host struct {
	addr   string
	queue  []*pendingFetch
	active int // batches

	postponed      []*pendingFetch // damaged ones, which rejoin the line at unparkAt
	postponedUntil time.Time

	backoff      time.Duration // 0 while it answers
	failingSince time.Time
	retryAt      time.Time
}

// A batch is the tickets of one host that a fetcher works on. Its ctx ends if one of them is replaced.
type fetchBatch struct {
	host    *host
	fetches []*pendingFetch // those not yet dealt with
	started time.Time
	ctx     context.Context
	cancel  context.CancelFunc
}

func newFetchScheduler(maps, fetchers int, connectTimeout time.Duration) *fetchScheduler {
	return &fetchScheduler{
		fetchers: fetchers, unreachableAfter: min(connectTimeout, maxUnreachable), changed: make(chan struct{}),
		current: make([]*pendingFetch, maps), hosts: map[string]*host{}, remaining: maps,
	}
}

func (s *fetchScheduler) wakeFetchers() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *fetchScheduler) obsolete(fetch *pendingFetch) bool { return s.current[fetch.Map] != fetch }

// take waits for work. It returns nil once every map is copied, or ctx has ended.
func (s *fetchScheduler) nextBatch(ctx context.Context) *fetchBatch {
	for ctx.Err() == nil {
		s.mu.Lock()
		b, pause := s.makeBatch(ctx, time.Now())
		changed, done := s.changed, s.remaining == 0
		s.mu.Unlock()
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
func (s *fetchScheduler) makeBatch(ctx context.Context, now time.Time) (b *fetchBatch, pause time.Duration) {
	for b == nil {
		var best *host
		if best, pause = s.leastBusyHost(now); best == nil {
			return nil, pause
		}
		// A fair share of all that waits: few round trips, and yet work for every fetcher.
		n := min(len(best.queue), (s.queued+s.fetchers-1)/s.fetchers, maxRequestSegments)
		fetches := slices.DeleteFunc(slices.Clone(best.queue[:n]), s.obsolete)
		best.queue, s.queued = best.queue[n:], s.queued-n
		if len(fetches) > 0 {
			b = &fetchBatch{host: best, fetches: fetches, started: now}
		}
	}
	b.host.active++
	b.ctx, b.cancel = context.WithCancel(ctx)
	for _, fetch := range b.fetches {
		fetch.batch = b
	}
	return b, 0
}

// idlest ranges over a Go map, whose random order spreads the reducers over hosts that are equally idle.
func (s *fetchScheduler) leastBusyHost(now time.Time) (best *host, pause time.Duration) {
	pause = time.Hour
	for _, h := range s.hosts {
		if len(h.postponed) > 0 && now.Before(h.postponedUntil) {
			pause = min(pause, h.postponedUntil.Sub(now))
		} else {
			s.queued += len(h.postponed)
			h.queue, h.postponed = append(h.queue, h.postponed...), nil
		}
		switch {
		case len(h.queue) == 0, h.backoff > 0 && h.active > 0: // one fetcher is enough to probe a failing host
		case now.Before(h.retryAt):
			pause = min(pause, h.retryAt.Sub(now))
		case best == nil || h.active < best.active:
			best = h
		}
	}
	return best, pause
}

// claim takes a batch's first ticket off it, and says whether its segment is the one to keep.
func (s *fetchScheduler) markCopied(b *fetchBatch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	fetch := b.pop()
	if s.obsolete(fetch) {
		return false
	}
	s.current[fetch.Map] = alreadyCopied
	if s.remaining--; s.remaining == 0 {
		s.wakeFetchers()
	}
	return true
}

func (b *fetchBatch) pop() *pendingFetch {
	fetch := b.fetches[0]
	fetch.batch, b.fetches = nil, b.fetches[1:]
	return fetch
}

// park takes a batch's first ticket off it for a while, and says whether it is still its map's source.
func (s *fetchScheduler) postpone(b *fetchBatch, delay time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	fetch, h, until := b.pop(), b.host, time.Now().Add(delay)
	if len(h.postponed) == 0 || until.Before(h.postponedUntil) {
		h.postponedUntil = until
	}
	h.postponed = append(h.postponed, fetch)
	s.wakeFetchers()
	return !s.obsolete(fetch)
}

// release ends a batch, and puts what is left of it back in line. If its host has not answered for too long,
// it returns the sources to complain of.
func (s *fetchScheduler) finishBatch(b *fetchBatch, answered bool) (unreachable []Source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wakeFetchers()
	b.cancel()
	h, now := b.host, time.Now()
	h.active--
	s.queued += len(b.fetches)
	for len(b.fetches) > 0 {
		h.queue = append(h.queue, b.pop())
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
	if now.Sub(h.failingSince) < s.unreachableAfter {
		return nil
	}
	for _, fetch := range h.queue {
		if !s.obsolete(fetch) {
			unreachable = append(unreachable, fetch.Source)
		}
	}
	return unreachable
}

// copied is the share of the maps that have been.
func (s *fetchScheduler) copiedShare() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.current) == 0 {
		return 1
	}
	return 1 - float64(s.remaining)/float64(len(s.current))
}
