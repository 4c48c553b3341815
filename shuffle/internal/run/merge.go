package run

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
)

// MergeMemory is the memory that a Merge needs to read the given number of files.
func MergeMemory(files int) int { return (2 + files) * BufferSize }

// A Merge yields the records of its inputs in order of key, then of rank. Reset reuses it for other inputs.
//
// It is a tournament tree of losers. Each node holds its key's [code] relative to the key that beat it there, so most
// comparisons read neither cursor nor key. The losers on the winner's path all have the winner as their base, and so has
// the winner's next record.
type Merge struct {
	current *cursor // the current record; nil before the first
	tree    []node  // tree[0] is the winner; cursor i enters at tree[(len(tree)+i)/2]
	cursors []cursor
	err     error

	unsorted     bool
	memory       []byte           // a buffer to decompress from, one for tails, then one per file
	long         []byte           // holds a record that is longer than a block
	previous     [codedBytes]byte // the start of the last key of a block
	decompressor decompressor
	onProgress   func() error
}

type node struct {
	code   code
	cursor uint64
}

// NewMerge returns a merge that works in [MergeMemory] bytes. If unsorted, it orders by rank alone.
// It calls onProgress after each block that it reads; an error stops it.
func NewMerge(memory []byte, unsorted bool, onProgress func() error) *Merge {
	return &Merge{memory: memory, unsorted: unsorted, onProgress: onProgress}
}

// Reset starts to merge inputs.
func (m *Merge) Reset(inputs []Input) {
	m.current, m.err, m.cursors, m.tree = nil, nil, slices.Grow(m.cursors[:0], len(inputs)), slices.Grow(m.tree[:0], len(inputs))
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
	next, repeats := m.advance(m.current)
	winner := node{next, tree[0].cursor}
	if repeats {
		return m.setWinner(winner)
	}
	for i := (len(tree) + int(winner.cursor)) >> 1; i > 0; i >>= 1 {
		other := tree[i]
		if other.code == winner.code {
			winner, tree[i] = m.breakTie(winner, other)
			continue
		}
		// Swap by mask: on random keys a branch would be mispredicted half of the time.
		_, less := bits.Sub64(uint64(other.code), uint64(winner.code), 0)
		codes, cursors := (other.code^winner.code)&code(-less), (other.cursor^winner.cursor)&-less
		tree[i] = node{other.code ^ codes, other.cursor ^ cursors}
		winner = node{winner.code ^ codes, winner.cursor ^ cursors}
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
		first, _ := m.advance(&m.cursors[leaf])
		return node{first, uint64(leaf)}
	}
	winner, loser := m.buildTree(2*i), m.buildTree(2*i+1)
	if loser.code == winner.code {
		winner, loser = m.breakTie(winner, loser)
	} else if loser.code < winner.code {
		winner, loser = loser, winner
	}
	m.tree[i] = loser
	return winner
}

// setWinner makes the winner's record the current one, or ends the merge.
func (m *Merge) setWinner(winner node) bool {
	m.tree[0] = winner
	c := &m.cursors[winner.cursor]
	if c.end > len(c.data) && winner.code != exhausted && m.err == nil {
		c.data = m.load(c, &c.position, c.end)
	}
	if winner.code == exhausted || m.err != nil {
		m.current, m.tree = nil, m.tree[:0]
		return false
	}
	m.current = c
	return true
}

// breakTie orders two nodes that have the same code. The loser gets its code relative to the winner.
func (m *Merge) breakTie(a, b node) (winner, loser node) {
	x, y := &m.cursors[a.cursor], &m.cursors[b.cursor]
	tied, order := a.code, 0
	if tied.partial() {
		xKey, yKey := x.loadedKey(), y.loadedKey()
		level := sharedChunks(xKey, yKey, tied.level())
		a.code, b.code = codeAt(xKey, level), codeAt(yKey, level)
		if order = cmp.Compare(a.code, b.code); order == 0 && a.code.partial() {
			order = m.compareLong(x, y)
		}
	}
	if order < 0 || order == 0 && x.rank < y.rank {
		return node{tied, a.cursor}, b
	}
	return node{tied, b.cursor}, a
}

// compareLong compares two keys that share more than a code can count. It reads beyond their head blocks only if the loaded
// parts are equal.
func (m *Merge) compareLong(x, y *cursor) int {
	a, b := x.loadedKey(), y.loadedKey()
	n := min(len(a), len(b))
	if order := bytes.Compare(a[:n], b[:n]); order != 0 {
		return order
	}
	return m.compareWith(m.wholeKey(x), y)
}

// Key is the current record's key, valid until Next. It must not be changed.
func (m *Merge) Key() []byte { return m.current.data[m.current.key:m.current.value:m.current.value] }

// Value is the current record's value, valid until Next.
func (m *Merge) Value() []byte { return m.current.data[m.current.value:m.current.end:m.current.end] }

func (m *Merge) Rank() int { return m.current.rank }

// Err returns the error that ended the merge early, or nil.
func (m *Merge) Err() error { return m.err }
