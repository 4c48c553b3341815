package table

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/pairs"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// rightRowsMemory is how much of one key's right rows is held in memory. What comes before that is spilled to a file.
const rightRowsMemory = 1 << 20

// rightRows holds the right rows of one key, to be read once for each left row. Each is a pair of a tail and a blank left row.
// All must be added before any is read. For a key that is hot on the right, it holds the left rows, each in a tail's place.
type rightRows struct {
	dir   string
	count int64
	// held has the latest rows. The earlier ones are in file, unless that is nil. Its writer is closed by the first reading.
	held   []byte
	file   *os.File
	writer *pairs.Writer

	page   []byte
	cutter block.Cutter
}

// useRight is called with each right row.
type useRight = func(tail, blankRow []byte) error

// reset drops all rows.
func (r *rightRows) reset() {
	if r.count, r.held = 0, r.held[:0]; r.file != nil {
		r.file.Close()
		_ = os.Remove(r.file.Name()) // At worst it is deleted with the attempt's folder.
		r.file, r.writer = nil, nil
	}
}

func (r *rightRows) add(record []byte) (err error) {
	r.count++
	if r.held = append(r.held, record...); len(r.held) < rightRowsMemory {
		return nil
	}
	if r.file == nil {
		if r.file, err = os.CreateTemp(r.dir, ".join-"); err != nil {
			return spillFailure(err)
		}
		r.writer = pairs.NewWriter(r.file)
	}
	err = r.eachHeld(r.writer.Write)
	r.held = r.held[:0]
	return spillFailure(err)
}

func (r *rightRows) each(use useRight) error {
	if r.file != nil {
		if err := r.eachSpilled(use); err != nil {
			return err
		}
	}
	return r.eachHeld(use)
}

func (r *rightRows) eachHeld(use useRight) (err error) {
	for at := 0; at < len(r.held) && err == nil; {
		tail, blankRow, end := pair.Bounds(r.held, at)
		at, err = end, use(r.held[tail:blankRow], r.held[blankRow:end])
	}
	return err
}

func (r *rightRows) eachSpilled(use useRight) error {
	if r.writer != nil {
		if err := r.writer.Close(); err != nil {
			return spillFailure(err)
		}
		r.writer, r.page = nil, make([]byte, pairs.PageSize)
	}
	pages := pairs.NewReader(io.NewSectionReader(r.file, 0, math.MaxInt64), 0, r.page)
	for r.cutter.Reset(pages, block.Framing{Shape: block.Pairs}, 0, block.NoLimit); ; {
		records, err := r.cutter.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return spillFailure(err)
		}
		for records.Next() {
			if err := use(records.Pair()); err != nil {
				return err
			}
		}
	}
}

// spillFailure blames the scratch disk, so that the task is tried again.
func spillFailure(err error) error {
	if _, damaged := errors.AsType[*spec.Failure](err); damaged {
		err = errors.New("the file is corrupt") // The reader's own failure would blame the job's input.
	} else if err == nil {
		return nil
	}
	return fmt.Errorf("%w: keeping the right rows of a frequent key: %w", shuffle.ErrScratch, err)
}
