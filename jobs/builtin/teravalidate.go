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
	stretches := jobs.MapSplit(jobs.BorrowedRecords(teraRecordSize), checkStretches).Reducers(1)
	return jobs.ReducePartition(stretches, checkSeams)
}

type position struct {
	File   string
	Offset int64
}

// stretch sums up the records of one file that one map read.
type stretch struct {
	First, Last []byte
	Checksum    uint64
}

func checkStretches(t *jobs.Task[position, stretch], records iter.Seq[[]byte]) error {
	var start position
	var open stretch
	for record := range records {
		key := record[:teraKeySize]
		if open.First == nil || t.File() != start.File {
			if open.First != nil {
				t.Emit(start, open)
			}
			start, open = position{t.File(), t.Offset()}, stretch{First: bytes.Clone(key)}
		}
		if err := checkOrder(open.Last, key, position{start.File, t.Offset()}); err != nil {
			return err
		}
		open.Last = append(open.Last[:0], key...)
		open.Checksum += uint64(crc32.ChecksumIEEE(record))
	}
	if open.First != nil {
		t.Emit(start, open)
	}
	return nil
}

func checkSeams(t *jobs.Task[string, string], stretches iter.Seq2[position, iter.Seq[stretch]]) error {
	var last []byte
	checksum := new(big.Int)
	for start, found := range stretches {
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
