// Package cache stores the entries of a --cache folder, in any store. It knows nothing of what an entry's name stands for: package
// reuse decides that. Read entry.go first, which has the format; prune.go lists and removes entries.
//
// There are no locks. An entry appears whole or not at all, every byte is checked when it is read, and any entry may vanish at any
// time. A Folder is safe for concurrent use; a Writer is not.
package cache

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/shuffle/crc32c"
)

// An entry's name is KIND/HEX, where the kind is one of these sub-folders.
const (
	Maps     = "maps"     // a map's output
	Reducers = "reducers" // a reducer's parts
	Steps    = "steps"    // the list of a finished step's entries in Reducers
	Plans    = "plans"    // how a step was last planned
)

// An entry is a list of frames. The first holds a Label, and the last has the tag endTag.
//
//	frame   tag (1) | stream (4) | length (4) | payload | CRC-32C (4)
//
// Each checksum covers the entry's name and all frames so far, so an entry that is cut off, reordered or renamed fails too.
const (
	labelTag, endTag  = 'L', 'E'
	headSize, sumSize = 9, 4
	maxPayload        = 1 << 20
)

// ErrDamaged is the error for an entry whose bytes are not those that were written.
var ErrDamaged = errors.New("the entry is damaged")

// Label says which job wrote an entry.
type Label struct {
	Job  string `json:"job"`
	Step string `json:"step"`
}

// Frame is a piece of an entry. Its tag and stream mean something only to the caller, who must not use the tags L and E.
type Frame struct {
	Tag     byte
	Stream  uint32
	Payload []byte
}

// Folder is a cache. Label and Allowed, which limits permissions, apply to the entries that are written through it.
type Folder struct {
	Stores  *store.Client
	Dir     string
	Label   Label
	Allowed fs.FileMode
}

// Writer fills an entry. Its first error ends all writing, and Close returns it.
type Writer struct {
	file   *store.Writer
	buffer *bufio.Writer
	sum    uint32
	err    error
}

// Create starts an entry, which replaces any other of that name when it is closed. It is not synced to disk: after a power cut it
// may be damaged, and is then made again.
func (f *Folder) Create(ctx context.Context, name string) *Writer {
	w := &Writer{sum: crc32c.Update(0, []byte(name))}
	if w.file, w.err = f.Stores.Create(ctx, store.Join(f.Dir, name)); w.err == nil {
		w.file.SkipSync()
		w.buffer, w.err = bufio.NewWriter(w.file), w.file.Restrict(f.Allowed)
	}
	WriteJSON(w, labelTag, 0, f.Label)
	return w
}

// Write adds a frame.
func (w *Writer) Write(frame Frame) {
	if w.err != nil {
		return
	}
	head := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{frame.Tag}, frame.Stream), uint32(len(frame.Payload)))
	w.sum = crc32c.Update(crc32c.Update(w.sum, head), frame.Payload)
	_, _ = w.buffer.Write(head) // The buffer remembers an error.
	_, _ = w.buffer.Write(frame.Payload)
	_, w.err = w.buffer.Write(binary.BigEndian.AppendUint32(head[:0], w.sum))
}

// WriteBytes adds data in frames of a bounded size.
func (w *Writer) WriteBytes(tag byte, stream uint32, data []byte) {
	for chunk := range slices.Chunk(data, maxPayload) {
		w.Write(Frame{tag, stream, chunk})
	}
}

// WriteJSON adds a frame that holds a value.
func WriteJSON[T any](w *Writer, tag byte, stream uint32, value T) {
	payload, err := json.Marshal(value)
	if w.err == nil {
		w.err = err
	}
	w.Write(Frame{tag, stream, payload})
}

// Close makes the entry visible, unless there has been an error.
func (w *Writer) Close() error {
	defer w.Discard()
	if w.Write(Frame{Tag: endTag}); w.err != nil {
		return w.err
	}
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	return w.file.Close()
}

// Discard drops an entry that has not been closed.
func (w *Writer) Discard() {
	if w.file != nil {
		w.file.Discard()
	}
}

// Has reports whether there is an entry of that name. It does not check the entry.
func (f *Folder) Has(ctx context.Context, name string) bool {
	_, err := f.Stores.Stat(ctx, store.Join(f.Dir, name))
	return err == nil
}

// touchAfter is how old an entry's time must be for a use to renew it. Renewing it makes other jobs' reads of the entry fail, so it is
// not done at every use.
const touchAfter = time.Minute

// Read calls use with each of the caller's frames, once that frame has been checked. The payload is valid only during the call. The
// entry is whole only if Read returns nil. If touch is set, that counts as a use of the entry, which keeps it from being pruned.
func (f *Folder) Read(ctx context.Context, name string, touch bool, use func(Frame) error) error {
	file, err := f.Stores.Stat(ctx, store.Join(f.Dir, name))
	if err != nil {
		return err
	}
	err = f.readFrames(ctx, name, file, 0, func(frame Frame) error {
		if frame.Tag == labelTag {
			return nil
		}
		return use(frame)
	})
	if err == nil && touch {
		f.touch(ctx, file)
	}
	return err
}

// Touch counts as a use of an entry, if there is one.
func (f *Folder) Touch(ctx context.Context, name string) {
	if file, err := f.Stores.Stat(ctx, store.Join(f.Dir, name)); err == nil {
		f.touch(ctx, file)
	}
}

// touch fails in S3, and for another user's entry. Their age is then counted from when they were written.
func (f *Folder) touch(ctx context.Context, file store.File) {
	if time.Since(file.Modified) > touchAfter {
		_ = f.Stores.SetAttributes(ctx, file.Path, store.Attributes{Perm: file.Perm, Modified: time.Now()})
	}
}

// readFrames reads an entry up to its last frame. For expect, see store.Client.Open.
func (f *Folder) readFrames(ctx context.Context, name string, file store.File, expect int64, use func(Frame) error) error {
	stored, err := f.Stores.Open(ctx, file, 0, expect)
	if err != nil {
		return err
	}
	defer stored.Close()
	in, sum := bufio.NewReader(stored), crc32c.Update(0, []byte(name))
	var head [headSize]byte
	var body []byte
	for left := file.Size; left >= headSize; {
		if _, err := io.ReadFull(in, head[:]); err != nil {
			return err
		}
		length := int64(binary.BigEndian.Uint32(head[5:]))
		if left -= headSize + length + sumSize; left < 0 {
			break
		}
		body = slices.Grow(body[:0], int(length)+sumSize)[:length+sumSize]
		if _, err := io.ReadFull(in, body); err != nil {
			return err
		}
		frame := Frame{head[0], binary.BigEndian.Uint32(head[1:]), body[:length]}
		if sum = crc32c.Update(crc32c.Update(sum, head[:]), frame.Payload); sum != binary.BigEndian.Uint32(body[length:]) {
			break
		}
		if frame.Tag == endTag {
			return nil
		}
		if err := use(frame); err != nil {
			return err
		}
	}
	return ErrDamaged
}

const valueTag = 'V'

// Put writes an entry that holds one value.
func Put[T any](ctx context.Context, f *Folder, name string, value T) error {
	w := f.Create(ctx, name)
	WriteJSON(w, valueTag, 0, value)
	return w.Close()
}

// Get reads an entry that Put wrote. For touch, see Folder.Read.
func Get[T any](ctx context.Context, f *Folder, name string, touch bool) (value T, err error) {
	err = f.Read(ctx, name, touch, func(frame Frame) error { return json.Unmarshal(frame.Payload, &value) })
	return value, err
}
