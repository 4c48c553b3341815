package table

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/shuffled/shuffled/shuffle"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// In a shuffled join, a hot key is followed by a byte that picks one of its shares, and consecutive shares hash to different
// reducers. A row of the side on which the key is hot goes to one share, and a row of the other side is copied to all:
//
//	key | 0     | witnessRecord  →  nothing
//	key | share | copiedRecord   →  a row of the other side, which the reducer holds
//	key | share | sharedRecord   →  a row of the hot side
//
// Only share 0 may find that a copied row has no match. So each map that has a row of the hot side sends it a witness. The sample is
// no proof of such a row: it may have taken a quoted field's lines for rows.
const copiedRecord, sharedRecord = rightRecord, leftRecord

const maxShares = 128

// findHotKeys looks for them in the sample of each input.
func (w *joining) findHotKeys(p *planner, l, r *scanner) (err error) {
	if w.Left.Hot, err = w.Left.findHotKeys(l); err != nil {
		return err
	}
	if w.Right.Hot, err = w.Right.findHotKeys(r); err != nil {
		return err
	}
	w.Right.Hot = slices.DeleteFunc(w.Right.Hot, func(key string) bool { return w.Left.Hot.has([]byte(key)) })
	if len(w.Left.Hot)+len(w.Right.Hot) > 0 {
		p.say("the rows of each very frequent key are shared among the reducers, which all get its rows of the other input")
	}
	return nil
}

func (s *joinSide) findHotKeys(in *scanner) (hotKeys, error) {
	if in.in.size < hotBytes {
		return nil, nil
	}
	return in.sampleKeys(hotShare, func(r *rows) ([]byte, error) {
		if key, null, err := s.appendKey(nil, r.values); !null {
			return key, err
		}
		return nil, nil
	})
}

// hotSide returns the mark of the side on which a key is hot.
func (w *joining) hotSide(key []byte) (mark byte, isHot bool) {
	switch {
	case len(w.Left.Hot) > 0 && w.Left.Hot.has(key):
		return leftRecord, true
	case len(w.Right.Hot) > 0 && w.Right.Hot.has(key):
		return rightRecord, true
	}
	return 0, false
}

// A sharer collects one map's rows of hot keys.
type sharer struct {
	*joining
	out *shuffle.Collector
	// mark is that of the map's side.
	mark   byte
	shares int
	// byOffset spreads identical rows over the shares by their offsets. Those in an earlier step's parts may depend on its split size.
	byOffset bool
	seen     map[string]bool
}

// collect takes the row at an offset. It appends two bytes to the key.
func (s *sharer) collect(key, value []byte, hotMark byte, offset int64) (err error) {
	isFirst := !s.seen[string(key)]
	if isFirst {
		s.seen[string(key)] = true
	}
	switch {
	case s.mark == hotMark:
		if !s.byOffset {
			offset = 0
		}
		share := xxh3.HashSeed(value, uint64(offset)) % uint64(s.shares)
		if err = s.out.Collect(append(key, byte(share), sharedRecord), value); err == nil && isFirst {
			err = s.out.Collect(append(key, 0, witnessRecord), nil)
		}
	case isFirst || !s.filters():
		for share := 0; share < s.shares && err == nil; share++ {
			err = s.out.Collect(append(key, byte(share), copiedRecord), value)
		}
	case s.mark == leftRecord: // In a semi or an anti join, one row shows the match to every share, and share 0 writes all of them.
		err = s.out.Collect(append(key, 0, copiedRecord), value)
	}
	return err
}

// joinHotRight is joinGroup with the sides reversed, for one share of a key that is hot on the right.
func (j *joiner) joinHotRight(in *shuffle.Stream, lefts *rightRows, decides bool) (err error) {
	hasRight := false
	for err == nil && in.NextValue() {
		switch sided, value := in.Key(), in.Value(); sided[len(sided)-1] {
		case witnessRecord:
			hasRight = true
		case copiedRecord:
			record := make([]byte, pair.Size(value, nil))
			pair.Put(record, value, nil)
			err = lefts.add(record)
		default:
			hasRight, err = true, j.joinRightRow(value, lefts)
		}
	}
	if err != nil || !decides || hasRight && !j.filters() {
		return err
	}
	return lefts.each(func(leftRow, _ []byte) error { return j.withoutTail(leftRow, hasRight) })
}

func (j *joiner) joinRightRow(record []byte, lefts *rightRows) error {
	tail, blankRow, end := pair.Bounds(record, 0)
	if lefts.count == 0 {
		if j.rightAlone++; j.keepsRight() {
			return j.pair(record[blankRow:end], record[tail:blankRow])
		}
	} else if !j.filters() {
		return lefts.each(func(leftRow, _ []byte) error { return j.pair(leftRow, record[tail:blankRow]) })
	}
	return nil
}
