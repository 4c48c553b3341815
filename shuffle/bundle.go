package shuffle

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/shuffled/shuffled/shuffle/crc32c"
	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A bundle holds copies of the small segments of many map outputs, ordered by partition, so that a reducer gets them in a few reads:
//
//	copy    [CRC-32C of the rest: 4] [the segment's index entry] [its stored bytes]
//	bundle  [the offset of each copy, and of the file's end: 8 each] [the copies of partition 0, one per output] [those of partition 1] …
//
// A copy's checksum starts from its partition and its output's IndexSum, so a copy that is read from the wrong place fails it. A segment that is large, or that
// could not be read, has a copy of no bytes. Whenever a copy is missing or fails its checksum, the map's own file is read instead.
const (
	// MaxBundled is the most outputs in one bundle. Writing it then takes 17 MiB of memory.
	MaxBundled = 512
	// SmallSegment is the mean size of segments up to which they are worth bundling.
	SmallSegment = maxCopy / 2

	copyHeader = 4 + run.EntrySize
	maxCopy    = smallBufferSize
	// bundleWindows is the memory that the windows on all outputs of a bundle share.
	bundleWindows = MaxBundled * (24 << 10)
)

// Bundled says which bundle has a copy of a map's output. The zero value says that none has.
type Bundled struct {
	Path string
	// Outputs is the number of outputs in the bundle, and Position that of this one among them.
	Outputs, Position int
}

func copySum(indexSum uint32, partition int, rest []byte) uint32 {
	return crc32c.Update(indexSum+uint32(partition), rest)
}

// WriteBundle writes a bundle of the map outputs in dirs, of which there are up to MaxBundled. Reducers read it fastest if those are in the
// order of their maps. It has two files open at most. On an error, it leaves no file.
func WriteBundle(ctx context.Context, path string, dirs []string, partitions int) error {
	if err := writeBundle(ctx, osFS{}, path, dirs, partitions); err != nil {
		_ = os.Remove(path) // what stays of it does no harm
		return fmt.Errorf("bundling map output: %w", err)
	}
	return nil
}

func writeBundle(ctx context.Context, fs FS, path string, dirs []string, partitions int) (err error) {
	if len(dirs) > MaxBundled {
		return fmt.Errorf("%d outputs are over the limit of %d", len(dirs), MaxBundled)
	}
	memory, err := offheap.Map(bundleWindows)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, offheap.Unmap(memory)) }()
	inputs := make([]bundleInput, len(dirs))
	for i, dir := range dirs {
		size := bundleWindows / len(dirs)
		inputs[i].open(fs, outputPath(dir), memory[i*size:][:0:size])
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(writeCopies(ctx, file, inputs, partitions), file.Close())
}

func writeCopies(ctx context.Context, file io.WriterAt, inputs []bundleInput, partitions int) error {
	offset := 8 * (int64(partitions)*int64(len(inputs)) + 1)
	offsets := bufio.NewWriterSize(io.NewOffsetWriter(file, 0), run.BlockSize)
	copies := bufio.NewWriterSize(io.NewOffsetWriter(file, offset), largeBufferSize)
	writeOffset := func() { // Flush reports any error.
		_, _ = offsets.Write(binary.LittleEndian.AppendUint64(offsets.AvailableBuffer(), uint64(offset)))
	}
	for partition := range partitions {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for i := range inputs {
			writeOffset()
			n, err := copies.Write(inputs[i].appendCopy(copies.AvailableBuffer(), partition))
			if offset += int64(n); err != nil {
				return err
			}
		}
	}
	writeOffset()
	return errors.Join(copies.Flush(), offsets.Flush())
}

// A bundleInput is a map's output while it is being copied. If it cannot be opened, its index has no partitions.
type bundleInput struct {
	index  run.Index
	window window
}

func (in *bundleInput) open(fs FS, path string, buffer []byte) {
	if info, err := os.Stat(path); err == nil {
		in.window = window{file: closedFile{fs, path}, end: info.Size(), data: buffer}
		_ = in.index.Load(in.window.file, info.Size()) // reducers find the same damage, and report it
	}
}

func (in *bundleInput) appendCopy(dst []byte, partition int) []byte {
	segment, err := in.index.Segment(partition)
	if err != nil || copyHeader+segment.Length > maxCopy {
		return dst
	}
	stored, ok := in.window.read(segment.Offset, segment.Offset+segment.Length)
	if !ok {
		return dst
	}
	start := len(dst)
	dst = append(segment.Append(append(dst, 0, 0, 0, 0)), stored...)
	binary.LittleEndian.PutUint32(dst[start:], copySum(in.index.Sum, partition, dst[start+4:]))
	return dst
}

// A bundleReader reads one partition's copies from bundles.
type bundleReader struct {
	fs        FS
	partition int
	window    window // whose file is the current bundle; its capacity is at least maxCopy
	offsets   []byte // of the partition's copies in that bundle; empty if they could not be read
}

// segment returns an output's segment with its stored bytes, which are valid until the next call. It reports whether an intact copy exists.
func (r *bundleReader) segment(at Bundled, indexSum uint32) (segment run.Segment, stored []byte, ok bool) {
	if at.Path != r.window.file.path && at.Path != "" {
		r.open(at)
	}
	if at.Path == "" || len(r.offsets) == 0 {
		return segment, nil, false
	}
	copied, ok := r.window.read(r.offset(at.Position), r.offset(at.Position+1))
	if !ok || len(copied) < copyHeader || binary.LittleEndian.Uint32(copied) != copySum(indexSum, r.partition, copied[4:]) {
		return segment, nil, false
	}
	segment, err := run.ParseSegment(copied[4:])
	return segment, copied[copyHeader:], err == nil
}

func (r *bundleReader) open(at Bundled) {
	r.window = window{file: closedFile{r.fs, at.Path}, data: r.window.data[:0]}
	r.offsets = append(r.offsets[:0], make([]byte, 8*(at.Outputs+1))...)
	if run.ReadAt(r.window.file, r.offsets, 8*int64(r.partition)*int64(at.Outputs)) != nil {
		r.offsets = r.offsets[:0]
		return
	}
	r.window.end = r.offset(at.Outputs)
}

func (r *bundleReader) offset(position int) int64 {
	return int64(binary.LittleEndian.Uint64(r.offsets[8*position:]))
}

// A window turns small reads at rising offsets into large ones.
type window struct {
	file  closedFile
	end   int64 // nothing beyond it is read
	start int64 // the offset of data
	data  []byte
}

// read returns a range of the file, which is valid until the next call. It fails if the range is longer than the window's capacity.
func (w *window) read(from, to int64) (_ []byte, ok bool) {
	if from < 0 || to < from || to > w.end || to-from > int64(cap(w.data)) {
		return nil, false
	}
	if from < w.start || to > w.start+int64(len(w.data)) {
		w.start, w.data = from, w.data[:min(int64(cap(w.data)), w.end-from)]
		if run.ReadAt(w.file, w.data, from) != nil {
			w.data = w.data[:0]
			return nil, false
		}
	}
	return w.data[from-w.start : to-w.start], true
}

// A closedFile is open only during each read, so any number of them fit the limit of open files.
type closedFile struct {
	fs   FS
	path string
}

func (f closedFile) ReadAt(data []byte, offset int64) (int, error) {
	file, err := f.fs.Open(f.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(data, offset)
}
