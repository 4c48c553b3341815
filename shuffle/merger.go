package shuffle

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A merger makes one piece of several. A reducer has three, each with its own memory, so that all can run at once:
// from the pool to disk, from disk to disk, and within the pool.
type merger struct {
	*attempt
	merge     *run.Merge
	writer    *run.Writer // nil if it merges into room
	combining *combining  // nil if it does not combine
	counter   func(*Stats) *int64
	partition int
	open      []File

	busy bool   // guarded by the store
	room []byte // of the pool, for the merge at hand
}

// mergersMemory is what the three mergers need, without a stream combiner.
func mergersMemory(fanIn int) int {
	return 2*run.WriterMemory + 2*run.MergeMemory(0) + run.MergeMemory(fanIn)
}

// newMerger returns a merger to disk that reads so many files. Only the one that empties the pool runs a stream
// combiner, since a command costs more than the bytes that a later pass would save.
func newMerger(a *attempt, memory *budget, partition, files int) *merger {
	m := &merger{attempt: a, partition: partition, counter: func(s *Stats) *int64 { return &s.DiskToDiskMerges }}
	m.merge = run.NewMerge(memory.take(run.MergeMemory(files)), a.Unsorted, a.tick)
	m.writer = run.NewWriter(memory.take(run.WriterMemory), a.codec, a.tick)
	m.combining = foldAcrossMaps(a)
	if files == 0 {
		m.counter = func(s *Stats) *int64 { return &s.MemoryToDiskMerges }
		if a.Combiner.Commutative && a.Combiner.Stream != nil {
			m.combining = newCombining(a, memory)
		}
	}
	return m
}

func newMemoryMerger(a *attempt, memory *budget) *merger {
	return &merger{
		attempt: a, merge: run.NewMerge(memory.take(run.MergeMemory(0)), a.Unsorted, a.tick),
		combining: foldAcrossMaps(a), counter: func(s *Stats) *int64 { return &s.MemoryToMemoryMerges },
	}
}

func foldAcrossMaps(a *attempt) *combining {
	if a.Combiner.Commutative && a.Combiner.folds() && !a.Unsorted {
		return &combining{attempt: a}
	}
	return nil
}

// A sink is where a merge goes.
type sink interface {
	Add(key, value []byte) error
	AddRanked(rank int, key, value []byte) error
}

// run merges pieces. It returns nil if they outgrew m.room, as a fold can make them.
func (m *merger) run(pieces []*piece) (*piece, error) {
	defer m.span(PhaseMerge, time.Now())
	defer m.closeInputs()
	if err := m.start(pieces, nil); err != nil {
		return nil, err
	}
	result := &piece{rank: run.Ranked, least: pieces[0].least}
	for _, p := range pieces {
		result.least = min(result.least, p.least)
	}
	if m.combining != nil {
		result.rank = result.least // the values' order no longer matters, so the records need no ranks
	}
	write := m.toFile
	if m.writer == nil {
		write = m.toRoom
	}
	switch err := write(result); {
	case errors.Is(err, errNoRoom):
		return nil, nil
	case err != nil:
		return nil, err
	}
	m.countInputs(pieces)
	m.count(func(s *Stats) { *m.counter(s)++ })
	return result, nil
}

// start sets m.merge to pieces. If one that is read in place fails, lost makes the error.
func (m *merger) start(pieces []*piece, lost func(*piece, error) error) error {
	inputs := make([]run.Input, len(pieces))
	for i, p := range pieces {
		inputs[i] = run.Input{Segment: p.segment, Rank: p.rank, Data: p.records}
		switch {
		case p.inPlace != nil:
			inputs[i].File, inputs[i].Blame = p.inPlace, func(err error) error { return lost(p, err) }
		case p.path != "":
			file, err := m.FS.Open(p.path)
			if err != nil {
				return scratchError(err)
			}
			m.open = append(m.open, file)
			inputs[i].File, inputs[i].Blame = file, scratchError
		}
	}
	m.merge.Reset(inputs)
	return nil
}

func (m *merger) closeInputs() {
	for _, file := range m.open {
		file.Close()
	}
	m.open = nil
}

// countInputs counts the records that a merge reads from disk.
func (m *merger) countInputs(pieces []*piece) {
	m.count(func(s *Stats) {
		for _, p := range pieces {
			if p.records == nil {
				s.SpilledRecords += p.segment.Records
			}
		}
	})
}

func (m *merger) toFile(result *piece) (err error) {
	file, err := m.create("run")
	if err != nil {
		return err
	}
	defer func() { err = file.close(err) }()
	result.path = file.path
	m.writer.Reset(file)
	if err := m.drain(m.writer); err != nil {
		return err
	}
	if result.segment, err = m.writer.EndSegment(); err != nil {
		return err
	}
	return m.writer.Finish(nil)
}

func (m *merger) toRoom(result *piece) error {
	out := roomSink{room: m.room, tick: m.tick}
	err := m.drain(&out)
	result.records = m.room[:out.used]
	result.segment = run.Segment{Length: int64(out.used), Raw: int64(out.used), Records: out.records}
	return err
}

func (m *merger) drain(out sink) error {
	if m.combining != nil {
		return m.combining.combine(m.partition, m.merge, out.Add)
	}
	for m.merge.Next() {
		if err := out.AddRanked(m.merge.Rank(), m.merge.Key(), m.merge.Value()); err != nil {
			return err
		}
	}
	return m.merge.Err()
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
