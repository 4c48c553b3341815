package stream

import (
	"context"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// combine runs the combiner on one partition, and fails if it writes a key that it was not given.
// Such a line would stay in this partition, so the lines of one key could reach several reducers.
func (a *attempt) combine(_ context.Context, _ int, in *shuffle.Stream, emit command.Emitter) error {
	combiner, given := a.command("combiner", a.Combiner), new(bloomFilter)
	return a.runOnKeys(combiner, in, given.add, a.emitLines(func(key, value []byte) error {
		if !given.mayHold(key) {
			return spec.Failf(spec.CauseData, "the %s wrote the key %.200q, which it was not given: "+
				"a combiner must keep each line's key, so change keys in the mapper or the reducer", combiner.Name, a.order.Decode(key))
		}
		return emit(key, value)
	}))
}

const bloomFilterBits = 1 << 20

// bloomFilter remembers keys, with one bit for each. It is safe for concurrent use.
type bloomFilter [bloomFilterBits / 64]atomic.Uint64

func (s *bloomFilter) add(key []byte) {
	if word, bit := s.place(key); word.Load()&bit == 0 {
		word.Or(bit)
	}
}

func (s *bloomFilter) mayHold(key []byte) bool {
	word, bit := s.place(key)
	return word.Load()&bit != 0
}

func (s *bloomFilter) place(key []byte) (word *atomic.Uint64, bit uint64) {
	i := shuffle.HashPartition(key, bloomFilterBits)
	return &s[i/64], 1 << (i % 64)
}
