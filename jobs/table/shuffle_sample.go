package table

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/shuffle"
)

// rankCounting is the first step of shuffle --limit. It counts the rows in each class of ranks, and finds the class in
// which the sample ends. A class is about a thousandth as wide as the ranks below it, so the second step shuffles about
// a thousandth more rows than it keeps, however small a share of the input they are.
type rankCounting struct{ Shuffle shuffling }

const classBits = 10

// classOf returns the first and the last rank of a rank's class.
func classOf(rank uint64) (first, last uint64) {
	within := uint64(1)<<max(0, bits.Len64(rank)-classBits-1) - 1
	return rank &^ within, rank | within
}

// rankCut is where a sample ends: the sample has every rank below first, and the lowest ranks from first to last. few is how many of those.
type rankCut struct {
	first, last uint64
	few         int64
}

var everyRank = rankCut{math.MaxUint64, math.MaxUint64, math.MaxInt64}

func (w rankCounting) code(*task.Context) (*task.Step, error) {
	return &task.Step{
		Divide: w.Shuffle.divide, Map: w.mapRows, Reduce: w.reduce, Reducers: 1,
		Combiner: shuffle.Combiner{FoldUint64: func(a, b uint64) uint64 { return a + b }, Adds: true, Commutative: true},
		ShowKey:  showRank,
	}, nil
}

func (w *rankCounting) mapRows(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
	r, err := w.Shuffle.Scan.start()
	if err != nil {
		return err
	}
	class := make([]byte, 8, 16)
	return w.Shuffle.eachRanked(r, in, func(_ []byte, rank, _ uint64) error {
		first, _ := classOf(rank)
		binary.BigEndian.PutUint64(class, first)
		return out.CollectUint64(class, 1)
	})
}

// reduce writes the class in which the sample ends, and how many of its rows are wanted; or nothing, if all rows are.
func (w *rankCounting) reduce(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	pairs := newPairOutput(out)
	for wanted := w.Shuffle.Limit; in.NextGroup(); {
		var rows int64
		for in.NextValue() {
			rows += int64(binary.LittleEndian.Uint64(in.Value()))
		}
		if rows > wanted {
			pairs.write(in.GroupKey(), binary.BigEndian.AppendUint64(nil, uint64(wanted)))
			break
		}
		wanted -= rows
	}
	return pairs.Close()
}

// readCut reads what rankCounting has found.
func (w *shuffling) readCut(c *task.Context) (cut rankCut, err error) {
	if cut = everyRank; w.Limit == noLimit {
		return cut, nil
	}
	err = c.ReadSide(0, 1, false, func(in *task.Input) error {
		return eachPair(in, func(class, few []byte) error {
			cut.first, cut.last = classOf(binary.BigEndian.Uint64(class))
			cut.few = int64(binary.BigEndian.Uint64(few))
			return nil
		})
	})
	return cut, err
}
