package history

import (
	"fmt"
	"io"
	"os"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
)

// A log is limited in size, and keeps its beginning and its end. The first headBytes go straight to the log's file. The rest
// goes to a temporary file that is used as a ring buffer, and whose content Close appends to the log.
const (
	headBytes = spec.MaxLogBytes / 2
	tailBytes = spec.MaxLogBytes/2 - 1<<10 // less room for the line between them
)

// Log is an attempt's log while it is written. It belongs to one goroutine at a time.
type Log struct {
	history   History
	job, name string
	file      *os.File
	ring      *os.File
	written   int64
}

// Log starts an attempt's log. No file is made until the first write.
func (h History) Log(job string, attempt spec.AttemptID) *Log {
	return &Log{history: h, job: job, name: attempt.String() + ".log"}
}

// Write never fails. It drops the data if the file cannot be written, or if the disk is so full that the Raft log needs the
// rest.
func (l *Log) Write(p []byte) (int, error) {
	if l.file == nil {
		l.file, _ = l.history.append(l.job, l.name)
	}
	if l.file == nil || disk.Measure(l.history.Root).Low() {
		return len(p), nil
	}
	head := p[:max(0, min(int64(len(p)), headBytes-l.written))]
	_, _ = l.file.Write(head)
	l.written += int64(len(head))
	l.writeTail(p[len(head):])
	return len(p), nil
}

func (l *Log) writeTail(p []byte) {
	if len(p) > 0 && l.ring == nil {
		var err error
		if l.ring, err = disk.Spool(l.history.Root); err != nil {
			return
		}
	}
	for len(p) > 0 {
		at := (l.written - headBytes) % tailBytes
		n := min(int64(len(p)), tailBytes-at)
		_, _ = l.ring.WriteAt(p[:n], at)
		l.written, p = l.written+n, p[n:]
	}
}

// Close adds the tail.
func (l *Log) Close() {
	if l.file == nil {
		return
	}
	defer l.file.Close()
	if l.ring == nil {
		return
	}
	defer l.ring.Close()
	beyond := l.written - headBytes
	oldest := beyond % tailBytes
	if beyond > tailBytes {
		_, _ = fmt.Fprintf(l.file, "\n[%d bytes are left out here: the limit is %s of log for an attempt]\n", beyond-tailBytes, spec.Size(spec.MaxLogBytes))
	}
	_, _ = io.Copy(l.file, io.MultiReader(io.NewSectionReader(l.ring, oldest, tailBytes), io.NewSectionReader(l.ring, 0, oldest)))
}
