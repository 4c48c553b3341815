package shuffle

import "github.com/shuffled/shuffled/shuffle/internal/run"

// Only this merger runs a stream combiner, since a command costs more than the bytes that a later pass would save.
func newMemoryToDiskMerger(a *attempt, memory *budget, partition int) *merger {
	m := newMerger(a, memory, 0, func(s *Stats) *int64 { return &s.MemoryToDiskMerges })
	m.writer = run.NewWriter(memory.take(run.WriterMemory), a.codec, a.tick)
	if a.Combiner.Commutative && a.Combiner.Stream != nil {
		m.combining, m.partition = newCombining(a, memory), partition
	}
	return m
}

func (s *store) startMemoryToDisk(pressed bool) {
	full := pressed || len(s.resident) >= maxResident || rawBytes(s.resident) >= s.mergeAt
	if full && len(s.resident) > 0 && !s.toDisk.busy {
		s.start(s.toDisk, s.resident)
		s.resident = nil
	}
}

func (s *store) evictForFinalMerge() error {
	var evicted []*piece
	sortBySize(s.resident)
	for over := rawBytes(s.resident) - s.keep; over > 0; s.resident = s.resident[1:] {
		evicted, over = append(evicted, s.resident[0]), over-s.resident[0].segment.Raw
	}
	if len(evicted) == 0 {
		return nil
	}
	return s.merge(s.toDisk, evicted)
}
