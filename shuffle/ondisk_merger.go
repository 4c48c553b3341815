package shuffle

import (
	"slices"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

func newDiskToDiskMerger(a *attempt, memory *budget) *merger {
	m := newMerger(a, memory, a.FanIn, func(s *Stats) *int64 { return &s.DiskToDiskMerges })
	m.writer = run.NewWriter(memory.take(run.WriterMemory), a.codec, a.tick)
	return m
}

func (s *store) startDiskToDisk() {
	// Waiting for nearly twice the fan-in leaves a choice of the smallest, and merges none that the end would not.
	if len(s.runs) >= 2*s.FanIn-1 && !s.onDisk.busy {
		s.start(s.onDisk, takeSmallest(&s.runs, s.FanIn))
	}
}

func (s *store) mergeToFanIn() error {
	for n := len(s.runs) + len(s.inPlace); n > s.FanIn; n = len(s.runs) + len(s.inPlace) {
		if err := s.merge(s.onDisk, takeSmallest(&s.runs, passWidth(n, s.FanIn))); err != nil {
			return err
		}
	}
	return nil
}

func takeSmallest(pieces *[]*piece, n int) []*piece {
	sortBySize(*pieces)
	smallest := slices.Clone((*pieces)[:n])
	*pieces = slices.Delete(*pieces, 0, n)
	return smallest
}
