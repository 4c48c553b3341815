package link

import (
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

// read decodes the part of a tail that the node does not have yet, and returns the completions in it.
func (f *feedReader) read(tail Tail) (news []spec.Source) {
	known := f.Next - tail.From
	if known < 0 || known >= len(tail.Rows) {
		return nil
	}
	rest := packed.Reader(tail.Rows[known:])
	for f.Next += len(rest); len(rest) > 0; {
		at := rest.Number()
		if at == 0 {
			f.hosts = append(f.hosts, host{name: string(rest.Text()), addr: string(rest.Text())})
			continue
		}
		index := int(rest.Number())
		f.latest = append(f.latest, make([]completion, max(0, index+1-len(f.latest)))...)
		f.latest[index] = completion{host: uint32(at), term: rest.Number(), serial: rest.Number(), indexSum: uint32(rest.Number())}
		source, _ := f.source(index)
		news = append(news, source)
	}
	return news
}

// source says where a map's output is, if the map is done.
func (f *feedReader) source(index int) (spec.Source, bool) {
	if index >= len(f.latest) || f.latest[index].host == 0 {
		return spec.Source{}, false
	}
	c := f.latest[index]
	id := spec.AttemptID{Task: spec.TaskID{Step: f.Step, Kind: spec.KindMap, Index: index}, Term: c.term, Serial: c.serial}
	return spec.Source{Attempt: id, IndexSum: c.indexSum, Node: f.hosts[c.host-1].name, Addr: f.hosts[c.host-1].addr}, true
}
