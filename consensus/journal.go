package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/shuffled/shuffled/internal/sys/disk"
)

// A journal is an append-only file with a checksum, which detects any loss or change of the appended bytes.
//
//	shuffled log 2 LENGTH SUM\n    the body's length and CRC-32C, in hexadecimal digits
//	body
//	rest                           an append that a crash cut short, which is ignored
//
// An append syncs its bytes, and then rewrites and syncs the header, which fits in one disk sector. So a truncated file can
// be told from a crash during the last append. A journal is not safe for concurrent use.
type journal struct {
	path string
	file *os.File // nil until the first append, and after replace
	header
	// headerInDoubt is set after a failed write of the header: the disk may hold either the old one or the new.
	headerInDoubt bool
	reserved      int64
}

type header struct {
	length int64
	sum    uint32
}

const (
	headerFormat = "shuffled log 2 %016x %08x\n"
	headerSize   = 41
	// headroom is disk space reserved beyond the journal's end, so that appends go on when other files fill the disk.
	headroom = 4 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (h header) extend(body []byte) header {
	return header{h.length + int64(len(body)), crc32.Update(h.sum, castagnoli, body)}
}

func (h header) encode() []byte { return fmt.Appendf(nil, headerFormat, h.length, h.sum) }

func parseHeader(text []byte) (h header, ok bool) {
	text = text[:min(len(text), headerSize)]
	_, err := fmt.Sscanf(string(text), headerFormat, &h.length, &h.sum)
	return h, err == nil && h.length >= 0 && bytes.Equal(text, h.encode())
}

// body checks the whole content of the journal's file, and returns what was appended.
func (j *journal) body(content []byte) ([]byte, error) {
	want, ok := parseHeader(content)
	switch {
	case len(content) == 0:
		return nil, damaged(j.path, "it is empty")
	case !ok:
		return nil, damaged(j.path, "it does not begin as a log does")
	case int64(len(content)-headerSize) < want.length:
		return nil, damaged(j.path, "it has %d of its %d bytes", len(content), headerSize+want.length)
	}
	body := content[headerSize:][:want.length]
	if (header{}).extend(body) != want {
		return nil, damaged(j.path, "its checksum is wrong")
	}
	return body, nil
}

// open opens the file for appends. It syncs the folder too, since the file may have just been renamed into place.
func (j *journal) open() error {
	if j.file != nil {
		return nil
	}
	file, err := os.OpenFile(j.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	text := make([]byte, headerSize)
	_, err = io.ReadFull(file, text)
	found, ok := parseHeader(text)
	if !ok {
		err = errors.Join(damaged(j.path, "it does not begin as a log does"), err)
	} else {
		err = errors.Join(file.Sync(), disk.SyncFolder(filepath.Dir(j.path)))
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	j.file, j.header, j.reserved = file, found, 0
	j.reserve()
	return nil
}

// append returns once the text is synced to disk. If it fails, the next append overwrites what it wrote.
func (j *journal) append(text []byte) error {
	if err := j.open(); err != nil {
		return err
	}
	if j.headerInDoubt {
		if err := j.commit(j.header); err != nil {
			return err
		}
	}
	if err := j.write(text, headerSize+j.length); err != nil {
		return err
	}
	defer j.reserve()
	return j.commit(j.extend(text))
}

func (j *journal) commit(next header) error {
	err := j.write(next.encode(), 0)
	if j.headerInDoubt = err != nil; err == nil {
		j.header = next
	}
	return err
}

func (j *journal) write(text []byte, offset int64) error {
	if _, err := j.file.WriteAt(text, offset); err != nil {
		return err
	}
	return syncData(j.file)
}

// replace gives the journal a new body. After an error or a crash it has either the old one or the new.
func (j *journal) replace(body []byte) error {
	err := disk.Replace(j.path, append(header{}.extend(body).encode(), body...))
	if err != nil {
		os.Remove(j.path + ".tmp")
	}
	return errors.Join(err, j.close(), j.open())
}

// reserve allocates more headroom when less than half is left, if the disk has the space.
func (j *journal) reserve() {
	if size := headerSize + j.length; size+headroom/2 > j.reserved && allocate(j.file, size+headroom) {
		j.reserved = size + headroom
	}
}

func (j *journal) close() error {
	if j.file == nil {
		return nil
	}
	defer func() { j.file = nil }()
	return j.file.Close()
}
