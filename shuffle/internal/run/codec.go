package run

import (
	"fmt"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Codec is a compression of blocks. Its values are part of the format.
type Codec byte

const (
	None Codec = iota
	S2
	Zstd
)

const (
	// minCompressed is the size of the shortest block that is worth compressing.
	minCompressed = 64
	// maxSkipped is the most blocks in a row that are stored without trying to compress them.
	maxSkipped = 64
)

// A compressor compresses a block only if that saves an eighth of its size. Each time that it does not, the compressor skips
// twice as many blocks before it tries again. So random data costs little, and compressible data after it is still noticed.
type compressor struct {
	codec                 Codec
	spare                 []byte
	zstd                  *zstd.Encoder
	skipLength, skipsLeft int
}

// compress compresses raw in place if that saves enough, and returns the codec used and the new length.
func (c *compressor) compress(raw []byte) (Codec, int, error) {
	if c.codec == None || len(raw) < minCompressed {
		return None, len(raw), nil
	}
	if c.skipsLeft > 0 {
		c.skipsLeft--
		return None, len(raw), nil
	}
	compressed, err := c.encode(raw)
	if err != nil {
		return None, 0, err
	}
	if len(compressed) > len(raw)-len(raw)/8 {
		c.skipLength = min(2*c.skipLength+1, maxSkipped)
		c.skipsLeft = c.skipLength
		return None, len(raw), nil
	}
	c.skipLength = 0
	return c.codec, copy(raw, compressed), nil
}

func (c *compressor) encode(raw []byte) ([]byte, error) {
	if c.codec == S2 {
		return s2.Encode(c.spare, raw), nil //nolint:staticcheck // deprecated upstream, but S2 is part of the format
	}
	if c.zstd == nil {
		var err error
		c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(BlockSize), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		if err != nil {
			return nil, fmt.Errorf("starting zstd: %w", err)
		}
	}
	return c.zstd.EncodeAll(raw, c.spare[:0]), nil
}

type decompressor struct{ zstd *zstd.Decoder }

// decompress decodes a block's stored bytes into raw, which they must fill exactly.
func (d *decompressor) decompress(codec Codec, raw, stored []byte) error {
	raw = raw[:len(raw):len(raw)]
	out, err := d.decode(codec, raw, stored)
	if err != nil || len(out) != len(raw) {
		return corrupt("a block does not decompress")
	}
	if &out[0] != &raw[0] {
		copy(raw, out)
	}
	return nil
}

func (d *decompressor) decode(codec Codec, raw, stored []byte) ([]byte, error) {
	if codec == S2 {
		if n, err := s2.DecodedLen(stored); err != nil || n != len(raw) {
			return nil, err
		}
		return s2.Decode(raw, stored)
	}
	if d.zstd == nil {
		var err error
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
			zstd.WithDecoderMaxMemory(2*BlockSize), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
	}
	return d.zstd.DecodeAll(stored, raw[:0])
}
