package shuffle

import (
	"encoding/binary"
	"iter"
	"strings"
)

// Source says where a map's output is.
type Source struct {
	// Map is the map's number, from 0. It decides the order of a key's values.
	Map int
	// Attempt names the output to the [Handler] that serves it. It has at most 59 bytes, so that a full request fits its limit.
	Attempt string
	// IndexSum is that of the map's [Output].
	IndexSum uint32
	// Dir is the output's folder if it is on this machine. Otherwise it is fetched from https://Addr.
	Dir, Addr string
	// Bundled is set if a bundle on this machine has a copy of the output.
	Bundled Bundled
	// Node is the name under which Stats.Fetched counts the bytes.
	Node string
}

// A SourceList is sources in about 30 bytes each, since a reducer may need a million. Lists can be concatenated. Reading checks nothing,
// so a list must come from [ListSources]. It has two kinds of row, whose numbers are varints and whose texts follow their lengths:
//
//	place   0 | Node | Addr | the folder | whether Dir is that folder followed by Attempt | the bundle's path | its outputs
//	source  the distance back to its place | Map | Attempt | IndexSum | its position in the bundle
type SourceList string

// A place is what many sources have in common.
type place struct {
	node, addr, dir, bundle string
	dirHasAttempt, outputs  int
}

// ListSources packs sources.
func ListSources(sources iter.Seq[Source]) SourceList {
	var list strings.Builder
	var row []byte
	places := map[place]int{}
	for s := range sources {
		p := place{node: s.Node, addr: s.Addr, dir: s.Dir, bundle: s.Bundled.Path, outputs: s.Bundled.Outputs}
		if dir, found := strings.CutSuffix(s.Dir, s.Attempt); found {
			p.dir, p.dirHasAttempt = dir, 1
		}
		at, known := places[p]
		if !known {
			at, places[p] = list.Len(), list.Len()
			row = appendText(appendText(appendText(appendNumber(row[:0], 0), p.node), p.addr), p.dir)
			list.Write(appendNumber(appendText(appendNumber(row, p.dirHasAttempt), p.bundle), p.outputs))
		}
		row = appendText(appendNumber(appendNumber(row[:0], list.Len()-at), s.Map), s.Attempt)
		row = appendNumber(appendNumber(row, int(s.IndexSum)), s.Bundled.Position)
		list.Write(row)
	}
	return SourceList(list.String())
}

// A sourceRow is the offset of a source in its list. It is never 0, since a list starts with a place.
type sourceRow int

// rows yields the sources from an offset on, which must be the start of a row.
func (l SourceList) rows(from int) iter.Seq[sourceRow] {
	return func(yield func(sourceRow) bool) {
		for rest := fields(l[from:]); len(rest) > 0; {
			row := sourceRow(len(l) - len(rest))
			if rest.number() == 0 {
				rest.place()
			} else if rest.source(); !yield(row) {
				return
			}
		}
	}
}

// identity returns a source without its place.
func (l SourceList) identity(row sourceRow) Source {
	rest := fields(l[row:])
	rest.number()
	return rest.source()
}

func (l SourceList) source(row sourceRow) Source {
	rest := fields(l[row:])
	common := fields(l[int(row)-rest.number()+1:])
	s, p := rest.source(), common.place()
	s.Node, s.Addr, s.Dir, s.Bundled.Path, s.Bundled.Outputs = p.node, p.addr, p.dir, p.bundle, p.outputs
	if p.dirHasAttempt == 1 {
		s.Dir += s.Attempt
	}
	return s
}

func appendNumber(row []byte, n int) []byte { return binary.AppendUvarint(row, uint64(n)) }

func appendText(row []byte, text string) []byte { return append(appendNumber(row, len(text)), text...) }

// fields is the unread rest of a row.
type fields string

func (f *fields) number() (n int) {
	for i := 0; ; i++ {
		b := (*f)[i]
		if n |= int(b&0x7f) << (7 * i); b < 0x80 {
			*f = (*f)[i+1:]
			return n
		}
	}
}

func (f *fields) text() string {
	length := f.number()
	text := (*f)[:length]
	*f = (*f)[length:]
	return string(text)
}

func (f *fields) place() place {
	return place{node: f.text(), addr: f.text(), dir: f.text(), dirHasAttempt: f.number(), bundle: f.text(), outputs: f.number()}
}

func (f *fields) source() Source {
	return Source{Map: f.number(), Attempt: f.text(), IndexSum: uint32(f.number()), Bundled: Bundled{Position: f.number()}}
}
