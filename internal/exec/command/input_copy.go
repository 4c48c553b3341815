package command

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os"

	"github.com/shuffled/shuffled/internal/sys/disk"
)

// maxInputCopy is the most bytes of a command's input that are kept. The copy also stays within a quarter of the free disk.
const maxInputCopy = 4 << 30

// inputCopy keeps what a command was fed, so that a search can feed it again. It never fails the task: if the copy
// cannot be written, or would be too large, it is given up.
type inputCopy struct {
	file       *os.File // nil once the copy has been given up
	size, room int64
	whole      int64 // the offset after the last LF
}

func newInputCopy(dir string) *inputCopy {
	file, _ := disk.Spool(dir) // Without a file, the copy is given up from the start.
	return &inputCopy{file: file, room: min(maxInputCopy, disk.Measure(dir).Free/4)}
}

// tee returns a Feeder that also writes to the copy.
func (c *inputCopy) tee(feed Feeder) Feeder {
	return func(stdin *bufio.Writer) error {
		both := bufio.NewWriterSize(io.MultiWriter(c, stdin), stdin.Size())
		err := feed(both)
		flushed := both.Flush()
		if err != nil && flushed == nil {
			c.close() // The error came from reading the input, not from the command, so there is nothing to search for.
		}
		return cmp.Or(err, flushed)
	}
}

func (c *inputCopy) Write(data []byte) (int, error) {
	if c.file == nil {
		return len(data), nil
	}
	if last := bytes.LastIndexByte(data, '\n'); last >= 0 {
		c.whole = c.size + int64(last) + 1
	}
	if c.size += int64(len(data)); c.size > c.room {
		c.close()
	} else if _, err := c.file.Write(data); err != nil {
		c.close()
	}
	return len(data), nil
}

func (c *inputCopy) usable() bool { return c.file != nil && c.whole > 0 }

func (c *inputCopy) close() {
	if c.file != nil {
		c.file.Close()
		c.file = nil
	}
}
