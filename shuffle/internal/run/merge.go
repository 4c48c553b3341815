package run

import (
	"bytes"
	"math/bits"
)

// MergeMemory is the memory that a Merge needs to read the given number of files.
func MergeMemory(files int) int { return (2 + files) * BufferSize }

// A Merge yields the records of its inputs in order of key, then of rank. Reset reuses it for other inputs.
//
// It is a tournament tree of losers. Each node caches its cursor's key prefix, so most comparisons read neither cursor nor
// key.
type Merge struct {
	current *cursor // the current record; nil before the first
	tree    []node  // tree[0] is the winner; cursor i enters at tree[(len(tree)+i)/2]
	cursors []cursor
	err     error

	unsorted     bool
	memory       []byte // a buffer to decompress from, one for tails, then one per file
	long         [2][]byte
	decompressor decompressor
	onProgress   func() error
}

type node struct{ prefix, cursor uint64 }

// NewMerge returns a merge that works in [MergeMemory] bytes. If unsorted, it orders by rank alone.
// It calls onProgress after each block that it reads; an error stops it.
func NewMerge(memory []byte, unsorted bool, onProgress func() error) *Merge {
	return &Merge{memory: memory, unsorted: unsorted, onProgress: onProgress}
}

// Reset starts to merge inputs.
func (m *Merge) Reset(inputs []Input) {
	m.current, m.err, m.cursors, m.tree = nil, nil, m.cursors[:0], m.tree[:0]
	free := m.memory[MergeMemory(0):]
	for _, input := range inputs {
		c := cursor{input: input, data: input.Data, rank: input.Rank, left: input.Segment.Records}
		if input.File != nil {
			c.position.segment = input.Segment
			c.buffer, free = free[:BufferSize:BufferSize], free[BufferSize:]
		}
		m.cursors, m.tree = append(m.cursors, c), append(m.tree, node{})
	}
}

// Next moves to the next record. When it returns false, see Err.
func (m *Merge) Next() bool {
	if m.current == nil {
		return m.start()
	}
	tree := m.tree
	winner := node{m.advance(m.current), tree[0].cursor}
	for i := (len(tree) + int(winner.cursor)) >> 1; i > 0; i >>= 1 {
		other := tree[i]
		if other.prefix == winner.prefix {
			if m.breakTie(other, winner) {
				tree[i], winner = winner, other
			}
			continue
		}
		// Swap by mask: on random keys a branch would be mispredicted half of the time.
		_, less := bits.Sub64(other.prefix, winner.prefix, 0)
		prefix, cursor := (other.prefix^winner.prefix)&-less, (other.cursor^winner.cursor)&-less
		tree[i] = node{other.prefix ^ prefix, other.cursor ^ cursor}
		winner = node{winner.prefix ^ prefix, winner.cursor ^ cursor}
	}
	return m.setWinner(winner)
}

// start builds the tree and moves to the first record, unless the merge has ended.
func (m *Merge) start() bool {
	return len(m.tree) > 0 && m.setWinner(m.buildTree(1))
}

// buildTree fills the subtree at i, and returns its winner.
func (m *Merge) buildTree(i int) node {
	if leaf := i - len(m.tree); leaf >= 0 {
		return node{m.advance(&m.cursors[leaf]), uint64(leaf)}
	}
	winner, loser := m.buildTree(2*i), m.buildTree(2*i+1)
	if loser.prefix < winner.prefix || loser.prefix == winner.prefix && m.breakTie(loser, winner) {
		winner, loser = loser, winner
	}
	m.tree[i] = loser
	return winner
}

// setWinner makes the winner's record the current one, or ends the merge.
func (m *Merge) setWinner(winner node) bool {
	m.tree[0] = winner
	c := &m.cursors[winner.cursor]
	if c.end > len(c.data) && winner.prefix != exhausted && m.err == nil {
		c.data = m.load(c, &c.position, c.end, &m.long[0])
	}
	if winner.prefix == exhausted || m.err != nil {
		m.current, m.tree = nil, m.tree[:0]
		return false
	}
	m.current = c
	return true
}

// breakTie says whether a comes before b, which has the same prefix.
func (m *Merge) breakTie(a, b node) bool {
	x, y := &m.cursors[a.cursor], &m.cursors[b.cursor]
	if Partial(a.prefix) {
		var order int
		if x.value <= len(x.data) && y.value <= len(y.data) {
			order = bytes.Compare(x.data[x.key+PrefixBytes:x.value], y.data[y.key+PrefixBytes:y.value])
		} else {
			order = m.compareLong(x, y)
		}
		if order != 0 {
			return order < 0
		}
	}
	return x.rank < y.rank
}

// compareLong compares two keys of which at least one extends beyond its head block. It reads more only if the loaded parts
// are equal.
func (m *Merge) compareLong(x, y *cursor) int {
	a, b := x.loadedKey(), y.loadedKey()
	n := min(len(a), len(b))
	if order := bytes.Compare(a[:n], b[:n]); order != 0 {
		return order
	}
	return bytes.Compare(m.wholeKey(x, &m.long[0]), m.wholeKey(y, &m.long[1]))
}

// Key is the current record's key, valid until Next.
func (m *Merge) Key() []byte { return m.current.data[m.current.key:m.current.value:m.current.value] }

// Value is the current record's value, valid until Next.
func (m *Merge) Value() []byte { return m.current.data[m.current.value:m.current.end:m.current.end] }

func (m *Merge) Rank() int { return m.current.rank }

// Err returns the error that ended the merge early, or nil.
func (m *Merge) Err() error { return m.err }
