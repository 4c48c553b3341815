// Package codec compresses and decompresses whole files, choosing the codec by a file's suffix. Read codec.go first: it
// has the list of codecs. The functions are safe for concurrent use; a reader or a writer belongs to one goroutine.
package codec

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math/bits"
	"path"
	"slices"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	unxz "github.com/mikelolasagasti/xz"
	"github.com/ulikunitz/xz"

	"github.com/shuffled/shuffled/internal/spec"
)

// Codec is a compression format.
type Codec struct {
	name     string
	Suffixes []string // the first is the one that is written
	// The memory for decoding, not counting the file's window, and the memory for encoding.
	readMemory, writeMemory int64
	// open's reader refuses a larger window than the given one. It is closed after use if it is an io.Closer.
	open   func(r *bufio.Reader, window int64) (io.Reader, error)
	create func(io.Writer) (io.WriteCloser, error)
}

var codecs = []*Codec{
	{
		"gzip", []string{".gz", ".gzip", ".tgz"}, 1 << 20, 2 << 20,
		windowless(openGzip),
		func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	},
	{
		"zstd", []string{".zst", ".zstd"}, 3 << 20, 8 << 20,
		openZstd,
		func(w io.Writer) (io.WriteCloser, error) {
			return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20), zstd.WithZeroFrames(true))
		},
	},
	{
		"bzip2", []string{".bz2", ".bzip2"}, 8 << 20, 24 << 20,
		windowless(func(r *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(&unpaddedBzip2{source: r}, nil) }),
		func(w io.Writer) (io.WriteCloser, error) { return bzip2.NewWriter(w, nil) },
	},
	{
		"xz", []string{".xz"}, 1 << 20, 16 << 20,
		// The writer's library has a reader too, but it takes a file that is cut off between blocks for a whole one.
		func(r *bufio.Reader, window int64) (io.Reader, error) { return unxz.NewReader(r, uint32(window)) },
		func(w io.Writer) (io.WriteCloser, error) { return xz.WriterConfig{DictCap: 1 << 20}.NewWriter(w) },
	},
	{
		"deflate", []string{".deflate"}, 1 << 20, 2 << 20,
		windowless(openZlib),
		func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil },
	},
	{"snappy", []string{".snappy"}, 1 << 20, 1 << 20, windowless(openSnappy), createSnappy},
	{"lz4", []string{".lz4"}, 8 << 20, 1 << 20, windowless(openLZ4), createLZ4},
}

// ReadMemory returns the memory that a reader from Decompress uses, not counting the file's window.
func (c *Codec) ReadMemory() int64 { return c.readMemory + aheadMemory }

// Of returns the codec that a file's suffix names, or nil.
func Of(name string) *Codec {
	suffix := strings.ToLower(path.Ext(name))
	for _, c := range codecs {
		if slices.Contains(c.Suffixes, suffix) {
			return c
		}
	}
	return nil
}

// Named returns the codec of that name, or nil for an empty name.
func Named(name string) (*Codec, error) {
	if name == "" {
		return nil, nil
	}
	var names []string
	for _, c := range codecs {
		if c.name == name {
			return c, nil
		}
		names = append(names, c.name)
	}
	return nil, spec.Failf(spec.CauseRequest, "unknown codec %q: use one of %s", name, strings.Join(names, ", "))
}

// NameOf returns the name of the codec that a file's suffix stands for, or "".
func NameOf(name string) string {
	if c := Of(name); c != nil {
		return c.name
	}
	return ""
}

// Compress returns a writer that packs into w with the named codec, or with none. Closing it leaves w open.
func Compress(w io.Writer, name string) (io.WriteCloser, error) {
	c, err := Named(name)
	if err != nil {
		return nil, err
	}
	if c == nil {
		return unclosed{w}, nil
	}
	// Encoders write a few hundred bytes at a time.
	buffer := bufio.NewWriterSize(w, 64<<10)
	encoder, err := c.create(buffer)
	if err != nil {
		return nil, err
	}
	return compressor{encoder, buffer}, nil
}

// CompressMemory returns the memory that a writer from Compress uses.
func CompressMemory(name string) int64 {
	if c, _ := Named(name); c != nil {
		return c.writeMemory
	}
	return 0
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

type compressor struct {
	io.WriteCloser
	buffer *bufio.Writer
}

func (p compressor) Close() error {
	if err := p.WriteCloser.Close(); err != nil {
		return err
	}
	return p.buffer.Flush()
}

// Decompress returns the content of a file of that name: unpacked, if its suffix names a codec.
// Closing the result leaves r open.
func Decompress(r io.Reader, name string) (io.ReadCloser, error) { return new(Unpacker).Open(r, name) }

// Reader decompresses a file. Its errors distinguish a damaged file from a store that failed, which decoders report alike.
type Reader struct {
	codec   *Codec
	name    string
	source  watchedReader
	buffer  *bufio.Reader
	decoder io.Reader
	// Once ReadAheadAfter bytes are unpacked, ahead is set, and only its goroutine uses the decoder and the source.
	unpacked int64
	ahead    *readAhead
	// Window is how much history the file asks its decoder to keep.
	Window int64

	unpacker *Unpacker
	// largest is the largest window that the decoder accepts, and ended says that it has reached the file's end without an error.
	largest int64
	ended   bool
}

func (u *Reader) Read(into []byte) (int, error) {
	if u.ahead != nil {
		return u.ahead.Read(into)
	}
	n, err := u.decode(into)
	if err == nil && u.unpacked > ReadAheadAfter {
		u.ahead = startReadAhead(u.decode)
	}
	return n, err
}

func (u *Reader) decode(into []byte) (int, error) {
	n, err := u.decoder.Read(into)
	if err != nil && (!errors.Is(err, io.EOF) || u.source.err != nil) {
		return n, u.explain(err)
	}
	u.unpacked, u.ended = u.unpacked+int64(n), err != nil
	return n, cmp.Or(u.charge(), err)
}

func (u *Reader) explain(err error) error {
	switch {
	case u.source.err != nil:
		return u.source.err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, unxz.ErrBuf):
		return spec.Failf(spec.CauseData, "%s is cut off: its %s data ends too early", u.name, u.codec.name)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, unxz.ErrMemlimit):
		if u.largest < maxWindow { // The decoders do not tell the size of a window that is not the file's first.
			return u.shortOf(min(int64(1)<<bits.Len64(uint64(u.largest)), maxWindow))
		}
		return spec.Failf(spec.CauseData, "%s needs a window above the limit of %s to unpack: pack it again with a smaller one", u.name, spec.Size(maxWindow))
	}
	return spec.Failf(spec.CauseData, "%s is corrupt, or is not the %s that its name says: %v", u.name, u.codec.name, err)
}

// Consumed returns how much of the packed file the decoder has taken. It may be called until more than ReadAheadAfter bytes
// have been read.
func (u *Reader) Consumed() int64 { return u.source.count - int64(u.buffer.Buffered()) }

// Close returns no error, since Read has reported whatever is wrong with the file.
func (u *Reader) Close() error {
	if u.ahead != nil {
		u.ahead.stop()
		u.ahead = nil
	}
	if closer, ok := u.decoder.(io.Closer); ok {
		_ = closer.Close()
	}
	return nil
}

type watchedReader struct {
	io.Reader
	count int64
	err   error // other than io.EOF
}

func (w *watchedReader) Read(into []byte) (int, error) {
	n, err := w.Reader.Read(into)
	w.count += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

// windowless adapts a decoder whose memory does not depend on the file.
func windowless(open func(*bufio.Reader) (io.Reader, error)) func(*bufio.Reader, int64) (io.Reader, error) {
	return func(r *bufio.Reader, _ int64) (io.Reader, error) { return open(r) }
}

func openZstd(r *bufio.Reader, window int64) (io.Reader, error) {
	// The decoder would take a file of no bytes for a whole one.
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(window)))
}
