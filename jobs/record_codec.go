package jobs

import (
	"encoding/binary"
	"fmt"
	"sync"
	"unsafe"

	"github.com/shuffled/shuffled/jobs/internal/codec"
	"github.com/shuffled/shuffled/shuffle"
)

// recordCodec turns a step's pairs into the engine's records and back, on one goroutine.
//
// With OrderBy a record's key has three parts. The first two are self-delimiting, so the third never affects the order.
//
//	the job's key | the value's rank | the length of the job's key (4 bytes)
type recordCodec[K, V any] struct {
	keys   *codec.Codec[K]
	values valueCodec[V]
	rank   appender[V] // nil without OrderBy
	fold   *foldCombiner[V]
	// keyIsText is set if the encoded key equals its text, and so can be written without decoding.
	keyIsText bool
}

func newRecordCodec[K, V any](how shuffleOptions[K, V]) (w *recordCodec[K, V], err error) {
	w = &recordCodec[K, V]{fold: how.fold}
	if w.values, err = newValueCodec(how.fold); err != nil {
		return nil, err
	}
	if how.order == nil {
		switch any(w).(type) {
		case *recordCodec[string, V], *recordCodec[[]byte, V]:
			w.keyIsText = true
		}
		w.keys, err = codec.Key[K]()
	} else if w.rank, err = how.order(); err == nil {
		w.keys, err = codec.Prefix[K]()
	}
	return w, err
}

func newRanking[V, Rank any](rank func(V) Rank) (appender[V], error) {
	ranks, err := codec.Prefix[Rank]()
	return func(dst []byte, value V) ([]byte, error) { return ranks.Append(dst, rank(value)) }, err
}

func withoutRank(key []byte) []byte { return key[:binary.BigEndian.Uint32(key[len(key)-4:])] }

// emitter returns a map's Emit.
func (w *recordCodec[K, V]) emitter(a *attempt, c *shuffle.Collector) func(K, V) {
	if emit := w.directEmitter(a, c); emit != nil {
		return emit
	}
	return w.encodingEmitter(a, c)
}

func (w *recordCodec[K, V]) encodingEmitter(a *attempt, c *shuffle.Collector) func(K, V) {
	var buf []byte
	return func(key K, value V) {
		var err error
		buf, err = w.keys.Append(buf[:0], key)
		a.must(err)
		if w.fold.foldsUint64() {
			a.must(c.CollectUint64(buf, w.fold.toUint64(value)))
			return
		}
		if group := len(buf); w.rank != nil {
			buf, err = w.rank(buf, value)
			a.must(err)
			buf = binary.BigEndian.AppendUint32(buf, uint32(group))
		}
		n := len(buf)
		buf, err = w.values.append(buf, value)
		a.must(err)
		a.must(c.Collect(buf[:n], buf[n:]))
	}
}

// directEmitter returns a faster Emit for common types that need no encoding, and nil for other types.
func (w *recordCodec[K, V]) directEmitter(a *attempt, c *shuffle.Collector) (emit func(K, V)) {
	if w.rank != nil {
		return nil
	}
	if w.fold.foldsUint64() {
		switch emit := any(&emit).(type) {
		case *func(string, int):
			*emit = func(key string, n int) { a.must(c.CollectUint64(borrowBytes(key), uint64(n))) }
		case *func(string, int64):
			*emit = func(key string, n int64) { a.must(c.CollectUint64(borrowBytes(key), uint64(n))) }
		case *func([]byte, int):
			*emit = func(key []byte, n int) { a.must(c.CollectUint64(key, uint64(n))) }
		}
		return emit
	}
	switch emit := any(&emit).(type) {
	case *func(string, None):
		*emit = func(key string, _ None) { a.must(c.Collect(borrowBytes(key), nil)) }
	case *func(string, string):
		*emit = func(key, value string) { a.must(c.Collect(borrowBytes(key), borrowBytes(value))) }
	case *func([]byte, None):
		*emit = func(key []byte, _ None) { a.must(c.Collect(key, nil)) }
	case *func([]byte, []byte):
		*emit = func(key, value []byte) { a.must(c.Collect(key, value)) }
	}
	return emit
}

// borrowBytes returns a string's bytes without copying. The caller must neither change nor keep them.
func borrowBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// partitioner returns a job's own partition function as the engine calls it. It can only fail by a panic.
func (w *recordCodec[K, V]) partitioner(fn func(K, int) int, reducers int) func([]byte) int {
	return func(data []byte) int {
		key, err := w.keys.Decode(data)
		if err != nil {
			panic(err)
		}
		n := fn(key, reducers)
		if n < 0 || n >= reducers {
			panic(fmt.Sprintf("PartitionBy chose reducer %d for the key %v, but they are numbered 0 to %d", n, key, reducers-1))
		}
		return n
	}
}

// formatter returns a function that shows encoded keys or values as text. That function is safe for concurrent use.
func formatter[T any](decode func([]byte) (T, error)) func([]byte) string {
	var mu sync.Mutex
	var current T
	columns, textErr := codec.Columns(&current, "")
	return func(data []byte) string {
		mu.Lock()
		defer mu.Unlock()
		var err error
		if current, err = decode(data); err != nil {
			return fmt.Sprintf("%q", data)
		}
		if text, err := codec.AppendJoined(nil, columns, ' '); err == nil && textErr == nil {
			return string(text)
		}
		return fmt.Sprint(current)
	}
}

// pairFormatter is like formatter, for the pairs that pass between steps.
func pairFormatter[K, V any]() func(key, value []byte) string {
	shows := sync.OnceValues(func() (showKey, showValue func([]byte) string) {
		pairs, _ := newPairCodec[K, V]() // a step that has written pairs has their codecs
		return formatter(pairs.keys.Decode), formatter(pairs.values.Decode)
	})
	return func(key, value []byte) string {
		showKey, showValue := shows()
		return "(" + showKey(key) + ", " + showValue(value) + ")"
	}
}
