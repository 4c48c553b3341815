package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// gzipMembers reads members that were joined end to end. As gzip(1) does, it lets zeros pad the last one.
type gzipMembers struct {
	source *bufio.Reader
	member *gzip.Reader
}

func openGzip(r *bufio.Reader) (io.Reader, error) {
	member, err := gzip.NewReader(r)
	return &gzipMembers{r, member}, err
}

func (g *gzipMembers) Read(into []byte) (n int, err error) {
	for n == 0 && err == nil && len(into) > 0 {
		g.member.Multistream(false) // which each Reset undoes
		if n, err = g.member.Read(into); errors.Is(err, io.EOF) {
			err = g.nextMember()
		}
	}
	return n, err
}

func (g *gzipMembers) nextMember() error {
	if next, err := g.source.Peek(1); err == nil && next[0] != 0 {
		return g.member.Reset(g.source)
	}
	return skipPadding(g.source)
}

// skipPadding returns io.EOF if only zeros are left.
func skipPadding(source *bufio.Reader) error {
	for {
		switch padding, err := source.ReadByte(); {
		case err != nil:
			return err
		case padding != 0:
			return errors.New("data follows the zeros that pad its end")
		}
	}
}

// A bzip2 stream ends in a mark of 48 bits, a checksum of 32, and up to 7 more that fill the last byte.
const (
	bzip2EndMark  = 0x177245385090
	bzip2EndBytes = 11
)

// unpaddedBzip2 is a bzip2 file without the zeros after its last stream, which the decoder would take for another
// stream. They cannot simply be trimmed, since a stream's own last bytes may be zeros.
type unpaddedBzip2 struct {
	source *bufio.Reader
	last   []byte // the bytes that were read last
	err    error
}

// Read stops before each zero, so that the next call can see whether a stream has just ended.
func (u *unpaddedBzip2) Read(into []byte) (int, error) {
	var next []byte
	if u.err == nil {
		next, u.err = u.source.Peek(1)
	}
	if u.err == nil && next[0] == 0 && u.atStreamEnd() {
		u.err = skipPadding(u.source)
	}
	if u.err != nil {
		return 0, u.err
	}
	next, _ = u.source.Peek(u.source.Buffered())
	if i := bytes.IndexByte(next[1:], 0); i >= 0 {
		next = next[:1+i]
	}
	n := copy(into, next)
	u.last = append(u.last, into[max(0, n-bzip2EndBytes):n]...)
	u.last = slices.Delete(u.last, 0, max(0, len(u.last)-bzip2EndBytes))
	return u.source.Discard(n)
}

func (u *unpaddedBzip2) atStreamEnd() bool {
	if len(u.last) < bzip2EndBytes {
		return false
	}
	for filler := range 8 {
		if binary.BigEndian.Uint64(u.last)>>(8+filler)&(1<<48-1) == bzip2EndMark {
			return true
		}
	}
	return false
}

// zlibStreams reads streams that were joined end to end, which their decoder does not do by itself.
type zlibStreams struct {
	source *bufio.Reader
	stream io.Reader
}

func openZlib(r *bufio.Reader) (io.Reader, error) {
	stream, err := zlib.NewReader(r)
	return &zlibStreams{r, stream}, err
}

func (z *zlibStreams) Read(into []byte) (int, error) {
	n, err := z.stream.Read(into)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if _, err := z.source.Peek(1); err != nil {
		return n, err
	}
	return n, z.stream.(zlib.Resetter).Reset(z.source, nil)
}
