package shuffle

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

const (
	sampleSize     = 512
	sampledKeySize = 4 + 4 + 128
	maxHotKeys     = 8
	// minHotOccurrences is how often a key must occur in the sample to count as hot. If the sample holds every record, two
	// is enough.
	minHotOccurrences = 4
)

// A keySample holds the keys of evenly spaced records, from which a map's hot keys are estimated. When it is full, it drops
// half of them and doubles its stride. That happens O(log n) times in n records, and an unsampled record costs one
// comparison.
type keySample struct {
	keys   []sampledKey
	next   int64 // the number of the next record to take
	stride int64
}

type sampledKey struct {
	partition, length int32
	text              [128]byte
}

func newKeySample(memory *budget) keySample {
	return keySample{keys: offheap.Slice[sampledKey](memory.take(sampleSize * sampledKeySize))[:0], stride: 1}
}

func (s *keySample) add(partition int, key []byte) {
	if len(s.keys) == cap(s.keys) {
		for i := range len(s.keys) / 2 {
			s.keys[i] = s.keys[2*i+s.jitter(int64(i), 2)]
		}
		s.keys, s.stride = s.keys[:len(s.keys)/2], 2*s.stride
	}
	taken := sampledKey{partition: int32(partition)}
	taken.length = int32(copy(taken.text[:], key))
	s.keys = append(s.keys, taken)
	s.next += 1 + int64(s.jitter(s.next, 2*s.stride-1))
}

// jitter is a deterministic pseudo-random number below n. It keeps a periodic pattern in the records from biasing the
// sample.
func (s *keySample) jitter(seed, n int64) int {
	return int(run.Mix(run.Mix(uint64(s.stride), uint64(seed)), 0) >> 8 % uint64(n))
}

// hotKeys returns the sample's most frequent keys, with their counts scaled up to the given total of records.
func (s *keySample) hotKeys(records int64) []HotKey {
	occurrences := map[sampledKey]int64{}
	for _, key := range s.keys {
		occurrences[key]++
	}
	var hot []HotKey
	for key, n := range occurrences {
		if n >= minHotOccurrences || s.stride == 1 && n > 1 {
			hot = append(hot, HotKey{bytes.Clone(key.text[:key.length]), int(key.partition), n * records / int64(len(s.keys))})
		}
	}
	slices.SortFunc(hot, func(a, b HotKey) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), bytes.Compare(a.Key, b.Key), cmp.Compare(a.Partition, b.Partition))
	})
	return hot[:min(len(hot), maxHotKeys)]
}
