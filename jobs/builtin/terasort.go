package builtin

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math/big"
	"math/bits"

	"github.com/shuffled/shuffled/jobs"
)

// TeraSort orders records of 100 bytes by their first 10. Its parts, one after another, are in order too.
func TeraSort() jobs.Job {
	return jobs.Map(jobs.BorrowedRecords(teraRecordSize), func(t *jobs.Task[[]byte, []byte], record []byte) error {
		t.Emit(record[:teraKeySize], record[teraKeySize:])
		return nil
	}).Ranges().Shuffle().Write(newTeraWriter)
}

// teraWriter puts nothing between keys and values, nor between records.
type teraWriter struct{ part io.Writer }

func newTeraWriter(part io.Writer) jobs.Writer[[]byte, []byte] { return teraWriter{part} }

func (w teraWriter) Write(key, value []byte) error {
	if _, err := w.part.Write(key); err != nil {
		return err
	}
	_, err := w.part.Write(value)
	return err
}

func (teraWriter) Close() error { return nil }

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

// A record of the sort benchmark, where r is the random number of row n:
//
//	0       10      12               44            48                                 96
//	| top of r | 00 11 | n, 32 hex digits | 88 99 AA BB | r's last 12 hex digits, 4 times each | CC DD EE FF |
const (
	teraRecordSize = 100
	teraKeySize    = 10
)

// TeraGen writes the records of Hadoop's TeraGen, byte for byte, in the given number of parts.
// It counts the sum of their checksums as CHECKSUM.
func TeraGen(rows int64, parts int) jobs.Job {
	return jobs.MapSplit(jobs.Numbers(rows, parts), generate).Write(newTeraWriter)
}

func generate(t *jobs.Task[[]byte, []byte], rows iter.Seq[int64]) error {
	var (
		random   uint128
		record   []byte
		checksum int64
	)
	for row := range rows {
		if record == nil {
			random = skipAhead(uint64(row))
		}
		random = random.times(multiplier).plus(increment)
		record = appendTeraRecord(record[:0], uint64(row), random)
		checksum += int64(crc32.ChecksumIEEE(record))
		t.Emit(record[:teraKeySize], record[teraKeySize:])
	}
	t.Count("teragen", "CHECKSUM", checksum)
	return nil
}

func appendTeraRecord(dst []byte, row uint64, random uint128) []byte {
	const digits = "0123456789ABCDEF"
	dst = binary.BigEndian.AppendUint64(dst, random.high)
	dst = binary.BigEndian.AppendUint16(dst, uint16(random.low>>48))
	dst = append(dst, "\x00\x110000000000000000"...)
	for shift := 60; shift >= 0; shift -= 4 {
		dst = append(dst, digits[row>>shift&15])
	}
	dst = append(dst, "\x88\x99\xAA\xBB"...)
	for shift := 44; shift >= 0; shift -= 4 {
		dst = binary.BigEndian.AppendUint32(dst, uint32(digits[random.low>>shift&15])*0x01010101)
	}
	return append(dst, "\xCC\xDD\xEE\xFF"...)
}

// The random numbers are x(0) = 0 and x(i+1) = multiplier*x(i) + increment. Row n uses x(n+1).
var (
	multiplier = uint128{0x2360ED051FC65DA4, 0x4385DF649FCCF645}
	increment  = uint128{0x4A696D4772617952, 0x4950202020202001}
)

// skipAhead returns x(n). Two steps of (a, c) are one step of (a*a, a*c + c).
func skipAhead(n uint64) uint128 {
	var x uint128
	for a, c := multiplier, increment; n > 0; n >>= 1 {
		if n&1 == 1 {
			x = x.times(a).plus(c)
		}
		a, c = a.times(a), a.times(c).plus(c)
	}
	return x
}

type uint128 struct{ high, low uint64 }

func (a uint128) plus(b uint128) uint128 {
	low, carry := bits.Add64(a.low, b.low, 0)
	return uint128{a.high + b.high + carry, low}
}

func (a uint128) times(b uint128) uint128 {
	high, low := bits.Mul64(a.low, b.low)
	return uint128{high + a.high*b.low + a.low*b.high, low}
}
