package codec

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Hadoop frames Snappy and LZ4 in a way of its own, with no checksum. Numbers take 4 bytes and are big-endian.
//
//	file:  block …
//	block: unpacked length | chunk … (until they unpack to that length)
//	chunk: packed length | packed bytes
const (
	// chunkSize fits the 256 KiB buffer of Hadoop's reader, even if packing makes it larger.
	chunkSize = 128 << 10
	maxChunk  = 16 << 20
)

// Files from the snappy and lz4 commands have the same suffixes as Hadoop's, and are told by their first bytes.
const (
	SnappyStreamMagic = "\xff\x06\x00\x00"
	LZ4FrameMagic     = "\x04\x22\x4d\x18"
	LZ4LegacyMagic    = "\x02\x21\x4c\x18" // of lz4 -l
)

var errChunk = errors.New("a chunk is larger than its block, or than the limit of 16MiB")

func openSnappy(r *bufio.Reader) (io.Reader, error) {
	if head, _ := r.Peek(4); string(head) == SnappyStreamMagic {
		return s2.NewReader(r), nil
	}
	return &chunkReader{source: r, unpack: func(into, packed []byte, most int) ([]byte, error) {
		if n, err := s2.DecodedLen(packed); err == nil && n > most {
			return nil, errChunk
		}
		return s2.Decode(into, packed)
	}}, nil
}

func openLZ4(r *bufio.Reader) (io.Reader, error) {
	if head, _ := r.Peek(4); string(head) == LZ4FrameMagic || string(head) == LZ4LegacyMagic || isSkippableFrame(head) {
		return lz4.NewReader(r), nil
	}
	return &chunkReader{source: r, unpack: func(into, packed []byte, most int) ([]byte, error) {
		into = slices.Grow(into, most)[:most]
		n, err := lz4.UncompressBlock(packed, into)
		return into[:n], err
	}}, nil
}

// isSkippableFrame reports whether a file starts with one of the 16 magic numbers of a frame that holds no content.
func isSkippableFrame(head []byte) bool {
	return len(head) == 4 && binary.LittleEndian.Uint32(head)&^0xf == 0x184d2a50
}

type chunkReader struct {
	source          io.Reader
	unpack          func(into, packed []byte, most int) ([]byte, error)
	packed, content []byte
	read            int   // of content
	left            int64 // of the block, after content
}

func (c *chunkReader) Read(into []byte) (int, error) {
	for c.read == len(c.content) {
		var err error
		if c.left == 0 {
			c.left, err = c.length()
		} else if err = c.nextChunk(); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(into, c.content[c.read:])
	c.read += n
	return n, nil
}

func (c *chunkReader) length() (int64, error) {
	var length uint32
	err := binary.Read(c.source, binary.BigEndian, &length)
	return int64(length), err
}

func (c *chunkReader) nextChunk() error {
	length, err := c.length()
	if err != nil {
		return err
	}
	if length > maxChunk {
		return errChunk
	}
	c.packed = slices.Grow(c.packed[:0], int(length))[:length]
	if _, err := io.ReadFull(c.source, c.packed); err != nil {
		return err
	}
	content, err := c.unpack(c.content[:0], c.packed, int(min(c.left, maxChunk)))
	if err != nil {
		return fmt.Errorf("unpacking a chunk: %w", err)
	}
	c.content, c.read, c.left = content, 0, c.left-int64(len(content))
	return nil
}

func createSnappy(w io.Writer) (io.WriteCloser, error) {
	packed := make([]byte, s2.MaxEncodedLen(chunkSize))
	return &chunkWriter{w: w, pack: func(content []byte) ([]byte, error) {
		return s2.EncodeSnappy(packed, content), nil
	}}, nil
}

func createLZ4(w io.Writer) (io.WriteCloser, error) {
	packed := make([]byte, lz4.CompressBlockBound(chunkSize))
	var compressor lz4.Compressor
	return &chunkWriter{w: w, pack: func(content []byte) ([]byte, error) {
		n, err := compressor.CompressBlock(content, packed)
		return packed[:n], err
	}}, nil
}

// chunkWriter writes blocks of one chunk each.
type chunkWriter struct {
	w       io.Writer
	pack    func(content []byte) ([]byte, error)
	content []byte
}

func (c *chunkWriter) Write(data []byte) (int, error) {
	for done := 0; done < len(data); {
		n := min(len(data)-done, chunkSize-len(c.content))
		c.content = append(c.content, data[done:done+n]...)
		done += n
		if len(c.content) == chunkSize {
			if err := c.flush(); err != nil {
				return done, err
			}
		}
	}
	return len(data), nil
}

func (c *chunkWriter) Close() error { return c.flush() }

func (c *chunkWriter) flush() error {
	if len(c.content) == 0 {
		return nil
	}
	packed, err := c.pack(c.content)
	if err != nil {
		return err
	}
	if err := binary.Write(c.w, binary.BigEndian, [2]uint32{uint32(len(c.content)), uint32(len(packed))}); err != nil {
		return err
	}
	c.content = c.content[:0]
	_, err = c.w.Write(packed)
	return err
}
