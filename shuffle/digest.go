package shuffle

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/internal/table"
)

// An inputDigest is a checksum of the records that a map collects, in order. Under FoldUint64, records with short keys have
// a separate checksum, so that a whole [table.InputBatch] can be added at once. The result is the same with or without a
// hash table.
type inputDigest struct {
	uint64Values  bool // the fold is FoldUint64
	short, others uint64
}

func (d *inputDigest) add(key, value []byte) {
	if !d.uint64Values || !table.MixShort(&d.short, key, binary.LittleEndian.Uint64(value)) {
		d.others = run.Mix(run.Mix(d.others, xxh3.Hash(key)), xxh3.Hash(value))
	}
}

func (d *inputDigest) addPartition(partition int) { d.others = run.Mix(d.others, uint64(partition)) }

func (d *inputDigest) sum() uint64 { return run.Mix(d.others, d.short) }
