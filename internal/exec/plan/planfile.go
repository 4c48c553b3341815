package plan

import (
	"bufio"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
)

// A plan file holds a list of task.MapInput: one for each map, in order, then the side splits or the sample task's inputs.
// A task reads its own entry and nothing else, however many there are.
//
//	head | entry 0 | … | entry n-1 | end of the head (8) | end of entry 0 (8) | … | end of entry n-1 (8) | n (8)
//
// An entry is the MapInput with its first batch of pieces. Each full batch is followed by another, since gob holds a value's whole
// encoding in memory. The head and the entries are one gob stream. The head is an empty entry, which carries gob's type definitions.
// Gob, unlike JSON, keeps column names that are not UTF-8. Only the program that wrote a plan reads it.

func writePlan(to io.Writer, inputs []task.MapInput) error {
	buffered := bufio.NewWriter(to)
	counted := &countingWriter{Writer: buffered}
	encoder := gob.NewEncoder(counted)
	var index []byte
	for i := -1; i < len(inputs); i++ {
		var next task.MapInput
		if i >= 0 {
			next = inputs[i]
		}
		if err := encodeEntry(encoder, next); err != nil {
			return err
		}
		index = binary.BigEndian.AppendUint64(index, uint64(counted.n))
	}
	_, err := buffered.Write(binary.BigEndian.AppendUint64(index, uint64(len(inputs))))
	return errors.Join(err, buffered.Flush())
}

type countingWriter struct {
	io.Writer
	n int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.n += int64(len(data))
	return w.Writer.Write(data)
}

const batchSize = 256

func encodeEntry(encoder *gob.Encoder, input task.MapInput) error {
	pieces := input.Split.Pieces
	input.Split.Pieces = pieces[:min(batchSize, len(pieces))]
	err := encoder.Encode(&input)
	for at := batchSize; at <= len(pieces) && err == nil; at += batchSize {
		err = encoder.Encode(pieces[at:min(at+batchSize, len(pieces))])
	}
	return err
}

func decodeEntry(decoder *gob.Decoder, input *task.MapInput) error {
	err := decoder.Decode(input)
	for last := len(input.Split.Pieces); last == batchSize && err == nil; {
		var batch []format.Piece
		err = decoder.Decode(&batch)
		input.Split.Pieces, last = append(input.Split.Pieces, batch...), len(batch)
	}
	return err
}

// Read returns up to limit entries of a plan file, from the one numbered first.
func Read(path string, first, limit int) ([]task.MapInput, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the step's plan: %w", err)
	}
	defer file.Close()
	inputs, err := decodePlan(file, int64(first), int64(limit))
	if err != nil {
		return nil, fmt.Errorf("reading the step's plan %s: %w", path, err)
	}
	return inputs, nil
}

func decodePlan(file *os.File, first, limit int64) ([]task.MapInput, error) {
	size, err := file.Seek(0, io.SeekEnd)
	number := func(offset int64) int64 {
		var word [8]byte
		if err == nil {
			_, err = file.ReadAt(word[:], offset)
		}
		return int64(binary.BigEndian.Uint64(word[:]))
	}
	count := number(size - 8)
	if err == nil && (first > count || count > size) {
		return nil, fmt.Errorf("it has no map input %d", first)
	}
	index := size - 8 - 8*(count+1)
	head, start := number(index), number(index+8*first)
	if err != nil {
		return nil, err
	}
	decoder := gob.NewDecoder(io.MultiReader(io.NewSectionReader(file, 0, head), io.NewSectionReader(file, start, index-start)))
	inputs := make([]task.MapInput, 1+min(limit, count-first))
	for i := range inputs {
		if err := decodeEntry(decoder, &inputs[i]); err != nil {
			return nil, err
		}
	}
	return inputs[1:], nil
}
