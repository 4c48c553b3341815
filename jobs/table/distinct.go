package table

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
	"github.com/shuffled/shuffled/shuffle"
)

// hashing is the first step of distinct, which never shuffles a row. It shuffles a hash of each row's key with the row's
// position, and writes the positions that stay. The second step, in distinct_copy.go, copies the rows at those positions.
type hashing struct {
	Passes twoPasses
	// Inputs are the job's own and that of --against.
	Inputs   [2]keyedScan
	KeepLast bool
	// Secret is the key of the hash function. As it is random, no input can be made to have two keys with one hash.
	Secret [16]byte
}

// keyedScan is a scan, and the columns by which its rows are compared. If there are none, whole rows are.
type keyedScan struct {
	Scan scan
	Keys []field
}

func planDistinct(p *planner) ([]stage, error) {
	s, err := p.scanInput()
	if err != nil {
		return nil, err
	}
	passes, err := p.planPasses(s)
	if err != nil {
		return nil, err
	}
	var inputs [2]keyedScan
	if inputs[0], err = s.keyedBy(p.By, p.Near == 0); err != nil {
		return nil, err
	}
	if p.Against {
		if inputs[1], err = p.scanAgainst(s, &inputs[0]); err != nil {
			return nil, err
		}
	}
	if p.Near > 0 {
		if keys := inputs[0].Keys; keys != nil {
			passes.Scan, passes.TextSlot = inputs[0].Scan, keys[0].Slot
		}
		return planNear(p, passes, inputs)
	}
	first := hashing{Passes: passes, Inputs: inputs, KeepLast: p.Keep == "last", Secret: p.c.RandomKey()}
	p.say("a first pass shuffles only a hash of each row's key, and a second copies the rows that stay")
	return []stage{
		{work: first, name: "hash", settings: passes.firstSettings()},
		{work: keeping{Passes: passes}, from: []string{"hash"}, settings: secondSettings},
	}, nil
}

// keyedBy adds the slots of the named columns. Strings that are only tested for equality can stay escaped.
func (s *scanner) keyedBy(names []string, escaped bool) (keyedScan, error) {
	used := len(s.Slots)
	slots, err := s.slots(names)
	if err != nil {
		return keyedScan{}, err
	}
	if names == nil && s.hasFixedColumns() {
		slots = s.everySlot()
	}
	var keys []field
	for _, slot := range slots {
		f := field{Name: s.Slots[slot].Name, Slot: slot}
		if !s.Form.isTyped() {
			f.As = key.Text
		}
		s.Slots[slot].Escaped = escaped && slot >= used
		keys = append(keys, f)
	}
	return keyedScan{s.scan, keys}, nil
}

// scanAgainst plans to read the same columns from the input of --against, which may have another format. Values of
// different formats are compared by their text, and a line of text counts as the one column that is compared.
func (p *planner) scanAgainst(own *scanner, ownKeys *keyedScan) (keyedScan, error) {
	in, err := p.open(Against)
	if err != nil {
		return keyedScan{}, err
	}
	s, err := newScanner(in, Options{Set: p.Set})
	if err != nil {
		return keyedScan{}, err
	}
	names := p.By
	if names == nil && (own.Form.isCSV() || own.Form.isParquet()) {
		names = own.names(own.Form.Names)
	}
	if in.Kind == spec.Text && len(names) == 1 && p.Set == nil {
		names = []string{lineColumn}
	}
	if names == nil && in.Kind != own.Form.Kind {
		return keyedScan{}, refuse("%s and %s have different formats: name the columns to compare with --by", own.in.label, in.label)
	}
	keyed, err := s.keyedBy(names, false)
	for _, side := range []*keyedScan{ownKeys, &keyed} {
		for i, f := range side.Keys {
			if side.Scan.Slots[f.Slot].Escaped = false; !in.isTyped() || !own.Form.isTyped() {
				side.Keys[i].As = key.Text
			}
		}
	}
	return keyed, err
}

func (w hashing) code(*task.Context) (*task.Step, error) {
	block, err := aes.NewCipher(w.Secret[:])
	if err != nil {
		return nil, err
	}
	// GCM's tag is a universal hash: two keys of a megabyte share one with a chance of 2^-112.
	hasher, err := cipher.NewGCM(block)
	step := &task.Step{
		Divide:         w.Passes.divideFirst,
		NumbersRecords: true,
		Map: func(c *task.Context, in *task.Input, out *shuffle.Collector) error {
			return w.mapRows(c, in, hasher, out)
		},
		Reduce:   w.reduce,
		Unsorted: true,
		Combiner: shuffle.Combiner{FoldUint64: func(a, b uint64) uint64 { return min(a, b) }, Commutative: true},
		ShowKey:  func(hash []byte) string { return fmt.Sprintf("the hash %x", hash) },
	}
	if w.KeepLast {
		step.Combiner.FoldUint64 = func(a, b uint64) uint64 { return max(a, b) }
	}
	return step, err
}

// againstPosition is that of every row of --against. It beats the position of any row of the job's own input.
func (w *hashing) againstPosition() uint64 {
	if w.KeepLast {
		return math.MaxUint64
	}
	return 0
}

func (w *hashing) mapRows(c *task.Context, in *task.Input, hasher cipher.AEAD, out *shuffle.Collector) error {
	against, nonce := in.Input == Against, make([]byte, hasher.NonceSize())
	input := &w.Inputs[count(against)]
	var rowKey, hash []byte
	var whole wholeRow
	return w.Passes.firstPass(c, in, &input.Scan, func(r *rows, position uint64) (err error) {
		if input.Keys != nil {
			rowKey, err = appendKey(rowKey[:0], input.Keys, r.values)
		} else {
			rowKey, err = whole.appendKey(rowKey[:0], r, presentMembers)
		}
		if err != nil {
			return err
		}
		if hash = hasher.Seal(hash[:0], nonce, nil, rowKey); against {
			position = w.againstPosition()
		}
		return out.CollectUint64(hash, position)
	})
}

// presentMembers makes rows equal that differ only in the order of their members, or in null against absent ones.
func presentMembers(members []row.Field) []row.Field {
	return slices.DeleteFunc(key.ByName(members), func(member row.Field) bool { return member.Kind == row.Null })
}

func (w *hashing) reduce(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	pairs := newPairOutput(out)
	var encoded []byte
	for in.Next() {
		if position := binary.LittleEndian.Uint64(in.Value()); position != w.againstPosition() {
			encoded = binary.BigEndian.AppendUint64(encoded[:0], position)
			pairs.write(encoded, nil)
		}
	}
	return pairs.Close()
}
