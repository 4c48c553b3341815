package table

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/pairs"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
	"github.com/shuffled/shuffled/shuffle"
)

// distinct never shuffles a row. Its first step, hashing, shuffles a hash of each row's key with the row's position, and
// writes the positions that stay. Its second, keeping, sorts those; each reducer then reads some splits of the input
// again, and copies the rows at its positions. A position is the number of a split, and then that of a row within it.
const rowBits = 40

// keptInput names the second step's input of positions.
const keptInput = "hash"

// twoPasses is what both steps know of the input. They must cut it into the same splits, and find the same rows.
type twoPasses struct {
	Scan   scan
	Result encoding
	// Files is the fingerprint of the input's files, which Splits splits of SplitSize cover.
	Files     uint64
	SplitSize int64
	Splits    int
}

type hashing struct {
	Passes twoPasses
	// Keys are empty if the key is a whole row of JSON, or a whole line.
	Keys     []field
	KeepLast bool
	// Secret is the key of the hash function. As it is random, no input can be made to have two keys with one hash.
	Secret [16]byte
}

type keeping struct{ Passes twoPasses }

func planDistinct(p *planner) ([]stage, error) {
	s, err := p.scanInput()
	if err != nil {
		return nil, err
	}
	result, err := p.planResult(s)
	if err != nil {
		return nil, err
	}
	cut, err := format.Cut(p.c, p.store, s.in.files, int64(p.c.Tuning.SplitSize))
	if err != nil {
		return nil, err
	}
	copyScan := s.scan
	copyScan.Slots = slices.Clone(s.Slots)
	first := hashing{KeepLast: p.Keep == "last"}
	if first.Keys, err = s.distinctFields(p.By); err != nil {
		return nil, err
	}
	_, _ = rand.Read(first.Secret[:]) // It never fails.
	first.Passes = twoPasses{Scan: s.scan, Result: result, Files: fingerprint(s.in.files), SplitSize: cut.SplitSize, Splits: len(cut.Splits)}
	second := keeping{first.Passes}
	second.Passes.Scan = copyScan
	p.say("a first pass shuffles only a hash of each row's key, and a second copies the rows that stay")
	return []stage{
		{work: first, name: keptInput, settings: spec.Settings{"split.size": strconv.FormatInt(cut.SplitSize, 10) + "B"}},
		{work: second, from: keptInput, settings: spec.Settings{"split.size": "8MiB"}},
	}, nil
}

func (s *scanner) distinctFields(names []string) ([]field, error) {
	used := len(s.Slots)
	slots, err := s.slots(names)
	if err != nil {
		return nil, err
	}
	if names == nil && s.hasFixedColumns() {
		slots = s.everySlot()
	}
	var fields []field
	for _, slot := range slots {
		f := field{Name: s.Slots[slot].Name, Slot: slot}
		if !s.Form.isJSON() {
			f.As = key.Text
		}
		s.Slots[slot].Escaped = slot >= used
		fields = append(fields, f)
	}
	return fields, nil
}

// divide parts the job's input from the positions, and fails if the input is no longer what was planned.
func (t *twoPasses) divide(files []format.File) (input, positions []format.File, err error) {
	at := slices.IndexFunc(files, func(file format.File) bool { return file.Input == keptInput })
	if input = files; at >= 0 {
		input, positions = files[:at], files[at:]
	}
	if fingerprint(input) != t.Files {
		err = spec.Failf(spec.CauseData, "the input's files changed while the job ran, and distinct must read them twice: run it again")
	}
	return input, positions, err
}

func (w hashing) code(*task.Context) (*task.Step, error) {
	block, err := aes.NewCipher(w.Secret[:])
	if err != nil {
		return nil, err
	}
	// GCM's tag is a universal hash: two keys of a megabyte share one with a chance of 2^-112.
	hasher, err := cipher.NewGCM(block)
	step := &task.Step{
		Divide: func(_ *task.Context, _ format.Store, files []format.File) (mapped []format.File, _ []format.Split, err error) {
			mapped, _, err = w.Passes.divide(files)
			return mapped, nil, err
		},
		Map: func(c *task.Context, in *task.Input, out *shuffle.Collector) error {
			return w.mapRows(c, in, hasher, out)
		},
		Reduce:   writePositions,
		Unsorted: true,
		Combiner: shuffle.Combiner{FoldUint64: func(a, b uint64) uint64 { return min(a, b) }, Commutative: true},
		ShowKey:  func(hash []byte) string { return fmt.Sprintf("the hash %x", hash) },
	}
	if w.KeepLast {
		step.Combiner.FoldUint64 = func(a, b uint64) uint64 { return max(a, b) }
	}
	return step, err
}

func (w *hashing) mapRows(c *task.Context, in *task.Input, hasher cipher.AEAD, out *shuffle.Collector) error {
	position, nonce, encoder := uint64(c.Attempt.Task.Index)<<rowBits, make([]byte, hasher.NonceSize()), w.Passes.Result.start()
	var rowKey, hash []byte
	var whole wholeRow
	return w.Passes.Scan.run(c, in, func(r *rows) (err error) {
		// A row that cannot be written is found now, so that it cannot be the one that is kept.
		if _, err = encoder.encode(r); err != nil {
			return err
		}
		if position++; w.Keys != nil {
			rowKey, err = appendKey(rowKey[:0], w.Keys, r.values)
		} else {
			rowKey, err = whole.appendKey(rowKey[:0], r, presentMembers)
		}
		if err != nil {
			return err
		}
		hash = hasher.Seal(hash[:0], nonce, nil, rowKey)
		return out.CollectUint64(hash, position)
	})
}

// presentMembers makes rows equal that differ only in the order of their members, or in null against absent ones.
func presentMembers(members []row.Field) []row.Field {
	return slices.DeleteFunc(key.ByName(members), func(member row.Field) bool { return member.Kind == row.Null })
}

func writePositions(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	positions := pairs.NewWriter(out)
	var position []byte
	for in.Next() {
		position = binary.BigEndian.AppendUint64(position[:0], binary.LittleEndian.Uint64(in.Value()))
		if err := positions.Write(position, nil); err != nil {
			return err
		}
		out.Count(1)
	}
	return positions.Close()
}

func (w keeping) code(c *task.Context) (*task.Step, error) {
	step := &task.Step{
		Divide: func(c *task.Context, store format.Store, files []format.File) ([]format.File, []format.Split, error) {
			input, positions, err := w.Passes.divide(files)
			if err != nil {
				return nil, nil, err
			}
			cut, err := format.Cut(c, store, input, w.Passes.SplitSize)
			return positions, cut.Splits, err
		},
		Map:      collectPositions,
		Reduce:   w.reduce,
		Reducers: min(cmp.Or(max(c.Tuning.Reducers, 0), w.Passes.Splits), spec.MaxReducers),
		Partition: func(position []byte) int {
			return w.reducerOf(int(binary.BigEndian.Uint64(position)>>rowBits), c.Reducers)
		},
		ShowKey: func(position []byte) string {
			n := binary.BigEndian.Uint64(position)
			return fmt.Sprintf("row %d of split %d", n&(1<<rowBits-1), n>>rowBits)
		},
	}
	return w.Passes.Result.To.nameParts(c, step), nil
}

func (w *keeping) reducerOf(split, reducers int) int { return split * reducers / w.Passes.Splits }

func collectPositions(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
	for block := range in.Blocks {
		for block.Next() {
			if err := out.Collect(block.Pair()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *keeping) reduce(c *task.Context, kept *shuffle.Stream, out *task.Output) error {
	r, err := w.Passes.Scan.start()
	if err != nil {
		return err
	}
	return out.WithAside(func(removed *task.Output) error {
		if w.Passes.Result.To.begin(out); removed != nil {
			w.Passes.Result.To.begin(removed)
		}
		encoder, more := w.Passes.Result.start(), kept.Next()
		var position uint64
		copyRow := func(r *rows) error {
			encoded, err := encoder.encode(r)
			if err != nil {
				return err
			}
			if position++; more && binary.BigEndian.Uint64(kept.Key()) == position {
				more = kept.Next()
				return out.WriteLine(encoded)
			}
			if c.Count(spec.RemovedRows, 1); removed != nil {
				return removed.WriteLine(encoded)
			}
			return nil
		}
		for split := range w.Passes.Splits {
			if w.reducerOf(split, c.Reducers) != c.Attempt.Task.Index {
				continue
			}
			position = uint64(split) << rowBits
			if err := c.ReadSide(split, 1, false, func(in *task.Input) error { return r.read(in, copyRow) }); err != nil {
				return err
			}
		}
		if more {
			return spec.Failf(spec.CauseData, "the input lost rows between the two passes of distinct: was a file changed while the job ran?")
		}
		return nil
	})
}
