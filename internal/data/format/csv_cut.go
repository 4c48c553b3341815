package format

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
)

// In the middle of a CSV file, nothing shows whether a line break ends a row or lies within quotes. So a reader guesses
// where its piece's first row starts: it parses from a line some way before the piece, and a parser that starts within
// quotes soon falls into step with the true rows. The reader of the piece before makes the same guess, and checks that
// its own last row ends just there. The first piece needs no guess, so if all the checks hold, every guess was right.
// If one fails, the step starts over with ExactCuts, for which the planner reads the file from its top.

// lookBack is how far before a piece the guess starts.
var lookBack int64 = 64 << 10

// roughLookBack takes lookBack's place in a rough sample.
const roughLookBack = 2 << 10

// Rough returns a sample that reads a third of the bytes of CSV, and more often takes the lines of a long quoted field for rows.
// It is for decisions that affect only how evenly the work is spread.
func Rough(sample []Split) []Split {
	sample = slices.Clone(sample)
	for i := range sample {
		sample[i].Pieces = slices.Clone(sample[i].Pieces)
		for j := range sample[i].Pieces {
			sample[i].Pieces[j].Rough = true
		}
	}
	return sample
}

// guessFrom returns where the guess at a piece's first row starts.
func (p Piece) guessFrom() int64 {
	if p.Rough {
		return p.Start - roughLookBack
	}
	return p.Start - lookBack
}

// enterTable sets the source at the first row that starts in a piece of a file that was cut.
func (s *source) enterTable(piece Piece) error {
	limit := piece.limit()
	if !piece.isGuessed() && piece.FirstRow > 0 {
		return s.cutFrom(piece, piece.FirstRow, limit)
	}
	from := max(int64(piece.Table.Length), piece.guessFrom())
	// The guess must not depend on where the piece ends, which the reader before does not know.
	if err := s.cutFrom(piece, from, block.NoLimit); err != nil {
		return err
	}
	defer func() { s.Limit = limit }()
	if piece.isGuessed() {
		s.Framing = block.Framing{Shape: block.Delimited, Delimiter: []byte{piece.Table.Dialect.Newline()}}
		if err := s.Discard(from + 1); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return s.skipRows(piece.Table, piece.Start)
}

// isGuessed reports whether the start of a piece's first row has to be guessed.
func (p Piece) isGuessed() bool {
	return p.Table != nil && p.FirstRow == 0 && p.guessFrom() > int64(p.Table.Length)
}

// skipRows moves past the rows, good or bad, that start before an offset.
func (s *source) skipRows(header *csv.Header, offset int64) (err error) {
	defer func(limit int64) { s.Limit = limit }(s.Limit)
	parser := csv.NewParser(header.Dialect, len(header.Names), nil)
	var batch row.Batch
	for s.Limit = offset; err == nil; {
		if err = s.ctx.Err(); err == nil {
			err = s.nextRows(parser, &batch, func(int64, error) error { return nil })
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// firstRow returns where a reader of the piece takes its first row to start.
func (r *Reader) firstRow(piece Piece) (int64, error) {
	s := newSource(r.source.ctx, r.prefetcher.Store, r.split.Format)
	defer s.Close()
	err := s.enterTable(piece)
	if errors.Is(err, io.EOF) {
		return piece.Size, nil
	}
	return s.Offset, err
}

// checkEnd returns ErrMiscut if the piece's last row does not end where the next piece's reader will start.
func (r *Reader) checkEnd(piece Piece) error {
	next := piece
	next.Start, next.Length = piece.Start+piece.Length, lookBack
	if next.Start >= piece.Size || !next.isGuessed() || r.split.Lenient || r.split.Format.ExactCuts {
		return nil
	}
	guess, err := r.firstRow(next)
	if err == nil && guess != r.source.Offset {
		return ErrMiscut
	}
	return err
}

// CheckCuts takes the result of a map, and returns it, or ErrMiscut if a piece was cut within a row. If the map failed, a
// wrong guess at its first row may be the cause. If it stopped early, the ends of its remaining pieces have yet to be
// checked.
func (r *Reader) CheckCuts(outcome error) error {
	if len(r.split.Pieces) == 0 || r.split.Lenient || !isTable(r.split.Format.Kind) || errors.Is(outcome, ErrMiscut) {
		return outcome
	}
	if outcome != nil {
		if r.guessedWrongly(r.current()) {
			return ErrMiscut
		}
		return outcome
	}
	for i := int(r.piece.Load()); i < len(r.split.Pieces); i++ {
		if piece := r.split.Pieces[i]; piece.Table != nil {
			err := r.source.enterTable(piece)
			if err == nil {
				err = r.source.skipRows(piece.Table, r.source.Limit)
			}
			if err == nil {
				err = r.checkEnd(piece)
			}
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
		}
	}
	return nil
}

// guessedWrongly reports whether the guess at a piece's first row was wrong, by parsing the file from its top. In a very
// large file it starts 256 MiB before the piece, which gives the same answer unless the file is built to mislead.
func (r *Reader) guessedWrongly(piece Piece) bool {
	if !piece.isGuessed() {
		return false
	}
	guess, err := r.firstRow(piece)
	earlier := piece
	earlier.Start = max(0, piece.Start-4*spec.MaxRecordBytes)
	earlier.Length = piece.Start + piece.Length - earlier.Start
	s := newSource(r.source.ctx, r.prefetcher.Store, r.split.Format)
	defer s.Close()
	return err == nil && s.enterTable(earlier) == nil && s.skipRows(piece.Table, piece.Start) == nil && s.Offset != guess
}

// findFirstRows reads each table that was cut with ExactCuts from its top, and notes where its pieces' first rows start.
func findFirstRows(ctx context.Context, store Store, splits []Split) error {
	s := newSource(ctx, store, spec.InputFormat{Kind: spec.CSV})
	defer s.Close()
	for _, split := range splits {
		for i := range split.Pieces {
			piece := &split.Pieces[i]
			if piece.Table == nil || !split.Format.ExactCuts {
				continue
			}
			if piece.Start <= int64(piece.Table.Length) {
				whole := *piece
				whole.Length = piece.Size - piece.Start
				if err := s.enterTable(whole); err != nil {
					return err
				}
			}
			if err := s.skipRows(piece.Table, piece.Start); err != nil {
				return err
			}
			piece.FirstRow = s.Offset
		}
	}
	return nil
}
