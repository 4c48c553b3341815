package shuffle

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/internal/table"
)

// An inputDigest sums up the records that a map collects, in their order. Numbers under short keys have a sum of
// their own, which a whole inbox can be added to; they give the same sum where there is no table.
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
