package shuffle

import (
	"bytes"
	"sync/atomic"

	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// A Stream is merged records. Read it by Next alone, or by groups:
//
//	for s.NextGroup() {
//		for s.NextValue() { … }
//	}
//
// and then check Err. A group's values are streamed, so it may be larger than memory.
type Stream struct {
	merge      *run.Merge
	onProgress func() error
	err        error

	records, groups int64
	reported        atomic.Int64 // the value of records at the last report, for other goroutines to read

	group    func(key []byte) []byte
	groupKey []byte
	groupBy  []byte // the part of groupKey that its group shares
	at       position

	// For a stream combiner: stopsAtLong ends the stream before a long record, and atLong says that the merge is on that record.
	// Started says that the merge is on the first record already.
	stopsAtLong, atLong, started bool
}

// position is a stream's state while it is read by groups.
type position byte

const (
	beforeAll   position = iota
	beforeValue          // on the group's first record, which NextValue has not yet given
	onValue              // on a record that NextValue gave
	pastGroup            // on the next group's first record
	pastAll
)

// progressInterval is the number of records after which a stream reports progress and checks for cancellation, even if it
// has read no block from disk.
const progressInterval = 1024

// Next moves to the next record.
func (s *Stream) Next() bool {
	if s.records%progressInterval == 0 {
		s.reported.Store(s.records)
		if s.err == nil {
			s.err = s.onProgress()
		}
		if s.err != nil {
			return false
		}
	}
	if s.stopsAtLong {
		return s.nextShort()
	}
	if !s.merge.Next() {
		s.reported.Store(s.records)
		s.err = s.merge.Err()
		return false
	}
	s.records++
	return true
}

func (s *Stream) nextShort() bool {
	if s.atLong || !s.started && !s.merge.Next() {
		s.err = s.merge.Err()
		return false
	}
	if s.started, s.atLong = false, isLong(s.merge); !s.atLong {
		s.records++
	}
	return !s.atLong
}

func isLong(merge *run.Merge) bool { return len(merge.Key())+len(merge.Value()) > pair.Long }

// NextGroup moves to the first record of the next group, skipping what is left of this one.
func (s *Stream) NextGroup() bool {
	for s.NextValue() {
	}
	if s.at == pastAll || s.at == beforeAll && !s.Next() {
		s.at = pastAll
		return false
	}
	if key := s.Key(); len(key) > pair.Long {
		s.groupKey, s.groupBy = s.groupKey[:0], nil
		pair.Grow(&s.groupKey, len(key))
	}
	s.groupKey = append(s.groupKey[:0], s.Key()...)
	if s.group != nil {
		s.groupBy = s.group(s.groupKey)
	}
	s.groups++
	s.at = beforeValue
	return true
}

// NextValue moves to the group's next record; its first call in a group stays on the first.
func (s *Stream) NextValue() bool {
	switch {
	case s.at == beforeValue:
		s.at = onValue
	case s.at != onValue:
	case !s.Next():
		s.at = pastAll
	case !s.inGroup(s.Key()):
		s.at = pastGroup
	}
	return s.at == onValue
}

func (s *Stream) inGroup(key []byte) bool {
	if s.group != nil {
		return bytes.Equal(s.group(key), s.groupBy)
	}
	return bytes.Equal(key, s.groupKey)
}

// GroupKey is the key of the group's first record, valid until the next NextGroup.
func (s *Stream) GroupKey() []byte { return s.groupKey }

// Key is the record's key, valid until the stream moves. It must not be changed.
func (s *Stream) Key() []byte { return s.merge.Key() }

// Value is the record's value, valid until the stream moves.
func (s *Stream) Value() []byte { return s.merge.Value() }

// Err returns the error that ended the stream early, or nil.
func (s *Stream) Err() error { return s.err }
