package format

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	maxNotes = 5
	// Finding a line's number means reading its file up to there. Past these offsets, a message gives the offset instead. The
	// limit for notes is lower, since every map may write some, whereas a failure ends the job.
	noteLineLimit    = 64 << 20
	failureLineLimit = 2 << 30
)

// Tolerance is how many bad records and unreadable files a reader skips before it fails.
type Tolerance struct{ Records, Files int }

// Skipped is what a reader has skipped.
type Skipped struct {
	Records, Files int64
	// Notes describe the first few.
	Notes []string
	// Blank counts the rows that hold only separators. Dialect describes the first file whose detected dialect was unusual.
	Blank   int64
	Dialect string
	// Filtered counts the rows in row groups of Parquet that the selection's bounds have ruled out.
	Filtered int64
}

func (r *Reader) Skipped() Skipped { return r.skipped }

// Reject reports the record at an offset of the latest block's file as bad. It returns nil if the record
// is to be skipped, and otherwise a failure that names the file and the line.
func (r *Reader) Reject(offset int64, why error) error { return r.RejectIn(r.current(), offset, why) }

// RejectIn is like Reject, for a record of a piece that the reader may have left.
func (r *Reader) RejectIn(piece Piece, offset int64, why error) error {
	if r.split.Lenient {
		return nil
	}
	tolerated := r.skipped.Records < int64(r.tolerance.Records)
	if tolerated {
		r.skipped.Records++
		if len(r.skipped.Notes) < maxNotes {
			r.note("skipped a bad record: %s: %v", r.place(piece, offset, noteLineLimit), why)
		}
		return nil
	}
	advice := "--skip-bad-records N skips up to N such records"
	if r.tolerance.Records > 0 {
		advice = fmt.Sprintf("that is more than the %d that --skip-bad-records allows", r.tolerance.Records)
	}
	failure := spec.Failf(spec.CauseData, "bad record: %s: %v (%s)", r.place(piece, offset, failureLineLimit), why, advice)
	failure.File, failure.Offset = piece.Path, offset
	return failure
}

func (r *Reader) note(format string, args ...any) {
	r.skipped.Notes = append(r.skipped.Notes, fmt.Sprintf(format, args...))
}

func (r *Reader) place(piece Piece, offset, reach int64) string {
	var line int64
	if offset <= reach && !isBinary(r.split.Format) {
		line = r.lineAt(piece, offset)
	}
	if r.split.Format.Kind == spec.Parquet {
		return fmt.Sprintf("%s, row %d", piece.Path, offset)
	} else if line == 0 {
		return fmt.Sprintf("%s, offset %d", piece.Path, offset)
	}
	return fmt.Sprintf("%s, line %d", piece.Path, line)
}

// LineAt returns the number of the line at an offset of a piece's file, or 0 if it has none or cannot be read.
func (r *Reader) LineAt(piece Piece, offset int64) int64 {
	if isBinary(r.split.Format) {
		return 0
	}
	return r.lineAt(piece, offset)
}

// lineAt returns the number of the line at an offset, or 0 on an error. It reads the file from its top, since lines are
// not counted during normal reading.
func (r *Reader) lineAt(piece Piece, offset int64) int64 {
	format := r.split.Format
	format.SkipLines, format.MaxLineLength = 0, 0
	s := newSource(r.source.ctx, r.source.store, format)
	defer s.Close()
	s.unpacker.Budget = r.source.unpacker.Budget
	if s.openTop(piece, offset+1) != nil {
		return 0
	}
	for line := int64(0); ; {
		b, err := s.Next()
		if errors.Is(err, io.EOF) {
			return line
		}
		if err != nil || s.ctx.Err() != nil {
			return 0
		}
		line += int64(b.Count())
	}
}

// mustVerify reports whether a file must be checked before any of its records is used: --skip-bad-files may skip it, and
// damage in a compressed file can show after records have been returned.
func (r *Reader) mustVerify(piece Piece) bool {
	return r.tolerance.Files > 0 && piece.Head == 0 && codec.Of(piece.Path) != nil
}

// verify decompresses a file to its end and discards the content.
func (r *Reader) verify(piece Piece) error {
	before := r.source.count.Load()
	if err := r.source.openAt(piece, 0); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, r.source.unpacked); err != nil {
		return err
	}
	r.source.count.Store(before)
	return nil
}

// skipFile handles the error from opening a piece. It returns io.EOF if --skip-bad-files lets the reader go on without the
// file. A file that was cut is never skipped, since its other pieces may have been read; nor is an earlier step's data.
func (r *Reader) skipFile(piece Piece, err error) error {
	if !piece.isWhole() || !isUnreadable(err) || r.tolerance.Files == 0 || r.split.Format.Kind == spec.Pairs {
		return err
	}
	if r.skipped.Files >= int64(r.tolerance.Files) {
		return spec.Failf(spec.CauseData, "%v (that is more than the %d that --skip-bad-files allows)", err, r.tolerance.Files)
	}
	r.skipped.Files++
	if len(r.skipped.Notes) < maxNotes {
		r.note("skipped a bad file: %v", err)
	}
	return io.EOF
}

// isUnreadable reports whether an error is the fault of a file, and not of its store or of this node.
func isUnreadable(err error) bool {
	var failure *spec.Failure
	if errors.As(err, &failure) {
		return failure.Cause == spec.CauseData || failure.Cause == spec.CauseRequest
	}
	return errors.Is(err, fs.ErrPermission)
}
