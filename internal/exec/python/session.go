// Package python runs the functions of a Python job. A worker starts one Python process, keeps it for all its tasks, and sends
// it batches of rows. python/shuffled/_worker.py is the other end. Read session.go first, for the protocol; process.go starts
// and keeps the process, and pickle.go reads the rows that it returns.
//
// A Session belongs to the goroutine of its task. The functions are safe for concurrent use.
package python

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// Kind is the first byte of a frame. Four bytes of length follow, little-endian, and then the payload.
// The two ends take turns: Python reads a frame from descriptor 3, and answers on descriptor 4 until it sends ready.
type Kind byte

// The frames that Python reads.
const (
	start Kind = 'S' // a Task, as JSON
	// Lines holds lines of text, and Rows holds JSON values, with LF between them.
	Lines Kind = 'L'
	Rows  Kind = 'J'
	// Groups holds a JSON array of groups, each an array of rows. In OpenGroups, the last group goes on in the next frame.
	Groups     Kind = 'G'
	OpenGroups Kind = 'H'
	end        Kind = 'E'
)

// The frames that Python writes.
const (
	pickles Kind = 'D' // a pickle for each row; the last may go on in the next frame
	keys    Kind = 'K' // the strings that a task with CountBy has found, each followed by a zero byte
	raised  Kind = 'X' // an Exception, as JSON
	counted Kind = 'C' // the task's counters, as JSON, by group and name
	ready   Kind = 'R'
)

// Task tells Python what to do with the frames that follow.
type Task struct {
	// Functions is the shipped folder that holds the pickled functions, and the modules that they import.
	Functions string `json:"functions"`
	// Keys lead to the columns that the rows of a reducer are grouped by.
	Keys [][]string `json:"keys"`
	// Skips says that a row on which a function fails may be skipped. Python then goes on with the next.
	Skips bool `json:"skips"`
	// CountBy, if CountAs is set, is the only column that is wanted. A row that lacks it is sent without the column CountAs.
	CountBy string `json:"count_by"`
	CountAs string `json:"count_as"`
	Dir     string `json:"dir"`
}

// Exception is one that a job's function has raised.
type Exception struct {
	Message   string `json:"message"`
	Traceback string `json:"traceback"`
	// Row is the position in its frame of the row that is to blame, or -1.
	Row int `json:"row"`
	// Key and Text show the group that is to blame, and the row that was last taken from it.
	Key  string `json:"key"`
	Text string `json:"text"`
}

// Failure returns the exception as the failure of an attempt.
func (e *Exception) Failure() *spec.Failure {
	return &spec.Failure{Cause: spec.CauseTask, Message: e.Message, Log: e.Traceback, Key: Show([]byte(e.Key)), Text: Show([]byte(e.Text))}
}

// Show returns the start of a record, as a failure shows it.
func Show(text []byte) string {
	const most = 300
	return printable.Clip(printable.Line(string(text[:min(len(text), 2*most)])), most)
}

// Session is one task's use of the Python process.
type Session struct {
	// OnException is told of each exception. If it returns nil, the row is skipped.
	OnException func(*Exception) error
	// OnKeys takes the payload of a frame of keys.
	OnKeys func([]byte) error

	c    *task.Context
	p    *process
	emit func(json []byte) error
	// unfinished is the length of the incomplete pickle that was last tried.
	unfinished int
}

// Run starts a task in Python, calls feed to send its rows, and ends the task. emit gets each row that the functions
// return, as typed JSON that is valid during the call.
func Run(c *task.Context, interpreter Interpreter, t Task, emit func(json []byte) error, feed func(*Session) error) (err error) {
	p, err := takeProcess(c, interpreter)
	if err != nil {
		return err
	}
	stillRuns := context.AfterFunc(c, p.kill)
	defer func() {
		if stillRuns() && err == nil {
			p.keep(c)
		} else {
			p.stop()
		}
	}()
	s := &Session{c: c, p: p, emit: emit, OnException: func(e *Exception) error { return e.Failure() }}
	t.Dir = c.Dir
	description, err := json.Marshal(t)
	if err == nil {
		err = s.Send(start, description)
	}
	if err == nil {
		err = feed(s)
	}
	if err == nil {
		err = s.Send(end, nil)
	}
	return err
}

// Send gives Python a frame, and takes its answers until it is ready for the next.
func (s *Session) Send(kind Kind, payload []byte) (err error) {
	header := binary.LittleEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload)))
	// If Python has ended, the read below fails too, after any last words.
	_, _ = s.p.to.Write(header)
	_, _ = s.p.to.Write(payload)
	for p := s.p; err == nil; {
		if _, err = io.ReadFull(p.replies, header); err == nil {
			size := int(binary.LittleEndian.Uint32(header[1:]))
			if size > maxPickle {
				return errTooLong
			}
			p.payload = slices.Grow(p.payload[:0], size)[:size]
			_, err = io.ReadFull(p.replies, p.payload)
		}
		if err != nil {
			return s.ended()
		}
		switch s.c.ReportProgress(); Kind(header[0]) {
		case ready:
			return s.takePickles(nil, true)
		case pickles:
			err = s.takePickles(p.payload, false)
		case keys:
			err = s.OnKeys(p.payload)
		case raised:
			var e Exception
			if err = json.Unmarshal(p.payload, &e); err == nil {
				err = s.OnException(&e)
			}
		case counted:
			err = s.count(p.payload)
		default:
			err = errors.New("the job's code wrote to descriptor 4, which belongs to the worker")
		}
	}
	return err
}

// ErrEnded marks the end of the Python process in the middle of a task.
var ErrEnded = errors.New("the Python process ended in the middle of its task")

func (s *Session) ended() error {
	if s.p.stop(); s.c.Err() != nil {
		return context.Cause(s.c)
	}
	return fmt.Errorf("%w (%v)", ErrEnded, s.p.cmd.ProcessState)
}

// maxPickle bounds what is held of one row. A pickle takes up to 9 bytes for a number that JSON spells in 4.
const maxPickle = 3 * spec.MaxRecordBytes

var errTooLong = spec.Failf(spec.CauseData, "a function returned a row that is longer than the limit of %s", spec.Size(spec.MaxRecordBytes))

func (s *Session) takePickles(more []byte, isLast bool) error {
	p := s.p
	if p.pickles = append(p.pickles, more...); len(p.pickles) > maxPickle {
		return errTooLong
	} else if !isLast && len(p.pickles) < 2*s.unfinished { // Waiting for twice as much bounds how often a long row is read in vain.
		return nil
	}
	for rest := p.pickles; ; {
		row, after, err := p.unpickler.next(rest)
		switch rest = after; {
		case errors.Is(err, errShort):
			p.pickles, s.unfinished = append(p.pickles[:0], rest...), len(rest)
			return nil
		case err != nil:
			return err
		case len(row) > spec.MaxRecordBytes:
			return errTooLong
		}
		if err := s.emit(row); err != nil {
			return err
		}
	}
}

func (s *Session) count(payload []byte) error {
	var counters spec.UserCounters
	if err := json.Unmarshal(payload, &counters); err != nil {
		return spec.Failf(spec.CauseData, "a counter takes whole numbers of up to 64 bits: %v", err)
	}
	for group, counts := range counters {
		for name, n := range counts {
			s.c.Counter(group, name).Add(n)
		}
	}
	return nil
}
