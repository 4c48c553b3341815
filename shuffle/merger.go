package shuffle

import (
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

// newMerger returns a merger that reads up to so many files, and has no writer yet.
func newMerger(a *attempt, memory *budget, files int, counter func(*Stats) *int64) *merger {
	m := &merger{attempt: a, merge: run.NewMerge(memory.take(run.MergeMemory(files)), a.Unsorted, a.tick), counter: counter}
	if a.Combiner.Commutative && a.Combiner.folds() && !a.Unsorted {
		m.combining = &combining{attempt: a}
	}
	return m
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
