package shuffle

import (
	"context"
	"fmt"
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
func (s *fetchScheduler) addSources(sources []Source) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wakeFetchers()
	for _, source := range sources {
		if source.Map < 0 || source.Map >= len(s.current) || source.Dir == "" && source.Addr == "" {
			return fmt.Errorf("the source %+v is not that of one of %d maps", source, len(s.current))
		}
		old := s.current[source.Map]
		if old == alreadyCopied || old != nil && old.Source == source {
			continue
		}
		if old != nil && old.batch != nil {
			old.batch.cancel() // the old host may be frozen, so do not wait for its time-out
		}
		addr := source.Addr
		if source.Dir != "" {
			addr = ""
		}
		if s.hosts[addr] == nil {
			s.hosts[addr] = &host{addr: addr}
		}
		s.current[source.Map] = &pendingFetch{Source: source}
		s.hosts[addr].queue = append(s.hosts[addr].queue, s.current[source.Map])
		s.queued++
	}
	return nil
}
