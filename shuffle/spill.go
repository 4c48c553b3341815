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
	// runner, if set, runs the combiner on each spill. A fold also runs in every merge of spills. A stream combiner runs in
	// the last merge only, and only if there were at least minSpills spills.
	runner    *combinerRunner
	minSpills int
	// digest, if set, supplies the digest to store in a run's index. The default is the digest of the run's records.
	digest func() uint64
}

// A sorter adds records to a ring buffer. When the buffer reaches its threshold, a goroutine sorts the records and writes
// them to disk as a spill. Every Collector has a sorter, and so do stream combiners and unsorted folds.
type sorter struct {
	*attempt
	sorterOptions
	ring      *ring.Ring
	spillDone chan error // receives the running spill's result; nil if no spill is running

	// While a spill is running, only its goroutine may use the fields below.
	writer         *run.Writer
	merge          *run.Merge
	spills         []spill // in the order of collection
	open           []File
	spillCount     int64 // one for each batch, and for each record larger than the ring
	bufferedBytes  int64 // ring space that all spilled records took
	recordsWritten int64 // by spills and by merges
	recordsFolded  int64 // records in all spills, after folding
}

// A spill is a file with one sorted segment for each partition, followed by an index.
type spill struct {
	path    string
	size    int64 // bytes, including the index
	stored  int64 // bytes, excluding the index
	records int64
	output  Output
}

// sorterMemory is the memory that a sorter needs besides its ring buffer.
func sorterMemory(fanIn int) int { return run.WriterMemory + run.MergeMemory(fanIn) }

func newSorter(a *attempt, memory budget, options sorterOptions) *sorter {
	s := &sorter{attempt: a, sorterOptions: options}
	s.writer = run.NewWriter(memory.take(run.WriterMemory), a.codec, a.reportProgress)
	s.merge = run.NewMerge(memory.take(run.MergeMemory(options.fanIn)), options.unsorted, a.reportProgress)
	offheap.PreferHuge(memory)
	s.ring = ring.New(memory[:min(len(memory), ring.MaxSize)], options.partitions, options.spillAt)
	return s
}

// add buffers a record. If the buffer is at its threshold it starts a spill, and if it is full it waits for the running
// spill.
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

// waitForSpill waits for the running spill, if there is one, and frees its part of the ring.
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

// minBackgroundSort is the fewest records for which a map's last spill sorts and writes on separate goroutines. By then the
// map has nothing left to collect, and at the end of a step another core is often idle.
const minBackgroundSort = 1 << 16

// sortInBackground sorts the partitions on a new goroutine. Call next for each partition in order: it waits for that one.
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

// spillLargeRecord writes a record that is larger than the ring as a spill of its own.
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

// writeRun creates a spill file. It calls fill for each partition, which adds that segment's records to s.writer.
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

// close waits for the running spill, and removes the spill files.
func (s *sorter) close() {
	_ = s.waitForSpill() // the sorter's output is being discarded, so the error does not matter
	s.closeSpills(s.spills)
	s.spills = nil
}
