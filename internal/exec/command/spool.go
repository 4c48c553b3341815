package command

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os"

	"github.com/shuffled/shuffled/internal/sys/disk"
)

// maxSpool bounds the copy of a command's input. So does a quarter of the disk's free space.
const maxSpool = 4 << 30

// spool is a copy of a command's input, in a file without a name. It never fails its task: if the copy cannot be
// made, or would be too large, it is given up.
type spool struct {
	file       *os.File // nil once the copy has been given up
	size, room int64
	whole      int64 // the size of its whole lines
}

func newSpool(dir string) *spool {
	file, err := os.CreateTemp(dir, ".input-")
	if err != nil {
		return &spool{}
	}
	_ = os.Remove(file.Name()) // at worst it goes with the folder
	return &spool{file: file, room: min(maxSpool, disk.Measure(dir).Free/4)}
}

// tee returns a Feeder that also writes to the spool.
func (s *spool) tee(feed Feeder) Feeder {
	return func(stdin *bufio.Writer) error {
		both := bufio.NewWriterSize(io.MultiWriter(s, stdin), stdin.Size())
		err := feed(both)
		flushed := both.Flush()
		if err != nil && flushed == nil {
			s.close() // The command's pipe took everything, so the error came from reading, and is no fault of the command.
		}
		return cmp.Or(err, flushed)
	}
}

func (s *spool) Write(data []byte) (int, error) {
	if s.file == nil {
		return len(data), nil
	}
	if last := bytes.LastIndexByte(data, '\n'); last >= 0 {
		s.whole = s.size + int64(last) + 1
	}
	if s.size += int64(len(data)); s.size > s.room {
		s.close()
	} else if _, err := s.file.Write(data); err != nil {
		s.close()
	}
	return len(data), nil
}

func (s *spool) usable() bool { return s.file != nil && s.whole > 0 }

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}
