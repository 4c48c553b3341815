package jobs

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"

	"github.com/shuffled/shuffled/jobs/internal/codec"
	"github.com/shuffled/shuffled/shuffle"
)

// foldCombiner is a job's fold. If its values fit in a uint64, the engine folds them in place, without encoding them.
type foldCombiner[V any] struct {
	values     func(a, b V) V // nil for Sum
	uint64s    func(a, b uint64) uint64
	toUint64   func(V) uint64
	fromUint64 func(uint64) V
	// adds says that the fold is Sum's, and that its values fit an int64.
	adds bool
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func newFoldCombiner[V any](fold func(a, b V) V) *foldCombiner[V] {
	f := &foldCombiner[V]{values: fold}
	switch f := any(f).(type) {
	case *foldCombiner[int]:
		useUint64(f)
	case *foldCombiner[int32]:
		useUint64(f)
	case *foldCombiner[int64]:
		useUint64(f)
	case *foldCombiner[uint]:
		useUint64(f)
	case *foldCombiner[uint32]:
		useUint64(f)
	case *foldCombiner[uint64]:
		useUint64(f)
	case *foldCombiner[float64]:
		f.toUint64, f.fromUint64 = math.Float64bits, math.Float64frombits
		f.uint64s = func(a, b uint64) uint64 {
			return math.Float64bits(f.values(math.Float64frombits(a), math.Float64frombits(b)))
		}
	}
	return f
}

func useUint64[V integer](f *foldCombiner[V]) {
	fold := f.values
	f.uint64s = func(a, b uint64) uint64 { return uint64(fold(V(a), V(b))) }
	f.toUint64 = func(value V) uint64 { return uint64(value) }
	f.fromUint64 = func(n uint64) V { return V(n) }
}

func sumCombiner[V integer]() *foldCombiner[V] {
	f := &foldCombiner[V]{}
	useUint64(f)
	if f.uint64s = addUint64; ^V(0) < 0 || uint64(^V(0)) < math.MaxUint64 {
		f.uint64s, f.adds = addInt64, true
	}
	return f
}

// A fold cannot return an error, so a sum that overflows panics, which fails the task with this message.
const sumOverflows = "jobs.Sum: a key's sum does not fit in 64 bits: fold floats or big numbers with Fold"

func addInt64(a, b uint64) uint64 {
	if shuffle.SumOverflows(a, b) {
		panic(sumOverflows)
	}
	return a + b
}

func addUint64(a, b uint64) uint64 {
	if a+b < a {
		panic(sumOverflows)
	}
	return a + b
}

func (f *foldCombiner[V]) isSum() bool { return f.values == nil }

func (f *foldCombiner[V]) foldsUint64() bool { return f != nil && f.uint64s != nil }

// valueCodec encodes values on their way through the shuffle.
type valueCodec[V any] struct {
	append appender[V]
	decode func([]byte) (V, error)
}

// appender adds an encoding of a value to dst.
type appender[V any] func(dst []byte, value V) ([]byte, error)

func newValueCodec[V any](f *foldCombiner[V]) (valueCodec[V], error) {
	if !f.foldsUint64() {
		values, err := codec.Value[V]()
		return valueCodec[V]{values.Append, values.Decode}, err
	}
	return valueCodec[V]{
		append: func(dst []byte, value V) ([]byte, error) {
			return binary.LittleEndian.AppendUint64(dst, f.toUint64(value)), nil
		},
		decode: func(data []byte) (V, error) { return f.fromUint64(binary.LittleEndian.Uint64(data)), nil },
	}, nil
}

// combiner returns the fold as the engine calls it, from any number of goroutines.
func (f *foldCombiner[V]) combiner() shuffle.Combiner {
	if f.foldsUint64() {
		return shuffle.Combiner{FoldUint64: f.uint64s, Adds: f.adds}
	}
	codecs := sync.Pool{New: func() any {
		values, _ := codec.Value[V]() // the step's check has passed
		return values
	}}
	return shuffle.Combiner{Fold: func(dst, a, b []byte) ([]byte, error) {
		values := codecs.Get().(*codec.Codec[V])
		defer codecs.Put(values)
		earlier, errEarlier := values.Decode(a)
		later, errLater := values.Decode(b)
		if err := errors.Join(errEarlier, errLater); err != nil {
			return dst, err
		}
		return values.Append(dst, f.values(earlier, later))
	}}
}
