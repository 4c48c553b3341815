package run

import (
	"errors"
	"io"
)

// A Receiver reads a segment from a stream, and verifies it block by block. If the stream breaks, a new one can resume at
// Offset. Reset reuses the receiver for another segment.
type Receiver struct {
	position     segmentPosition
	buffer       []byte
	decompressor decompressor
}

// NewReceiver returns a receiver that works in BufferSize bytes.
func NewReceiver(memory []byte) *Receiver { return &Receiver{buffer: memory[:BufferSize]} }

// Reset starts a segment.
func (r *Receiver) Reset(segment Segment) { r.position = segmentPosition{segment: segment} }

// Offset is how many of the segment's stored bytes have been received.
func (r *Receiver) Offset() int64 { return r.position.stored }

// Done reports whether the whole segment has been received.
func (r *Receiver) Done() bool { return r.position.left() == 0 }

// ReadBlock reads the next block, and returns it as it is stored. It is valid until the next call.
func (r *Receiver) ReadBlock(in io.Reader) ([]byte, error) {
	h, err := r.header(in)
	if err != nil {
		return nil, err
	}
	block := r.buffer[:headerSize+h.stored]
	return block, r.body(in, h, block[headerSize:])
}

// ReadRecords reads the next block, and decompresses it to its offset in records, which has the segment's uncompressed
// length.
func (r *Receiver) ReadRecords(in io.Reader, records []byte) error {
	h, err := r.header(in)
	if err != nil {
		return err
	}
	raw := records[r.position.raw:][:h.raw]
	if h.codec == None {
		return r.body(in, h, raw)
	}
	stored := r.buffer[headerSize:][:h.stored]
	if err := r.body(in, h, stored); err != nil {
		return err
	}
	return r.decompressor.decompress(h.codec, raw, stored)
}

func (r *Receiver) header(in io.Reader) (header, error) {
	encoded := r.buffer[:min(headerSize, r.position.left())]
	if err := fill(in, encoded); err != nil {
		return header{}, err
	}
	return r.position.header(encoded)
}

func (r *Receiver) body(in io.Reader, h header, stored []byte) error {
	if err := fill(in, stored); err != nil {
		return err
	}
	return r.position.verifyAndAdvance(h, r.buffer, stored)
}

func fill(in io.Reader, data []byte) error {
	_, err := io.ReadFull(in, data)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
