package jobs

import (
	"cmp"
	"io"
	"iter"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
)

// Read reads a format of the job's own. It calls read with each file that is not empty, whole and decompressed. The function
// should yield the file's records until yield returns false. [Task.Offset] is the number of bytes read so far.
func Read[T any](read func(file io.Reader, yield func(T) bool) error) Files[T] {
	return files(spec.InputFormat{Kind: spec.Raw}, func(a *attempt, yield func(T) bool) {
		a.requireKind(spec.Raw)
		for piece, blocks := range a.input.Files {
			if !readFile(a, piece, blocks, read, yield) {
				return
			}
		}
		a.must(a.input.Err())
	})
}

func readFile[T any](a *attempt, piece format.Piece, blocks iter.Seq[*format.Block], read func(io.Reader, func(T) bool) error, yield func(T) bool) bool {
	next, stop := iter.Pull(blocks)
	defer stop()
	file, more := &rawFile{attempt: a, next: next}, true
	a.file = piece.Path
	a.at(0)
	err := read(file, func(record T) bool {
		a.must(a.input.Err()) // the job's reader may have mistaken a read error for the file's end
		if more {
			a.input.Count(1)
			more = yield(record)
		}
		return more
	})
	if err == nil && more {
		_, err = io.Copy(io.Discard, file) // read to the end, so that the file's checksum is verified
	}
	a.must(cmp.Or(a.input.Err(), err))
	return more
}

// rawFile presents a file's blocks as an io.Reader.
type rawFile struct {
	*attempt
	next   func() (*format.Block, bool)
	unread []byte
}

func (f *rawFile) Read(into []byte) (int, error) {
	for len(f.unread) == 0 {
		block, ok := f.next()
		if !ok {
			f.at(f.offset) // the job may still fail on what it has read
			return 0, cmp.Or(f.input.Err(), io.EOF)
		}
		if block.Next() {
			f.unread = block.Bytes()
		}
	}
	n := copy(into, f.unread)
	f.unread = f.unread[n:]
	f.at(f.offset + int64(n))
	return n, nil
}
