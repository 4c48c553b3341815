package builtin

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"iter"
	"math/big"

	"github.com/shuffled/shuffled/jobs"
)

// TeraValidate fails unless the records of its input files are in order, within each file and from one file
// to the next by name. It writes the sum of their checksums, which sorting does not change.
func TeraValidate() jobs.Job {
	runs := jobs.MapSplit(jobs.BorrowedRecords(teraRecordSize), checkRuns).Reducers(1)
	return jobs.ReducePartition(runs, checkBoundaries)
}

type position struct {
	File   string
	Offset int64
}

// sortedRun summarises the consecutive records that one map read from one file.
type sortedRun struct {
	First, Last []byte
	Checksum    uint64
}

func checkRuns(t *jobs.Task[position, sortedRun], records iter.Seq[[]byte]) error {
	var start position
	var current sortedRun
	for record := range records {
		key := record[:teraKeySize]
		if current.First == nil || t.File() != start.File {
			if current.First != nil {
				t.Emit(start, current)
			}
			start, current = position{t.File(), t.Offset()}, sortedRun{First: bytes.Clone(key)}
		}
		if err := checkOrder(current.Last, key, position{start.File, t.Offset()}); err != nil {
			return err
		}
		current.Last = append(current.Last[:0], key...)
		current.Checksum += uint64(crc32.ChecksumIEEE(record))
	}
	if current.First != nil {
		t.Emit(start, current)
	}
	return nil
}

func checkBoundaries(t *jobs.Task[string, string], runs iter.Seq2[position, iter.Seq[sortedRun]]) error {
	var last []byte
	checksum := new(big.Int)
	for start, found := range runs {
		for s := range found {
			if err := checkOrder(last, s.First, start); err != nil {
				return err
			}
			last = s.Last
			checksum.Add(checksum, new(big.Int).SetUint64(s.Checksum))
		}
	}
	t.Emit("checksum", checksum.Text(16))
	return nil
}

func checkOrder(previous, key []byte, at position) error {
	if bytes.Compare(previous, key) <= 0 {
		return nil
	}
	return jobs.BadRecord(fmt.Errorf("out of order: the key %x at offset %d of %s follows %x", key, at.Offset, at.File, previous))
}
