package command

import (
	"bufio"
	"bytes"
	"io"
	"iter"

	"github.com/shuffled/shuffled/internal/spec"
)

// search finds, by bisection, the unit of a command's input that makes it fail. A mapper's unit is a line, and a reducer's
// is all the lines of one key. A unit is reported as the cause only if the command succeeds on all that comes before it,
// fails once it is added, and fails on it alone (or after a header line). Each of those failures must have the same
// symptom as the failure on the whole input. Otherwise the search returns a range of units on which the command failed.
type search struct {
	input *io.SectionReader // whole lines
	// keyOf gives a line's key. If it is nil, each line is a unit.
	keyOf func(line []byte) []byte
	// run returns the symptom of the command's failure on a part of the input, or "". An error ends the search.
	run func(part io.Reader) (symptom string, err error)

	symptom string
	err     error
	// smallest is the shortest range on which the command has failed with the symptom. It is the result if time runs out.
	smallest finding
}

// finding is the result of a search: a range of bytes of the input. If exact is set, the range is the one unit at fault.
type finding struct {
	from, to           int64
	exact              bool
	linesBefore, lines int64  // in a search for a line
	firstKey, lastKey  []byte // in a search for a key
	note               string
}

func (s *search) find() *finding {
	found := s.narrow()
	if s.keyOf == nil {
		for start := range s.units(0, found.to) {
			if start < found.from {
				found.linesBefore++
			} else {
				found.lines++
			}
		}
		return &found
	}
	for _, key := range s.units(found.from, found.to) {
		if found.lastKey = append([]byte{}, key...); found.firstKey == nil {
			found.firstKey = found.lastKey
		}
	}
	return &found
}

func (s *search) narrow() finding {
	size, unit := s.input.Size(), "line"
	if s.keyOf != nil {
		unit = "key"
	}
	s.smallest = finding{to: size}
	switch s.symptom, s.err = s.run(io.NewSectionReader(s.input, 0, size)); {
	case s.err != nil:
		return s.unfinished()
	case s.symptom == "":
		return finding{to: size, note: "the command did not fail when it was given the same input again"}
	case s.fails(0, 0):
		return finding{to: size, note: "the command fails in the same way on no input at all, so no " + unit + " may be to blame"}
	}

	// First run each half by itself, which in all costs as much as one run of the whole input. If the command keeps state,
	// this may find the wrong unit, and the slower bisection of prefixes takes over.
	from, to := s.bisect(0, size, s.fails)
	if from > 0 && s.fails(0, from) {
		from, to = s.bisectPrefix(0, from)
	} else if !s.fails(0, to) && s.err == nil {
		from, to = s.bisectPrefix(to, size)
	}
	// Try the unit with its successor too. A bad unit still fails then, unlike a check that the command makes at the end of its input.
	alone := s.fails(from, to) && s.fails(from, s.next(to))
	if !alone && from > 0 && s.keyOf == nil { // The command may take its first line for a header.
		alone = s.failsAfterHeader(from, to) && s.failsAfterHeader(from, s.next(to)) && (to == size || !s.failsAfterHeader(s.lastUnit(), size))
	}
	switch {
	case s.err != nil:
		return s.unfinished()
	case !alone:
		return finding{to: to, note: "the command fails once it has been given the last " + unit + " of this range, but not on that " +
			unit + " alone: it depends on what came before, or on where the input ends"}
	case from == 0 && to < size && s.fails(s.lastUnit(), size):
		return finding{to: to, exact: true, note: "the command fails on a later " + unit + " alone too, so the fault may be in the command itself"}
	}
	return finding{from: from, to: to, exact: true}
}

// fails reports whether the command fails on a range of the input as it did on the whole.
func (s *search) fails(from, to int64) bool {
	if !s.failsOn(io.NewSectionReader(s.input, from, to-from)) {
		return false
	}
	if to-from < s.smallest.to-s.smallest.from {
		s.smallest = finding{from: from, to: to}
	}
	return true
}

// failsAfterHeader is like fails, but puts the input's first line before the range.
func (s *search) failsAfterHeader(from, to int64) bool {
	return s.failsOn(io.MultiReader(io.NewSectionReader(s.input, 0, s.next(0)), io.NewSectionReader(s.input, from, to-from)))
}

func (s *search) failsOn(part io.Reader) bool {
	if s.err != nil {
		return false
	}
	var symptom string
	symptom, s.err = s.run(part)
	return s.err == nil && symptom == s.symptom
}

func (s *search) unfinished() finding {
	s.smallest.note = "the command fails on this range by itself; the search within it ran out of time"
	return s.smallest
}

// bisect halves a range down to one unit. It keeps the first half if the command fails on that, and otherwise the second.
func (s *search) bisect(from, to int64, fails func(from, to int64) bool) (int64, int64) {
	for middle := s.middle(from, to); middle > from && s.err == nil; middle = s.middle(from, to) {
		if fails(from, middle) {
			to = middle
		} else {
			from = middle
		}
	}
	return from, to
}

// bisectPrefix finds the unit with which the input starts to fail, given that it passes up to from and fails up to to.
func (s *search) bisectPrefix(from, to int64) (int64, int64) {
	s.smallest = finding{to: to} // Earlier findings do not count: a part may have failed only because it lacked what came before.
	return s.bisect(from, to, func(_, middle int64) bool { return s.fails(0, middle) })
}

// middle returns the start of a unit near the middle of a range. It is from only if the range is one unit.
func (s *search) middle(from, to int64) int64 {
	middle := from
	for middle = range s.units(from, to) {
		if middle > from && middle >= (from+to)/2 {
			break
		}
	}
	return middle
}

// next returns the end of the unit that starts at from, or the input's end.
func (s *search) next(from int64) int64 {
	for start := range s.units(from, s.input.Size()) {
		if start > from {
			return start
		}
	}
	return s.input.Size()
}

func (s *search) lastUnit() (last int64) {
	for start := range s.units(0, s.input.Size()) {
		last = start
	}
	return last
}

// units yields the start of each unit in a range, with its key, valid until the next. A read error ends the search.
func (s *search) units(from, to int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		lines := bufio.NewScanner(io.NewSectionReader(s.input, from, to-from))
		lines.Buffer(make([]byte, 64<<10), 2*spec.MaxRecordBytes)
		lines.Split(wholeLine)
		var key []byte
		for start := from; lines.Scan(); start += int64(len(lines.Bytes())) + 1 {
			if s.keyOf != nil {
				next := s.keyOf(lines.Bytes())
				if start > from && bytes.Equal(next, key) {
					continue
				}
				key = append(key[:0], next...)
			}
			if !yield(start, key) {
				return
			}
		}
		if s.err == nil {
			s.err = lines.Err()
		}
	}
}

// wholeLine is bufio.ScanLines, except that a CR before the LF stays in the line.
func wholeLine(data []byte, _ bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		return 0, nil, nil
	}
	return end + 1, data[:end], nil
}
