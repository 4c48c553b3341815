package shuffle

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

func newMemoryToMemoryMerger(a *attempt, memory *budget) *merger {
	return newMerger(a, memory, 0, func(s *Stats) *int64 { return &s.MemoryToMemoryMerges })
}

func (s *store) startMemoryToMemory() {
	if s.inMemory == nil || s.inMemory.busy {
		return
	}
	passed := func(p *piece) bool { return p.passed }
	fresh := slices.DeleteFunc(slices.Clone(s.resident), passed)
	if len(fresh) < s.memoryMergeAt {
		return
	}
	if s.inMemory.room = s.pool.take(rankedSize(fresh)); s.inMemory.room != nil {
		s.resident = slices.DeleteFunc(s.resident, func(p *piece) bool { return !passed(p) })
		s.start(s.inMemory, fresh)
	}
}

func (m *merger) toRoom(result *piece) error {
	out := roomSink{room: m.room, tick: m.tick}
	err := m.drain(&out)
	result.records = m.room[:out.used]
	result.segment = run.Segment{Length: int64(out.used), Raw: int64(out.used), Records: out.records}
	return err
}

// rankedSize is enough room for the records of maps' segments, each with its rank.
func rankedSize(pieces []*piece) (size int) {
	var encoded [binary.MaxVarintLen64]byte
	for _, p := range pieces {
		size += int(p.segment.Raw) + int(p.segment.Records)*binary.PutUvarint(encoded[:], uint64(p.rank))
	}
	return size
}

var errNoRoom = errors.New("no room in the pool")

// A roomSink writes records to memory, without blocks.
type roomSink struct {
	room    []byte
	used    int
	records int64
	tick    func() error
}

func (r *roomSink) AddRanked(rank int, key, value []byte) error {
	r.used += binary.PutUvarint(r.room[r.used:], uint64(rank)) // rankedSize has counted it
	return r.Add(key, value)
}

func (r *roomSink) Add(key, value []byte) error {
	size := run.Size(key, value)
	if r.used+size > len(r.room) {
		return errNoRoom
	}
	run.Put(r.room[r.used:], key, value)
	r.used += size
	if r.records++; r.records%tickRecords == 0 {
		return r.tick()
	}
	return nil
}
