package table

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// The rows of one key go to one reducer, so a key that has much of the input would hold up the job. The planner finds such
// hot keys in the input's sample, and the maps lengthen them so that they are no longer equal. A sort and --partition-by
// append the row's position, by which the reducers' ranges are then cut. A join has its own way: see join_skew.go.

const (
	// A key is hot if it has hotShare of the sample, and its rows are estimated at hotBytes or more.
	hotShare, hotBytes = 1.0 / 64, 16 << 20
	// dominantShare takes hotShare's place where a key that is not shared is worth some imbalance.
	dominantShare = 1.0 / 8
	// Longer keys than maxHotKey are not counted, nor more than countedKeys at once.
	maxHotKey, countedKeys = 256, 1024
)

// hotKeys is a set of keys. It is sorted, so that the same keys always give the same plan.
type hotKeys []string

func (h hotKeys) has(key []byte) bool {
	low, high := 0, len(h)
	for low < high { // The library's searches would copy the key.
		switch middle := (low + high) / 2; {
		case h[middle] == string(key):
			return true
		case h[middle] < string(key):
			low = middle + 1
		default:
			high = middle
		}
	}
	return false
}

// hotRanges is the part of a ranged step's plan that lets the ranges cut through the rows of hot keys.
type hotRanges struct {
	Hot hotKeys
	// Unpacking is about how many bytes a stored byte of the input unpacks to. Only the sample task uses it.
	Unpacking float64
}

// findHotRanges is sampleKeys for a ranged step.
func (s *scanner) findHotRanges(share float64, keyOf func(*rows) ([]byte, error)) (h hotRanges, err error) {
	if h.Hot, err = s.sampleKeys(share, keyOf); h.Hot != nil {
		h.Unpacking = float64(s.in.size) / float64(s.in.stored)
	}
	return h, err
}

// prepare gives the step what appendPosition needs.
func (h *hotRanges) prepare(step *task.Step) {
	if h.Hot != nil {
		step.Divide = numberFiles
	}
}

// appendPosition appends a row's place in the input to its key. The sample of a compressed file is only its start, so those rows are
// given places all over the file. Otherwise the last range would get nearly all of the key.
func (h *hotRanges) appendPosition(key []byte, in *task.Input, piece int, offset int64) []byte {
	p := &in.Pieces[piece]
	if p.Head > 0 && in.Format.Kind != spec.Parquet {
		offset = int64(float64(offset) * max(1, h.Unpacking*float64(p.Size)/float64(p.Head)))
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(key, uint32(p.File)), uint64(offset))
}

func numberFiles(_ *task.Context, _ format.Store, files []format.File) ([]format.File, []format.Split, error) {
	for i := range files {
		files[i].Number = i
	}
	return files, nil, nil
}

// keyCounts finds the frequent keys of a sample in little memory, by the method of Misra and Gries. A count is too low by at
// most one for each countedKeys rows.
type keyCounts struct {
	counts map[string]int
	rows   int
}

func (k *keyCounts) add(key []byte) {
	switch k.rows++; {
	case len(key) > maxHotKey:
	case len(k.counts) < countedKeys || k.counts[string(key)] > 0:
		k.counts[string(key)]++
	default:
		for other := range k.counts {
			k.counts[other]--
		}
		maps.DeleteFunc(k.counts, func(_ string, count int) bool { return count == 0 })
	}
}

// sampleKeys calls keyOf for each row of the input's sample that the scan keeps, and returns the keys that have at least that
// share of them, and are hot. A nil key is not counted.
func (s *scanner) sampleKeys(share float64, keyOf func(*rows) ([]byte, error)) (hot hotKeys, err error) {
	keys, sampled := keyCounts{counts: map[string]int{}}, s.scan
	sampled.Whole = false
	err = s.in.read(&sampled, format.Rough(s.in.sample), func(r *rows) error {
		key, err := keyOf(r)
		if err == nil && key != nil && s.in.size >= hotBytes {
			keys.add(key)
		}
		return err
	})
	for _, key := range slices.Sorted(maps.Keys(keys.counts)) {
		if own := float64(keys.counts[key]) / float64(keys.rows); own >= share && own*float64(s.in.size) >= hotBytes {
			hot = append(hot, key)
		}
	}
	return hot, err
}
