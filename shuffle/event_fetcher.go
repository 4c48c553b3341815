package shuffle

import (
	"context"
	"fmt"
	"slices"
)

// fetchEvents is the event fetcher. Until ctx ends, it waits for maps to finish, and tells the fetch scheduler where their
// output is.
func (r *Reducer) fetchEvents(ctx context.Context) {
	for ctx.Err() == nil {
		sources, err := r.options.Sources(ctx)
		if err == nil {
			err = r.scheduler.addSources(sources)
		}
		if err != nil && ctx.Err() == nil {
			r.attempt.fail(fmt.Errorf("learning of finished maps: %w", err))
		}
	}
}

// addSources queues a fetch for each finished map that is not yet copied. A new source for a map replaces its earlier one.
func (s *fetchScheduler) addSources(news SourceList) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wakeFetchers()
	from := s.heard.Len()
	s.heard.WriteString(string(news))
	sources := s.sources()
	for row := range sources.rows(from) {
		source := sources.source(row)
		if source.Map < 0 || source.Map >= len(s.current) || source.Dir == "" && source.Addr == "" {
			return fmt.Errorf("the source %+v is not that of one of %d maps", source, len(s.current))
		}
		if old := s.current[source.Map]; old == alreadyCopied || old != 0 && sources.source(old) == source {
			continue
		} else if old != 0 {
			s.abandon(old)
		}
		addr := source.Addr
		if source.Dir != "" {
			addr = ""
		}
		h := s.hosts[addr]
		if h == nil {
			h = &host{addr: addr}
			s.hosts[addr] = h
		}
		s.current[source.Map], h.queue = row, append(h.queue, row)
		s.queued++
	}
	return nil
}

// abandon ends the batch that is fetching from a source, if there is one. Its host may be frozen, so its time-out is not waited for.
func (s *fetchScheduler) abandon(fetch sourceRow) {
	for _, b := range s.batches {
		if slices.Contains(b.fetches, fetch) {
			b.cancel()
		}
	}
}
