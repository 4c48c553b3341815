package shuffle

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/ring"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

const defaultSpillAt = 0.8

type sorterOptions struct {
	partitions, fanIn int
	spillAt           float64
	unsorted          bool
	// combining, if set, combines each spill. A fold is applied in every merge too, and a stream in the last one
	// if there were minSpills.
	runner    *combinerRunner
	minSpills int
	// digest, if set, gives the digest for a run's index, in place of that of the run's own records.
	digest func() uint64
}

// A sorter takes records into a ring buffer, and spills them in the background.
// It is the heart of a Collector, and also sorts what a combiner or an unsorted reducer needs sorted.
type sorter struct {
	*attempt
	sorterOptions
	ring      *ring.Ring
	spillDone chan error // gives the result of the running spill; nil if there is none

	// While a spill runs, the rest belongs to it.
	writer         *run.Writer
	merge          *run.Merge
	spills         []spill // in the order of collection
	open           []File
	spillCount     int64 // batches, and records too large for one
	bufferedBytes  int64 // of those, in the ring
	recordsWritten int64 // records, by spills and merges
	recordsFolded  int64 // records that a fold's spills gave
}

// A spill is a run of all partitions, with an index.
type spill struct {
	path    string
	size    int64 // with the index
	stored  int64 // without
	records int64
	output  Output
}

// sorterMemory is what a sorter needs beside its ring.
func sorterMemory(fanIn int) int { return run.WriterMemory + run.MergeMemory(fanIn) }

func newSorter(a *attempt, memory budget, options sorterOptions) *sorter {
	s := &sorter{attempt: a, sorterOptions: options}
	s.writer = run.NewWriter(memory.take(run.WriterMemory), a.codec, a.reportProgress)
	s.merge = run.NewMerge(memory.take(run.MergeMemory(options.fanIn)), options.unsorted, a.reportProgress)
	offheap.PreferHuge(memory)
	s.ring = ring.New(memory[:min(len(memory), ring.MaxSize)], options.partitions, options.spillAt)
	return s
}

func (s *sorter) add(partition int, key, value []byte) error {
	for !s.ring.Add(partition, key, value) {
		switch {
		case s.spillDone != nil:
			if err := s.waitForSpill(); err != nil {
				return err
			}
		case s.ring.Used() > 0:
			batch := s.cutBatch()
			s.spillDone = make(chan error, 1)
			go func(done chan<- error) { done <- s.spill(batch, false) }(s.spillDone)
		default:
			return s.spillLargeRecord(partition, key, value)
		}
	}
	return nil
}

func (s *sorter) cutBatch() *ring.Batch {
	s.spillCount++
	s.bufferedBytes += int64(s.ring.Used())
	return s.ring.Cut()
}

// wait waits for the running spill, if there is one.
func (s *sorter) waitForSpill() error {
	if s.spillDone == nil {
		return nil
	}
	err := <-s.spillDone
	s.spillDone = nil
	s.ring.Release()
	return err
}

// spill sorts, combines and writes a batch. Each partition is written while its entries are still in the cache.
func (s *sorter) spill(batch *ring.Batch, last bool) (err error) {
	defer catchPanic(&err)
	defer s.recordSpan(PhaseSpill, time.Now())
	batch.GroupByPartition()
	sort := func(partition int) bool { return !s.unsorted && batch.Sort(batch.Partition(partition)) }
	if last && s.partitions > 1 && batch.Len() >= minBackgroundSort {
		var stop func()
		sort, stop = sortInBackground(sort, s.partitions)
		defer stop()
	}
	written, err := s.writeRun(func(partition int) error { return s.spillPartition(batch, partition, sort(partition)) })
	s.spills = append(s.spills, written)
	return err
}

// worthSortingAhead is the fewest records for which a map's last spill sorts in a goroutine of its own. The map's has
// nothing left to collect by then, and at a step's end another core is often idle.
const minBackgroundSort = 1 << 16

// ahead calls sort for each partition in the background. Next must be asked for their results in order.
func sortInBackground(sort func(partition int) bool, partitions int) (next func(int) bool, stop func()) {
	results := make(chan bool, partitions)
	var stopped atomic.Bool
	var sorting sync.WaitGroup
	sorting.Go(func() {
		for partition := 0; partition < partitions && !stopped.Load(); partition++ {
			results <- sort(partition)
		}
	})
	return func(int) bool { return <-results }, func() { stopped.Store(true); sorting.Wait() }
}

func (s *sorter) spillPartition(batch *ring.Batch, partition int, repeats bool) error {
	records := batch.Partition(partition)
	if records.Len() == 0 {
		return nil
	}
	switch {
	case s.folds() && repeats:
		s.merge.Reset([]run.Input{inputOf(records, 0)})
		combiner := &s.runner.foldCombiner
		combiner.out = 0
		err := combiner.fold(&s.Combiner, s.merge, s.writer.Add)
		s.recordsFolded += combiner.out
		return err
	case s.folds():
		s.recordsFolded += int64(records.Len())
	case s.runner != nil:
		s.merge.Reset([]run.Input{inputOf(records, 0)})
		return s.runner.combine(partition, s.merge, s.writer.Add)
	}
	for record := records.Next(); record != nil; record = records.Next() {
		if err := s.writer.AddEncoded(record); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) folds() bool { return s.runner != nil && s.Combiner.folds() }

func inputOf(records ring.Records, rank int) run.Input {
	return run.Input{More: records.Next, Segment: run.Segment{Records: int64(records.Len())}, Rank: rank}
}

// spillAlone writes a record that is larger than the ring as a spill of its own.
func (s *sorter) spillLargeRecord(partition int, key, value []byte) error {
	defer s.recordSpan(PhaseSpill, time.Now())
	s.spillCount++
	s.recordsFolded++
	s.bufferedBytes += int64(ring.Cost(key, value))
	written, err := s.writeRun(func(p int) error {
		if p != partition {
			return nil
		}
		return s.writer.Add(key, value)
	})
	s.spills = append(s.spills, written)
	return err
}

// writeRun makes a file whose segments are what fill gives to s.writer.
func (s *sorter) writeRun(fill func(partition int) error) (written spill, err error) {
	file, err := s.createScratch("spill")
	if err != nil {
		return spill{}, err
	}
	defer func() { err = file.close(err) }()

	s.writer.Reset(file)
	written.path = file.path
	index := make([]byte, 0, (s.partitions+2)*(run.EntrySize+1))
	for partition := range s.partitions {
		if err := fill(partition); err != nil {
			return written, err
		}
		segment, err := s.writer.EndSegment()
		if err != nil {
			return written, err
		}
		index = segment.Append(index)
		written.stored += segment.Length
		written.records += segment.Records
	}
	s.recordsWritten += written.records
	written.output.Digest = s.writer.Digest()
	if s.digest != nil {
		written.output.Digest = s.digest()
	}
	index, written.output.IndexSum = run.BuildIndex(index, written.output.Digest)
	written.size = written.stored + int64(len(index))
	return written, s.writer.Finish(index)
}

// close stops using the sorter's memory and files.
func (s *sorter) close() {
	_ = s.waitForSpill() // whoever needed the spill has seen its error
	s.closeSpills(s.spills)
	s.spills = nil
}
