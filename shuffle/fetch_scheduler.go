package shuffle

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	firstBackoff, maxBackoff = 50 * time.Millisecond, 5 * time.Second
	// damagedRetryDelay is the pause before a missing or corrupt segment is fetched, and reported, again.
	damagedRetryDelay = 2 * time.Second
	// maxUnreachable is how long a host may keep failing before fetch failures are reported for its maps.
	maxUnreachable = 2 * time.Second
	// minBatchBytes is the size below which a batch is not worth dividing among fetchers.
	minBatchBytes = 1 << 20
)

// A fetchScheduler decides which segments to fetch next, and ensures that exactly one segment of each map is kept. It is
// safe for concurrent use.
//
// A fetch is a segment that is yet to be copied from one source, and is known by that source's row. It is obsolete once its map has a
// newer source.
type fetchScheduler struct {
	fetchers         int
	unreachableAfter time.Duration

	mu            sync.Mutex
	changed       chan struct{}   // closed and replaced when a waiting fetcher may have something to do
	heard         strings.Builder // the SourceList of all sources so far
	current       []sourceRow     // by map number: 0 until the map finishes, and alreadyCopied after the copy
	hosts         map[string]*host
	batches       []*fetchBatch     // those that are being fetched
	interruptions map[sourceRow]int // responses that ended inside a segment without any progress
	remaining     int               // maps that are not copied
	queued        int               // fetches in all hosts' queues
	copiedBytes   int64
}

const alreadyCopied sourceRow = -1

// A host is a node that has map output. The host with the address "" stands for this machine's own folders.
type host struct {
	addr   string
	queue  []sourceRow
	active int // batches that are being fetched from it

	postponed      []sourceRow // failed fetches, which rejoin the queue at postponedUntil
	postponedUntil time.Time

	backoff      time.Duration // 0 while it answers
	failingSince time.Time
	retryAt      time.Time
}

// A fetchBatch is the fetches from one host that a fetcher is working on. Its ctx ends if one of them becomes obsolete.
type fetchBatch struct {
	host    *host
	sources SourceList
	fetches []sourceRow // those that are neither copied nor postponed yet
	started time.Time
	ctx     context.Context
	cancel  context.CancelFunc
}

func newFetchScheduler(maps, fetchers int, connectTimeout time.Duration) *fetchScheduler {
	return &fetchScheduler{
		fetchers: fetchers, unreachableAfter: min(connectTimeout, maxUnreachable), changed: make(chan struct{}),
		current: make([]sourceRow, maps), hosts: map[string]*host{}, interruptions: map[sourceRow]int{}, remaining: maps,
	}
}

func (s *fetchScheduler) wakeFetchers() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *fetchScheduler) sources() SourceList { return SourceList(s.heard.String()) }

func (s *fetchScheduler) obsolete(fetch sourceRow) bool {
	return s.current[s.sources().identity(fetch).Map] != fetch
}

// nextBatch waits for work. It returns nil once every map is copied, or ctx has ended.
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

// makeBatch makes a batch for the least busy host. If no host is ready, it returns how long to wait before trying again.
func (s *fetchScheduler) makeBatch(ctx context.Context, now time.Time) (b *fetchBatch, pause time.Duration) {
	for b == nil {
		var best *host
		if best, pause = s.leastBusyHost(now); best == nil {
			return nil, pause
		}
		n := min(len(best.queue), s.batchSize(), maxRequestSegments)
		fetches := slices.DeleteFunc(slices.Clone(best.queue[:n]), s.obsolete)
		best.queue, s.queued = best.queue[n:], s.queued-n
		if len(fetches) > 0 {
			b = &fetchBatch{host: best, sources: s.sources(), fetches: fetches, started: now}
		}
	}
	b.host.active++
	b.ctx, b.cancel = context.WithCancel(ctx)
	s.batches = append(s.batches, b)
	return b, 0
}

// batchSize divides the queued fetches evenly among the fetchers, which keeps round trips few and every fetcher busy. If the segments so
// far were tiny, it takes more.
func (s *fetchScheduler) batchSize() int {
	copied := int64(len(s.current) - s.remaining)
	return max((s.queued+s.fetchers-1)/s.fetchers, int(copied*minBatchBytes/(s.copiedBytes+1)))
}

// leastBusyHost returns the ready host with the fewest active batches. Go's random map order breaks ties, which spreads the
// reducers over the hosts. It also requeues postponed fetches that are due.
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

// markCopied removes a batch's first fetch, and records its map as copied. It returns false if the fetch is obsolete.
func (s *fetchScheduler) markCopied(b *fetchBatch, bytes int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	fetch := b.pop()
	current := &s.current[b.sources.identity(fetch).Map]
	if *current != fetch {
		return false
	}
	*current, s.copiedBytes = alreadyCopied, s.copiedBytes+bytes
	if s.remaining--; s.remaining == 0 {
		s.wakeFetchers()
	}
	return true
}

// first returns the source of a batch's first fetch.
func (b *fetchBatch) first() Source { return b.sources.source(b.fetches[0]) }

func (b *fetchBatch) pop() (fetch sourceRow) {
	fetch, b.fetches = b.fetches[0], b.fetches[1:]
	return fetch
}

// interrupted counts a response that ended inside the segment of a batch's first fetch, and returns how many have.
func (s *fetchScheduler) interrupted(b *fetchBatch) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interruptions[b.fetches[0]]++
	return s.interruptions[b.fetches[0]]
}

// postpone removes a batch's first fetch, to be tried again after delay. It returns false if the fetch is obsolete.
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

// finishBatch requeues a batch's remaining fetches, and backs off from a host that did not answer. If the host has been
// failing for too long, it returns the rows of the sources for which to report fetch failures.
func (s *fetchScheduler) finishBatch(b *fetchBatch, answered bool) (sources SourceList, unreachable []sourceRow) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wakeFetchers()
	b.cancel()
	h, now := b.host, time.Now()
	h.active--
	s.batches = slices.DeleteFunc(s.batches, func(other *fetchBatch) bool { return other == b })
	s.queued, h.queue = s.queued+len(b.fetches), append(h.queue, b.fetches...)
	if answered {
		h.backoff = 0
		return "", nil
	}
	if h.backoff == 0 {
		h.failingSince = b.started
	}
	if !now.Before(h.retryAt) { // batches that fail at the same time double the backoff only once
		h.backoff = min(max(2*h.backoff, firstBackoff), maxBackoff)
		h.retryAt = now.Add(h.backoff)
	}
	if now.Sub(h.failingSince) < s.unreachableAfter {
		return "", nil
	}
	return s.sources(), slices.DeleteFunc(slices.Clone(h.queue), s.obsolete)
}

// copiedShare is the fraction of the maps whose segments have been copied.
func (s *fetchScheduler) copiedShare() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.current) == 0 {
		return 1
	}
	return 1 - float64(s.remaining)/float64(len(s.current))
}
