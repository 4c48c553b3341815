package shuffle

import (
	"context"
	"fmt"
)

// listen is the event fetcher: it learns which maps are done.
func (r *Reducer) listen(ctx context.Context) {
	for ctx.Err() == nil {
		sources, err := r.options.Sources(ctx)
		if err == nil {
			err = r.queue.offer(sources)
		}
		if err != nil && ctx.Err() == nil {
			r.attempt.fail(fmt.Errorf("learning of finished maps: %w", err))
		}
	}
}

// offer takes news of finished maps.
func (q *queue) offer(sources []Source) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.wake()
	for _, source := range sources {
		if source.Map < 0 || source.Map >= len(q.current) || source.Dir == "" && source.Addr == "" {
			return fmt.Errorf("the source %+v is not that of one of %d maps", source, len(q.current))
		}
		old := q.current[source.Map]
		if old == copiedTicket || old != nil && old.Source == source {
			continue
		}
		if old != nil && old.batch != nil {
			old.batch.cancel() // its host may be frozen, and there is no need to wait that out
		}
		addr := source.Addr
		if source.Dir != "" {
			addr = ""
		}
		if q.hosts[addr] == nil {
			q.hosts[addr] = &host{addr: addr}
		}
		q.current[source.Map] = &ticket{Source: source}
		q.hosts[addr].line = append(q.hosts[addr].line, q.current[source.Map])
		q.waiting++
	}
	return nil
}
