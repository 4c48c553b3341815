package consensus

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/raft"
)

// contents are what the log's file holds: the entries, and a few named values such as the term and the vote.
// Snapshots keep them small enough for memory.
type contents struct {
	entries []entry // in order of index; there is a gap where a leader has sent a snapshot
	values  map[string][]byte
}

type entry struct {
	Index uint64       `json:"index"`
	Term  uint64       `json:"term"`
	Type  raft.LogType `json:"type,omitempty"`
	Data  []byte       `json:"data,omitempty"`
}

func entryOf(log *raft.Log) entry { return entry{log.Index, log.Term, log.Type, log.Data} }

// A change is one line of JSON in the journal's body. Applying all changes in order gives the contents.
type change struct {
	Delete  *span             `json:"delete,omitempty"`
	Entries []entry           `json:"entries,omitempty"`
	Values  map[string][]byte `json:"values,omitempty"`
}

// A span of indexes includes both ends.
type span struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

func (c change) encode() []byte {
	text, _ := json.Marshal(c) // numbers and bytes cannot fail
	return append(text, '\n')
}

func decodeContents(body []byte) (c contents, err error) {
	for line := range bytes.Lines(body) {
		var next change
		if err := json.Unmarshal(line, &next); err != nil {
			return c, err
		}
		c.apply(next)
	}
	return c, nil
}

func (c *contents) encode() []byte { return change{Entries: c.entries, Values: c.values}.encode() }

func (c *contents) apply(next change) {
	if gone := next.Delete; gone != nil {
		c.entries = slices.DeleteFunc(c.entries, func(e entry) bool { return gone.First <= e.Index && e.Index <= gone.Last })
	}
	for _, e := range next.Entries {
		if i, found := c.find(e.Index); found {
			c.entries[i] = e
		} else {
			c.entries = slices.Insert(c.entries, i, e)
		}
	}
	if c.values == nil {
		c.values = map[string][]byte{}
	}
	maps.Copy(c.values, next.Values)
}

// find returns the position that the entry with this index has, or would have.
func (c *contents) find(index uint64) (position int, found bool) {
	return slices.BinarySearchFunc(c.entries, index, func(e entry, index uint64) int { return cmp.Compare(e.Index, index) })
}

// number returns a value that was stored as a number, or 0 if there is none.
func (c *contents) number(key string) uint64 {
	if value := c.values[key]; len(value) == 8 {
		return binary.BigEndian.Uint64(value)
	}
	return 0
}

// hasNoGapAfter reports whether no entry is missing between a snapshot with this index and the last entry.
func (c *contents) hasNoGapAfter(snapshot uint64) bool {
	first, _ := c.find(snapshot + 1)
	after := c.entries[first:]
	return len(after) == 0 || after[len(after)-1].Index == snapshot+uint64(len(after))
}
