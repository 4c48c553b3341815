package command

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// batches pools the read buffers, since a mapper is started for each file, and a job may have many small ones.
var batches = sync.Pool{New: func() any { return new([batchBytes]byte) }}

var errLongLine = errors.New("line too long")

// readLines calls each with blocks of whole lines. Every line ends in LF, the last too.
// A block is valid only during the call.
func readLines(r io.Reader, each func(block []byte) error) error {
	batch := batches.Get().(*[batchBytes]byte)
	defer batches.Put(batch)
	buffer, held := batch[:], 0 // buffer[:held] is the start of a line
	for {
		n, err := r.Read(buffer[held:])
		filled := held + n
		if last := bytes.LastIndexByte(buffer[held:filled], '\n'); last >= 0 {
			end := held + last + 1
			if err := each(buffer[:end]); err != nil {
				return err
			}
			filled = copy(buffer, buffer[end:filled])
		}
		held = filled
		switch {
		case err == io.EOF && held > 0:
			return each(append(buffer[:held], '\n'))
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		case held > spec.MaxRecordBytes:
			return errLongLine
		case held == len(buffer):
			size := min(2*held, spec.MaxRecordBytes) + 1
			pair.Grow(&buffer, size-held)
			buffer = buffer[:size]
		}
	}
}

// crReader turns CRLF and a lone CR into LF.
type crReader struct {
	r       io.Reader
	afterCR bool
}

func (c *crReader) Read(buffer []byte) (int, error) {
	n, err := c.r.Read(buffer)
	if !c.afterCR && bytes.IndexByte(buffer[:n], '\r') < 0 {
		return n, err
	}
	kept := buffer[:0]
	for _, b := range buffer[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !c.afterCR:
			kept = append(kept, b)
		}
		c.afterCR = b == '\r'
	}
	return len(kept), err
}
