package format

import (
	"bufio"
	"errors"
	"io"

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
	for {
		switch padding, err := g.source.ReadByte(); {
		case err != nil:
			return err
		case padding != 0:
			return gzip.ErrHeader
		}
	}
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
