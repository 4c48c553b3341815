package run

import (
	"encoding/binary"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/shuffled/shuffled/shuffle/pair"
)

const (
	// writeSize is the unit of writing. Large aligned writes let the kernel's page cache work in large pieces.
	writeSize = 256 << 10
	// WriterMemory is the memory that a Writer needs: writeSize, one more block, and a buffer for compression.
	WriterMemory = writeSize + BufferSize + 2*BlockSize
)

// A Writer packs records into blocks and segments. Reset reuses it for another file.
type Writer struct {
	out        io.Writer
	buffer     []byte
	block, end int // offsets in buffer of the open block's header, and of the end of its records
	compressor compressor
	onProgress func() error

	segment Segment
	digest  uint64
}

// NewWriter returns a writer that works in WriterMemory bytes. It calls onProgress after each block; an error stops it.
func NewWriter(memory []byte, codec Codec, onProgress func() error) *Writer {
	const split = writeSize + BufferSize
	return &Writer{buffer: memory[:split], compressor: compressor{codec: codec, spare: memory[split:WriterMemory:WriterMemory]}, onProgress: onProgress}
}

// Reset starts a file.
func (w *Writer) Reset(out io.Writer) {
	w.out, w.block, w.end, w.segment, w.digest = out, 0, headerSize, Segment{}, 0
}

// Add appends a record to the open segment.
func (w *Writer) Add(key, value []byte) error { return w.add(nil, key, value) }

// AddRanked appends a record with its rank, the number of the map that it came from. A segment has ranks on all records or on none.
func (w *Writer) AddRanked(rank int, key, value []byte) error {
	var encoded [binary.MaxVarintLen32]byte
	return w.add(binary.AppendUvarint(encoded[:0], uint64(rank)), key, value)
}

// AddEncoded appends a record as [Put] wrote it.
func (w *Writer) AddEncoded(record []byte) error {
	if len(record) > w.room() {
		key, value, end := pair.Bounds(record, 0)
		return w.add(nil, record[key:value], record[value:end])
	}
	w.end += copy(w.buffer[w.end:], record)
	w.segment.Records++
	return nil
}

func (w *Writer) room() int { return w.block + headerSize + BlockSize - w.end }

func (w *Writer) add(rank, key, value []byte) error {
	w.segment.Records++
	size := len(rank) + pair.Size(key, value)
	if size > w.room() {
		if err := w.finishBlock(whole); err != nil {
			return err
		}
		if size > BlockSize {
			return w.addLong(rank, key, value)
		}
	}
	for i, b := range rank {
		w.buffer[w.end+i] = b
	}
	pair.Put(w.buffer[w.end+len(rank):], key, value)
	w.end += size
	return nil
}

// addLong writes a record that is longer than a block, as a head block and tail blocks.
func (w *Writer) addLong(rank, key, value []byte) error {
	w.end += copy(w.buffer[w.end:], rank)
	w.end += binary.PutUvarint(w.buffer[w.end:], uint64(len(key)))
	w.end += binary.PutUvarint(w.buffer[w.end:], uint64(len(value)))
	next := head
	for _, part := range [...][]byte{key, value} {
		for len(part) > 0 {
			if w.room() == 0 {
				if err := w.finishBlock(next); err != nil {
					return err
				}
				next = tail
			}
			n := copy(w.buffer[w.end:w.end+w.room()], part)
			w.end, part = w.end+n, part[n:]
		}
	}
	return w.finishBlock(tail)
}

// finishBlock compresses and checksums the open block, unless it is empty, and opens the next.
func (w *Writer) finishBlock(kind kind) error {
	raw := w.buffer[w.block+headerSize : w.end]
	if len(raw) == 0 {
		return nil
	}
	w.digest = Mix(w.digest, xxh3.Hash(raw))
	codec, stored, err := w.compressor.compress(raw)
	if err != nil {
		return err
	}
	block := w.buffer[w.block : w.block+headerSize+stored]
	w.segment.Sum = chainChecksum(w.segment.Sum, header{stored: stored, raw: len(raw), codec: codec, kind: kind}.encode(block))
	w.segment.Length += int64(len(block))
	w.segment.Raw += int64(len(raw))

	w.block += len(block)
	if w.block >= writeSize {
		if _, err := w.out.Write(w.buffer[:writeSize]); err != nil {
			return err
		}
		w.block = copy(w.buffer, w.buffer[writeSize:w.block])
	}
	w.end = w.block + headerSize
	return w.onProgress()
}

// EndSegment closes the open segment, and opens the next.
func (w *Writer) EndSegment() (Segment, error) {
	if err := w.finishBlock(whole); err != nil {
		return Segment{}, err
	}
	segment := w.segment
	w.segment = Segment{Offset: segment.Offset + segment.Length}
	w.digest = Mix(w.digest, uint64(segment.Records))
	return segment, nil
}

// Digest is a checksum of the segments that have been ended. It does not depend on the codec, because blocks are cut and
// hashed before they are compressed.
func (w *Writer) Digest() uint64 { return w.digest }

// Finish writes out the ended segments, and then index, which may be empty.
func (w *Writer) Finish(index []byte) error {
	n := copy(w.buffer[w.block:], index)
	if _, err := w.out.Write(w.buffer[:w.block+n]); err != nil || n == len(index) {
		return err
	}
	_, err := w.out.Write(index[n:])
	return err
}
