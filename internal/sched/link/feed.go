package link

import (
	"iter"
	"slices"

	"github.com/shuffled/shuffled/internal/sched/packed"
	"github.com/shuffled/shuffled/internal/spec"
)

// A feed tells reducers where the output of each finished map is. Each leader builds a step's feed anew. Every node that runs one of the
// step's reducers needs all of it, so the leader encodes it once and sends slices of those bytes. It has two kinds of row:
//
//	a completion     host | map | term | serial | the index's checksum
//	a new host       0 | name | address
//
// Hosts are numbered from 1, in order of appearance. A later completion of a map replaces an earlier one.

// Feed is a feed as the leader writes it.
type Feed struct {
	rows  []byte
	hosts map[host]uint64
}

type host struct{ name, addr string }

// Tail is the part of a feed from byte From to its end.
type Tail struct {
	From int    `json:"from"`
	Rows []byte `json:"rows"`
}

// Cursor is how many bytes of a step's feed a node has received.
type Cursor struct {
	Step int `json:"step"`
	Next int `json:"next"`
}

// Add appends a completion.
func (f *Feed) Add(source spec.Source) {
	at := host{source.Node, source.Addr}
	if f.hosts[at] == 0 {
		if f.hosts == nil {
			f.hosts = map[host]uint64{}
		}
		f.hosts[at] = uint64(len(f.hosts) + 1)
		f.rows = packed.Text(packed.Text(packed.Numbers(f.rows, 0), at.name), at.addr)
	}
	id := source.Attempt
	f.rows = packed.Numbers(f.rows, f.hosts[at], uint64(id.Task.Index), id.Term, id.Serial, uint64(source.IndexSum))
}

// Tail returns the feed from that byte on, without copying: bytes in a feed never change.
func (f *Feed) Tail(from int) Tail {
	from = min(from, len(f.rows))
	return Tail{From: from, Rows: slices.Clip(f.rows[from:])}
}

// feedReader is a feed as a node has decoded it.
type feedReader struct {
	Cursor
	hosts  []host
	latest []completion // by map index
}

// completion is a map's latest entry in the feed. Its host is 0 if the map has none yet.
type completion struct {
	term, serial   uint64
	indexSum, host uint32
}

// read decodes the part of a tail that the node does not have yet. It returns the completions in that part, or nil if the part is empty.
// They are decoded again on each use, since the first tail may hold a million.
func (f *feedReader) read(tail Tail) (news iter.Seq[spec.Source]) {
	known := f.Next - tail.From
	if known < 0 || known >= len(tail.Rows) {
		return nil
	}
	rows := tail.Rows[known:]
	f.Next += len(rows)
	for index, c := range completions(rows, func(h host) { f.hosts = append(f.hosts, h) }) {
		f.latest = append(f.latest, make([]completion, max(0, index+1-len(f.latest)))...)
		f.latest[index] = c
	}
	return func(yield func(spec.Source) bool) {
		for index, c := range completions(rows, func(host) {}) {
			if !yield(f.sourceOf(index, c)) {
				return
			}
		}
	}
}

// completions yields the completions in some rows by map index, and passes the new hosts to addHost.
func completions(rows []byte, addHost func(host)) iter.Seq2[int, completion] {
	return func(yield func(int, completion) bool) {
		for rest := packed.Reader(rows); len(rest) > 0; {
			if at := rest.Number(); at == 0 {
				addHost(host{name: string(rest.Text()), addr: string(rest.Text())})
			} else if !yield(int(rest.Number()), completion{host: uint32(at), term: rest.Number(), serial: rest.Number(), indexSum: uint32(rest.Number())}) {
				return
			}
		}
	}
}

// source says where a map's output is, if the map is done.
func (f *feedReader) source(index int) (spec.Source, bool) {
	if index >= len(f.latest) || f.latest[index].host == 0 {
		return spec.Source{}, false
	}
	return f.sourceOf(index, f.latest[index]), true
}

func (f *feedReader) sourceOf(index int, c completion) spec.Source {
	id := spec.AttemptID{Task: spec.TaskID{Step: f.Step, Kind: spec.KindMap, Index: index}, Term: c.term, Serial: c.serial}
	return spec.Source{Attempt: id, IndexSum: c.indexSum, Node: f.hosts[c.host-1].name, Addr: f.hosts[c.host-1].addr}
}
