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
	writer    *run.Writer     // nil if it merges into room
	runner    *combinerRunner // nil if it does not combine
	counter   func(*Stats) *int64
	partition int
	open      []File

	busy   bool   // guarded by the store
	output []byte // of the pool, for the merge at hand
}

// mergersMemory is what the three mergers need, without a stream combiner.
func mergersMemory(fanIn int) int {
	return 2*run.WriterMemory + 2*run.MergeMemory(0) + run.MergeMemory(fanIn)
}

// newMerger returns a merger that reads up to so many files, and has no writer yet.
func newMerger(a *attempt, memory *budget, files int, counter func(*Stats) *int64) *merger {
	m := &merger{attempt: a, merge: run.NewMerge(memory.take(run.MergeMemory(files)), a.Unsorted, a.reportProgress), counter: counter}
	if a.Combiner.Commutative && a.Combiner.folds() && !a.Unsorted {
		m.runner = &combinerRunner{attempt: a}
	}
	return m
}

// A sink is where a merge goes.
type sink interface {
	Add(key, value []byte) error
	AddRanked(rank int, key, value []byte) error
}

// run merges pieces. It returns nil if they outgrew m.room, as a fold can make them.
func (m *merger) mergeRuns(runs []*sortedRun) (*sortedRun, error) {
	defer m.recordSpan(PhaseMerge, time.Now())
	defer m.closeInputs()
	if err := m.openInputs(runs, nil); err != nil {
		return nil, err
	}
	result := &sortedRun{rank: run.Ranked, firstMap: runs[0].firstMap}
	for _, sr := range runs {
		result.firstMap = min(result.firstMap, sr.firstMap)
	}
	if m.runner != nil {
		result.rank = result.firstMap // the values' order no longer matters, so the records need no ranks
	}
	write := m.writeFile
	if m.writer == nil {
		write = m.writeMemory
	}
	switch err := write(result); {
	case errors.Is(err, errOutputFull):
		return nil, nil
	case err != nil:
		return nil, err
	}
	m.countInputs(runs)
	m.updateStats(func(s *Stats) { *m.counter(s)++ })
	return result, nil
}

// start sets m.merge to pieces. If one that is read in place fails, lost makes the error.
func (m *merger) openInputs(runs []*sortedRun, lost func(*sortedRun, error) error) error {
	inputs := make([]run.Input, len(runs))
	for i, sr := range runs {
		inputs[i] = run.Input{Segment: sr.segment, Rank: sr.rank, Data: sr.records}
		switch {
		case sr.inPlace != nil:
			inputs[i].File, inputs[i].WrapError = sr.inPlace, func(err error) error { return lost(sr, err) }
		case sr.path != "":
			file, err := m.FS.Open(sr.path)
			if err != nil {
				return scratchError(err)
			}
			m.open = append(m.open, file)
			inputs[i].File, inputs[i].WrapError = file, scratchError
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
func (m *merger) countInputs(runs []*sortedRun) {
	m.updateStats(func(s *Stats) {
		for _, sr := range runs {
			if sr.records == nil {
				s.SpilledRecords += sr.segment.Records
			}
		}
	})
}

func (m *merger) writeFile(result *sortedRun) (err error) {
	file, err := m.createScratch("run")
	if err != nil {
		return err
	}
	defer func() { err = file.close(err) }()
	result.path = file.path
	m.writer.Reset(file)
	if err := m.writeRecords(m.writer); err != nil {
		return err
	}
	if result.segment, err = m.writer.EndSegment(); err != nil {
		return err
	}
	return m.writer.Finish(nil)
}

func (m *merger) writeRecords(out sink) error {
	if m.runner != nil {
		return m.runner.combine(m.partition, m.merge, out.Add)
	}
	for m.merge.Next() {
		if err := out.AddRanked(m.merge.Rank(), m.merge.Key(), m.merge.Value()); err != nil {
			return err
		}
	}
	return m.merge.Err()
}
