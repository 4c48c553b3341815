package table

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/shuffle"
)

// The last byte of a shuffled key says which side the row is from, so a key's right rows come before its left rows:
//
//	key | rightRecord  →  length of the tail (uvarint) | tail | the blank left row, if the join keeps right rows
//	key | leftRecord   →  the left row
//
// Rows with a null key match nothing. Their key ends in a checksum of the row, which spreads them over the reducers,
// and then in the side again, which keeps the two sides apart.
const rightRecord, leftRecord = 0, 1

// shuffleStep is the join in which both inputs are shuffled by their keys.
func (w *joining) shuffleStep() *task.Step {
	return &task.Step{
		Map:     w.mapSide,
		Reduce:  w.reduce,
		Group:   func(sided []byte) []byte { return sided[:len(sided)-1] },
		ShowKey: showKey(w.Left.Keys),
	}
}

func (w *joining) mapSide(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	side, mark := &w.Left, byte(leftRecord)
	if in.Input == With {
		side, mark = &w.Right, rightRecord
	}
	encoder, blank := side.Encoding.start(), w.Blank.start()
	var sided, record []byte
	return side.Scan.run(c, in, func(r *rows) (err error) {
		var null bool
		if sided, null, err = side.appendKey(sided[:0], r.values); err != nil {
			return err
		}
		if null {
			sided = append(binary.BigEndian.AppendUint32(sided, crc32.ChecksumIEEE(r.bytes)), mark)
		}
		var value []byte
		if mark == leftRecord {
			value, err = encoder.encode(r)
		} else {
			record, err = w.appendRight(record[:0], r, encoder, blank)
			value = record
		}
		if sided = append(sided, mark); err != nil {
			return err
		}
		return out.Collect(sided, value)
	})
}

func (w *joining) appendRight(dst []byte, r *rows, encoder, blank *encoder) ([]byte, error) {
	tail, err := w.tailOf(encoder, r)
	if dst = append(binary.AppendUvarint(dst, uint64(len(tail))), tail...); err != nil || !w.keepsRight() {
		return dst, err
	}
	blankRow, err := blank.encode(r)
	if err == nil && w.Blank.To.isJSON() {
		return appendAtPaths(dst, blank.record, w.BlankPaths), nil
	}
	return append(dst, blankRow...), err
}

func cutRight(record []byte) (tail, blankRow []byte) {
	size, n := binary.Uvarint(record)
	return record[n : n+int(size)], record[n+int(size):]
}

func (w *joining) reduce(c *task.Context, in *shuffle.Stream, out *task.Output) error {
	j, err := w.start(out)
	if err != nil {
		return err
	}
	defer j.report(c)
	rights := &rightRows{dir: c.Dir}
	defer rights.close()
	for in.NextGroup() {
		rights.reset()
		matched := false
		for in.NextValue() {
			if sided := in.Key(); sided[len(sided)-1] == leftRecord {
				matched, err = true, j.match(in.Value(), rights.count > 0, rights.eachTail)
			} else {
				err = rights.add(in.Value())
			}
			if err != nil {
				return err
			}
		}
		if matched {
			continue
		}
		if j.rightAlone += rights.count; w.keepsRight() {
			if err := rights.each(j.pairBlank); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *joiner) pairBlank(record []byte) error {
	tail, blankRow := cutRight(record)
	return j.pair(blankRow, tail)
}

// rightRowsMemory is how much of one key's right rows is held in memory. What comes before that is spilled to a file.
const rightRowsMemory = 1 << 20

// rightRows holds the right rows of one key, each after its length (uvarint), to be read once for each left row.
type rightRows struct {
	dir   string
	count int64
	// held has the latest rows. The earlier ones are in file, and take spilled bytes there.
	held    []byte
	spilled int64
	file    *os.File
}

func (r *rightRows) reset() { r.count, r.held, r.spilled = 0, r.held[:0], 0 }

func (r *rightRows) add(record []byte) (err error) {
	r.count++
	if r.held = append(binary.AppendUvarint(r.held, uint64(len(record))), record...); len(r.held) < rightRowsMemory {
		return nil
	}
	if r.file == nil {
		if r.file, err = os.CreateTemp(r.dir, ".join-"); err != nil {
			return spillFailure(err)
		}
	}
	_, err = r.file.WriteAt(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(len(r.held))), crc32.ChecksumIEEE(r.held)), r.spilled)
	if err == nil {
		_, err = r.file.WriteAt(r.held, r.spilled+spillHead)
	}
	r.spilled, r.held = r.spilled+spillHead+int64(len(r.held)), r.held[:0]
	return spillFailure(err)
}

// spillHead is the size of what stands before each block in the file: its length (4) and its checksum (4).
const spillHead = 8

func (r *rightRows) each(use func(record []byte) error) error {
	var block []byte
	for at := int64(0); at < r.spilled; at += spillHead + int64(len(block)) {
		var head [spillHead]byte
		_, err := r.file.ReadAt(head[:], at)
		if size := int(binary.LittleEndian.Uint32(head[:])); err == nil && int64(size) <= r.spilled-at {
			block = slices.Grow(block[:0], size)[:size]
			_, err = r.file.ReadAt(block, at+spillHead)
		}
		if err == nil && (len(block) == 0 || crc32.ChecksumIEEE(block) != binary.LittleEndian.Uint32(head[4:])) {
			err = fmt.Errorf("%s is corrupt at byte %d", r.file.Name(), at)
		}
		if err != nil {
			return spillFailure(err)
		}
		if err := eachRecord(block, use); err != nil {
			return err
		}
	}
	return eachRecord(r.held, use)
}

func eachRecord(block []byte, use func(record []byte) error) (err error) {
	for len(block) > 0 && err == nil {
		size, n := binary.Uvarint(block)
		err, block = use(block[n:n+int(size)]), block[n+int(size):]
	}
	return err
}

func (r *rightRows) eachTail(use func(tail []byte) error) error {
	return r.each(func(record []byte) error {
		tail, _ := cutRight(record)
		return use(tail)
	})
}

// close does not remove the file, which is deleted with the attempt's folder.
func (r *rightRows) close() {
	if r.file != nil {
		r.file.Close()
	}
}

func spillFailure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: keeping the right rows of a frequent key: %w", shuffle.ErrScratch, err)
}
