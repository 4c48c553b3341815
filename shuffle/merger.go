package shuffle

import (
	"errors"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A merger merges several sorted runs into one. A reducer has up to three, each with its own buffers so that they can run at
// the same time: memory-to-disk, disk-to-disk and memory-to-memory. This file holds what they share.
type merger struct {
	*attempt
	merge     *run.Merge
	writer    *run.Writer     // nil in the memory-to-memory merger
	runner    *combinerRunner // nil if it does not combine
	counter   func(*Stats) *int64
	partition int
	open      []File

	busy   bool   // guarded by the merge manager's mutex
	output []byte // pool memory for the result of the current memory-to-memory merge
}

// mergersMemory is the memory that the three mergers need, excluding a stream combiner's.
func mergersMemory(fanIn int) int {
	return 2*run.WriterMemory + 2*run.MergeMemory(0) + run.MergeMemory(fanIn)
}

// newMerger returns a merger that reads up to the given number of files. It applies a commutative fold, and has no writer.
func newMerger(a *attempt, memory *budget, files int, counter func(*Stats) *int64) *merger {
	m := &merger{attempt: a, merge: run.NewMerge(memory.take(run.MergeMemory(files)), a.Unsorted, a.reportProgress), counter: counter}
	if a.Combiner.Commutative && a.Combiner.folds() && !a.Unsorted {
		m.runner = &combinerRunner{attempt: a}
	}
	return m
}

// A sink receives merged records. It is a file's writer, or a memorySink.
type sink interface {
	Add(key, value []byte) error
	AddRanked(rank int, key, value []byte) error
}

// mergeRuns merges runs into a new one. It returns nil if the result does not fit m.output, since a fold can enlarge values.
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
		result.rank = result.firstMap // a commutative combiner needs no order of values, so records carry no rank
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

// openInputs points m.merge at the runs. If a run that is read in place proves damaged, the merge fails with lost's error.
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
