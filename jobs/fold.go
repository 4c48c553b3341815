package jobs

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"

	"github.com/shuffled/shuffled/jobs/internal/codec"
	"github.com/shuffled/shuffled/shuffle"
)

// folding is a job's fold. If its values fit in a word, the engine folds them in place, with no codec.
type folding[V any] struct {
	values   func(a, b V) V
	words    func(a, b uint64) uint64
	toWord   func(V) uint64
	fromWord func(uint64) V
	adds     bool
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func newFolding[V any](fold func(a, b V) V) *folding[V] {
	f := &folding[V]{values: fold}
	switch f := any(f).(type) {
	case *folding[int]:
		inWords(f)
	case *folding[int32]:
		inWords(f)
	case *folding[int64]:
		inWords(f)
	case *folding[uint]:
		inWords(f)
	case *folding[uint32]:
		inWords(f)
	case *folding[uint64]:
		inWords(f)
	case *folding[float64]:
		f.toWord, f.fromWord = math.Float64bits, math.Float64frombits
		f.words = func(a, b uint64) uint64 {
			return math.Float64bits(f.values(math.Float64frombits(a), math.Float64frombits(b)))
		}
	}
	return f
}

func inWords[V integer](f *folding[V]) {
	fold := f.values
	f.words = func(a, b uint64) uint64 { return uint64(fold(V(a), V(b))) }
	f.toWord = func(value V) uint64 { return uint64(value) }
	f.fromWord = func(word uint64) V { return V(word) }
}

func adding[V integer]() *folding[V] {
	f := &folding[V]{}
	inWords(f)
	f.words, f.adds = addWords, true
	return f
}

func addWords(a, b uint64) uint64 { return a + b }

func (f *folding[V]) inWords() bool { return f != nil && f.words != nil }

// valueCodec encodes values on their way through the shuffle.
type valueCodec[V any] struct {
	append appender[V]
	decode func([]byte) (V, error)
}

// appender adds an encoding of a value to dst.
type appender[V any] func(dst []byte, value V) ([]byte, error)

func newValueCodec[V any](f *folding[V]) (valueCodec[V], error) {
	if !f.inWords() {
		values, err := codec.Value[V]()
		return valueCodec[V]{values.Append, values.Decode}, err
	}
	return valueCodec[V]{
		append: func(dst []byte, value V) ([]byte, error) {
			return binary.LittleEndian.AppendUint64(dst, f.toWord(value)), nil
		},
		decode: func(data []byte) (V, error) { return f.fromWord(binary.LittleEndian.Uint64(data)), nil },
	}, nil
}

// combiner returns the fold as the engine calls it, from any number of goroutines.
func (f *folding[V]) combiner() shuffle.Combiner {
	if f.inWords() {
		return shuffle.Combiner{FoldUint64: f.words, Adds: f.adds}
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
