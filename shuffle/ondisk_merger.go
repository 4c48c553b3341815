package shuffle

import (
	"slices"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

func newDiskToDiskMerger(a *attempt, memory *budget) *merger {
	m := newMerger(a, memory, a.FanIn, func(s *Stats) *int64 { return &s.DiskToDiskMerges })
	m.writer = run.NewWriter(memory.take(run.WriterMemory), a.codec, a.reportProgress)
	return m
}

func (mm *mergeManager) startDiskToDisk() {
	// Waiting for nearly twice the fan-in leaves a choice of the smallest, and merges none that the end would not.
	if len(mm.onDisk) >= 2*mm.FanIn-1 && !mm.diskToDisk.busy {
		mm.startMerge(mm.diskToDisk, takeSmallest(&mm.onDisk, mm.FanIn))
	}
}

func (mm *mergeManager) mergeToFanIn() error {
	for n := len(mm.onDisk) + len(mm.inPlace); n > mm.FanIn; n = len(mm.onDisk) + len(mm.inPlace) {
		if err := mm.merge(mm.diskToDisk, takeSmallest(&mm.onDisk, mergePassSize(n, mm.FanIn))); err != nil {
			return err
		}
	}
	return nil
}

func takeSmallest(runs *[]*sortedRun, n int) []*sortedRun {
	sortBySize(*runs)
	smallest := slices.Clone((*runs)[:n])
	*runs = slices.Delete(*runs, 0, n)
	return smallest
}
