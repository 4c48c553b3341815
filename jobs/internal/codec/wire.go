package codec

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/internal/data/sortkey"
)

// writer gathers a record's bytes.
type writer struct {
	buf []byte
	err error
}

func (w *writer) uint64(n uint64) { w.buf = binary.BigEndian.AppendUint64(w.buf, n) }

func appendString[S string | []byte](dst []byte, s S, form layout) []byte {
	switch {
	case form.last && !form.descending:
		return append(dst, s...)
	case !form.ordered:
		return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
	}
	return sortkey.AppendText(dst, s)
}

// reader consumes a record's bytes. Past their end it sets err and gives zeros.
type reader struct {
	rest    []byte
	flip    byte // 0xFF within a descending field
	err     error
	scratch []byte
	arena   Arena
}

func (r *reader) fail() {
	r.rest, r.err = nil, errMalformed
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0] ^ r.flip
	}
	return 0
}

func (r *reader) uint32() uint32 {
	if b := r.take(4); b != nil {
		return binary.BigEndian.Uint32(b) ^ uint32(int8(r.flip))
	}
	return 0
}

func (r *reader) uint64() uint64 {
	if b := r.take(8); b != nil {
		return binary.BigEndian.Uint64(b) ^ uint64(int8(r.flip))
	}
	return 0
}

func (r *reader) uvarint() uint64 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

func (r *reader) varint() int64 {
	zigzag := r.uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// string returns a string's bytes, which are good until the next call.
func (r *reader) string(form layout) []byte {
	switch {
	case form.last && !form.descending:
		return r.take(uint64(len(r.rest)))
	case !form.ordered:
		return r.take(r.uvarint())
	}
	var ok bool
	if r.scratch, r.rest, ok = sortkey.CutText(r.scratch[:0], r.rest, r.flip != 0); !ok {
		r.fail()
	}
	return r.scratch
}
