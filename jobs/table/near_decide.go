package table

import (
	"bytes"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/minhash"
	"github.com/shuffled/shuffled/shuffle"
)

// deciding is the second step of a round. It marks each row that comparing has reported as removed, kept
// or still undecided, in the order of the input.
//
// A chain of small edits would take a round for each few links. So the first reducer goes further: it has seen every
// earlier row that its rows could wait for, so it decides them all at once, for as long as the kept ones fit in its index.
type deciding struct{ Near nearing }

func (w deciding) code(*task.Context) (*task.Step, error) {
	return &task.Step{
		Map: collectPairs, Reduce: w.reduce, Ranged: true, ShowKey: showPosition,
		Combiner: shuffle.Combiner{Fold: func(dst, a, b []byte) ([]byte, error) { return append(dst, weightier(a, b)...), nil }},
	}, nil
}

// weightier picks one of two findings about a row: removed over waiting over awaited. Of two removals, it picks the earlier kept row's.
func weightier(a, b nearRow) nearRow {
	if b.state() == removed && (a.state() != removed || bytes.Compare(b.position(), a.position()) < 0) || b.state() == waiting && a.state() == awaited {
		return b
	}
	return a
}

func (w *deciding) reduce(c *task.Context, in *shuffle.Stream, out *task.Output) error {
	decisions, index := newPairOutput(out), &keptIndex{rule: w.Near.Rule, full: c.Attempt.Task.Index > 0}
	var r nearRow
	for in.NextGroup() {
		for r = r[:0]; in.NextValue(); {
			if len(r) == 0 {
				r = append(r, in.Value()...)
			} else {
				r = append(r[:0], weightier(r, in.Value())...)
			}
		}
		if r.state() == waiting && index.full {
			r[0] = undecided
			c.Count(spec.UndecidedRows, 1)
		} else if r.state() == waiting {
			if earlier, matches := index.find(r.sketch()); earlier != nil {
				r = earlier.appendRemoval(r[:0], matches)
			}
		}
		if r.state() == waiting || r.state() == awaited {
			r[0] = kept
			index.add(r)
		}
		decisions.write(in.GroupKey(), r)
	}
	return decisions.Close()
}

// indexBytes holds about 28,000 rows. It is fixed, since it affects the result, which must not depend on --memory.
const indexBytes, indexBuckets = 7 << 20, 1 << 18

// keptIndex finds kept rows by their bands.
type keptIndex struct {
	rule minhash.Rule
	full bool
	rows []byte
	// A link is 1 + a row's number times the number of bands + a band. Heads holds the latest link of each bucket, and
	// before gives for each link the one before it, or 0.
	heads, before []int32
}

const nearRowSize = nearRowHead + minhash.Size

func (x *keptIndex) add(r nearRow) {
	if x.full {
		return
	}
	if x.heads == nil {
		x.heads, x.before = make([]int32, indexBuckets), []int32{0}
	}
	x.rows = append(x.rows, r...)
	for band := range x.rule.Bands {
		head := &x.heads[x.rule.Bucket(r.sketch(), band)%indexBuckets]
		x.before, *head = append(x.before, *head), int32(len(x.before))
	}
	x.full = len(x.rows)+4*len(x.before) >= indexBytes
}

// find returns the earliest kept row that is like a sketch, or nil.
func (x *keptIndex) find(sketch *minhash.Sketch) (found nearRow, matches int) {
	for band := 0; band < x.rule.Bands && x.heads != nil; band++ {
		bucket := x.rule.Bucket(sketch, band)
		link := x.heads[bucket%indexBuckets]
		for range bucketRows {
			if link == 0 {
				break
			}
			r := nearRow(x.rows[int(link-1)/x.rule.Bands*nearRowSize:][:nearRowSize])
			isEarlier := found == nil || bytes.Compare(r.position(), found.position()) < 0
			if n := minhash.Matches(sketch, r.sketch()); n >= x.rule.Matches && isEarlier && x.rule.Bucket(r.sketch(), band) == bucket {
				found, matches = r, n
			}
			link = x.before[link]
		}
	}
	return found, matches
}
