package shuffle

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/ring"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// finish returns one run of all that was added. A lone spill is that run already.
func (s *sorter) finish() (spill, error) {
	if err := s.waitForSpill(); err != nil {
		return spill{}, err
	}
	// The last batch joins the merge from memory, unless it has a combiner to pass first.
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
	// A spill from before the end cannot hold a digest that was only known then.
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

// merged returns all that was added to a sorter of one partition, and writes nothing that it need not.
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

// narrow merges spills until one merge can read them all. Only neighbours are merged, which keeps a key's values
// in order with no rank on each record.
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

// passWidth is how many of n runs, which are more than fanIn, to merge next: so few that every later merge is
// a full one, which writes the fewest bytes again.
func mergePassSize(n, fanIn int) int { return (n-2)%(fanIn-1) + 2 }

// mergeSpills replaces a stretch of the spills, and the last batch if there is one, by their merge.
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

// startMerge sets s.merge to one partition of the open spills and the last batch, and counts those that have any.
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

// closeSpills closes what is open, and removes spills.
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
