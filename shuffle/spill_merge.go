package shuffle

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/ring"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// finish spills the buffered records, and merges all spills into one file. A single spill needs no merge.
func (s *sorter) finish() (spill, error) {
	if err := s.waitForSpill(); err != nil {
		return spill{}, err
	}
	// The last batch is merged straight from memory, unless a combiner has to run on it first.
	var last *ring.Batch
	switch used := s.ring.Used() > 0; {
	case used && len(s.spills) > 0 && s.runner == nil:
		last = s.cutBatch()
		last.GroupByPartition()
	case used || len(s.spills) == 0:
		if err := s.spill(s.cutBatch(), true); err != nil {
			return spill{}, err
		}
	}
	// An input digest is final only after the last record, so a spill that was written earlier must be written again.
	outdated := s.digest != nil && s.spills[0].output.Digest != s.digest()
	if len(s.spills) > 1 || last != nil || outdated {
		if err := s.mergeToFanIn(); err != nil {
			return spill{}, err
		}
		if err := s.mergeSpills(0, len(s.spills), last, s.folds() || s.spillCount >= int64(s.minSpills)); err != nil {
			return spill{}, err
		}
	}
	final := s.spills[0]
	s.spills = nil
	return final, nil
}

// sortedRecords returns a merge of all records of a sorter that has one partition. Unlike finish, it writes no final file.
func (s *sorter) sortedRecords() (*run.Merge, error) {
	if err := s.waitForSpill(); err != nil {
		return nil, err
	}
	last := s.cutBatch()
	last.GroupByPartition()
	if err := s.mergeToFanIn(); err != nil {
		return nil, err
	}
	indexes, err := s.openSpills(s.spills)
	if err != nil {
		return nil, err
	}
	_, err = s.startMerge(indexes, last, 0)
	return s.merge, err
}

// mergeToFanIn merges spills until at most fanIn are left. Each pass takes the adjacent spills of the least total size.
// Merging only adjacent spills keeps a key's values in order, without storing a spill number in each record.
func (s *sorter) mergeToFanIn() error {
	for len(s.spills) > s.fanIn {
		width := mergePassSize(len(s.spills), s.fanIn)
		best, least, size := 0, int64(0), int64(0)
		for i, spill := range s.spills {
			if size += spill.size; i >= width {
				size -= s.spills[i-width].size
			}
			if i == width-1 || i >= width && size < least {
				best, least = i-width+1, size
			}
		}
		if err := s.mergeSpills(best, best+width, nil, s.folds()); err != nil {
			return err
		}
	}
	return nil
}

// mergePassSize returns how many of n runs to merge next, where n is above fanIn. It makes the first pass just large enough
// for every later pass to merge exactly fanIn runs, which rewrites the fewest bytes.
func mergePassSize(n, fanIn int) int { return (n-2)%(fanIn-1) + 2 }

// mergeSpills merges s.spills[from:to], and the last batch if it is not nil, into one spill that takes their place.
func (s *sorter) mergeSpills(from, to int, last *ring.Batch, combine bool) error {
	defer s.recordSpan(PhaseMerge, time.Now())
	indexes, err := s.openSpills(s.spills[from:to])
	if err != nil {
		return err
	}
	written, err := s.writeRun(func(partition int) error {
		inputs, err := s.startMerge(indexes, last, partition)
		switch {
		case err != nil || inputs == 0:
			return err
		case combine && s.runner != nil && !s.unsorted:
			return s.runner.combine(partition, s.merge, s.writer.Add)
		}
		return copyRecords(s.merge, s.writer.Add)
	})
	if err != nil {
		return err
	}
	s.closeSpills(s.spills[from:to])
	s.spills = slices.Replace(s.spills, from, to, written)
	return nil
}

// startMerge points s.merge at one partition of the open spills and the last batch. It returns the number of nonempty
// inputs.
func (s *sorter) startMerge(indexes []run.Index, last *ring.Batch, partition int) (int, error) {
	var inputs []run.Input
	for rank := range indexes {
		segment, err := indexes[rank].Segment(partition)
		if err != nil {
			return 0, scratchError(err)
		}
		if segment.Records > 0 {
			inputs = append(inputs, run.Input{File: s.open[rank], Segment: segment, Rank: rank, WrapError: scratchError})
		}
	}
	if last != nil {
		records := last.Partition(partition)
		if !s.unsorted {
			last.Sort(records)
		}
		if records.Len() > 0 {
			inputs = append(inputs, inputOf(records, len(indexes)))
		}
	}
	s.merge.Reset(inputs)
	return len(inputs), nil
}

// openSpills opens spills as s.open, and returns their indexes.
func (s *sorter) openSpills(spills []spill) ([]run.Index, error) {
	indexes := make([]run.Index, len(spills))
	for i, spill := range spills {
		file, err := s.FS.Open(spill.path)
		if err != nil {
			return nil, scratchError(err)
		}
		s.open = append(s.open, file)
		if err := indexes[i].Load(file, spill.size); err != nil {
			return nil, scratchError(err)
		}
	}
	return indexes, nil
}

// closeSpills closes the files in s.open, and deletes the given spills.
func (s *sorter) closeSpills(spills []spill) {
	for _, file := range s.open {
		file.Close()
	}
	s.open = nil
	for _, spill := range spills {
		if spill.path != "" {
			s.removeScratch(spill.path)
		}
	}
}
