package shuffle

import (
	"slices"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// newDiskToDiskMerger returns the merger that limits the number of files: it merges up to FanIn runs on disk into one.
func newDiskToDiskMerger(a *attempt, memory *budget) *merger {
	m := newMerger(a, memory, a.FanIn, func(s *Stats) *int64 { return &s.DiskToDiskMerges })
	m.writer = run.NewWriter(memory.take(run.WriterMemory), a.codec, a.reportProgress)
	return m
}

// startDiskToDisk merges the FanIn smallest runs on disk in the background, once there are 2·FanIn − 1 of them. With that
// many, the final merge would need a full pass first anyway, and there are small runs to choose from.
func (mm *mergeManager) startDiskToDisk() {
	if len(mm.onDisk) >= 2*mm.FanIn-1 && !mm.diskToDisk.busy {
		mm.startMerge(mm.diskToDisk, takeSmallest(&mm.onDisk, mm.FanIn))
	}
}

// mergeToFanIn merges the smallest runs on disk until the final merge has at most FanIn files to read.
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
