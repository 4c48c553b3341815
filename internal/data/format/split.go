package format

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// Store is the part of a store.Client that reads inputs.
type Store interface {
	Expand(ctx context.Context, input string, selection store.Selection) ([]store.File, error)
	Open(ctx context.Context, file store.File, offset, expect int64) (io.ReadCloser, error)
}

// File is a file that an input names.
type File struct {
	store.File
	*Origin
	// Below is the end of the path that the input does not spell out: what lies below its folder, or from its first wildcard on.
	Below string
	// Number is for a step that tells its files apart. It comes back as the File of the pieces.
	Number int
	// StartsSplit keeps the file out of the split of the file before it, unless the split size is math.MaxInt64.
	StartsSplit bool

	// These are set when the planner inspects the file, and are copied to its pieces.
	hasLF bool
	table *csv.Header
}

// Origin is what the files of one input and one format have in common. They share it, so it must not be changed.
type Origin struct {
	// Input is the name of that input.
	Input  string
	Format spec.InputFormat
	// Columns are those that the job expects: see spec.Input.
	Columns []string
}

// Piece is a range of a file's bytes. It holds the records that start in that range, even if they end beyond it.
type Piece struct {
	Path    string `json:"path"`
	Version string `json:"version,omitempty"`
	Size    int64  `json:"size"` // of the file
	File    int    `json:"file,omitempty"`
	Start   int64  `json:"start,omitempty"`
	Length  int64  `json:"length"`
	// Head is set in a sample of a file that cannot be cut. The piece then holds the records that start in the first Head
	// bytes of the decompressed file.
	Head int64 `json:"head,omitempty"`
	// HasLF says that the planner found an LF near the top of a file that it cut, so that a lone CR ends no line in
	// any of its pieces. The reader of a whole file looks for itself.
	HasLF bool `json:"has_lf,omitempty"`
	// Table is the header of a CSV or TSV file that was cut, and FirstRow, unless it is 0, where the piece's first row starts.
	Table    *csv.Header `json:"-"`
	FirstRow int64       `json:"first_row,omitempty"`
	// Rough is set by [Rough].
	Rough bool `json:"rough,omitempty"`
}

// Split is the input of one map: neighbouring pieces of one input's files, in order.
type Split struct {
	Input  string           `json:"input,omitempty"`
	Format spec.InputFormat `json:"format,omitzero"`
	// Header is that of the input's first CSV or TSV file, and Columns are those that the job expects.
	Header  *csv.Header `json:"-"`
	Columns []string    `json:"columns,omitempty"`
	// Lenient skips bad records without counting them. It is for samples, since the maps will read those records again.
	Lenient bool    `json:"lenient,omitempty"`
	Pieces  []Piece `json:"pieces"`
	// Window is the memory that a decoder needs for the history of the split's compressed files, as estimated from a sample.
	Window int64 `json:"window,omitempty"`
	// Hosts are the machines that store the largest part of the split.
	Hosts []string `json:"hosts,omitempty"`
}

// Expand returns the files that the inputs name, ordered by path. A file that is named twice is there twice.
func Expand(ctx context.Context, stores Store, inputs []spec.Input) ([]File, error) {
	var files []File
	for _, input := range inputs {
		if err := CheckInput(input.Format); err != nil {
			return nil, err
		}
		found, err := stores.Expand(ctx, input.Path, store.Selection{
			Recursive: input.Format.Recursive, SkipFolders: input.Format.IgnoreFolders, SkipHidden: input.Format.Hadoop,
			Partitioned: input.Format.Partitioned, Finished: !input.Format.Hadoop, FinishCommit: commit.FinishInterrupted,
		})
		if err != nil {
			return nil, err
		}
		origins := map[spec.InputFormat]*Origin{}
		files = slices.Grow(files, len(found))
		for _, file := range found {
			format := settleKind(input.Format, file.Path)
			if origins[format] == nil {
				if err := CheckInput(format); err != nil {
					return nil, spec.Failf(spec.CauseRequest, "%s: %v", file.Path, err)
				}
				origins[format] = &Origin{Input: input.Name, Format: format, Columns: input.Columns}
			}
			files = append(files, File{File: file, Origin: origins[format], Below: below(input.Path, file.Path)})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

// Check returns the error that Expand would, or else, with foreign set, that RefuseForeign would. Unlike them it holds no list
// of the files. It also returns how many it has seen.
func Check(ctx context.Context, stores Store, inputs []spec.Input, foreign bool) (seen int, _ error) {
	files, err := Expand(ctx, &oneOfEachKind{Store: stores, seen: &seen}, inputs)
	if err == nil && foreign {
		err = RefuseForeign(files)
	}
	return seen, err
}

// oneOfEachKind is a store that lists, of the files whose names imply the same, only the first.
type oneOfEachKind struct {
	Store
	seen *int
}

func (s *oneOfEachKind) Expand(ctx context.Context, input string, selection store.Selection) ([]store.File, error) {
	type implied struct {
		kind    string
		foreign bool
	}
	kept := map[implied]bool{}
	var seen atomic.Int64 // An interrupted listing goes on in the background.
	selection.Keep = func(file store.File) bool {
		key := implied{KindOf(file.Path), refuseByName(file.Path, spec.CauseRequest) != nil}
		isNew := !kept[key]
		kept[key] = true
		seen.Add(1)
		return isNew
	}
	files, err := s.Store.Expand(ctx, input, selection)
	*s.seen += int(seen.Load())
	return files, err
}

// below returns a path without the leading names that it shares with an input.
func below(input, path string) string {
	for name := range strings.SplitSeq(input, "/") {
		rest, shared := strings.CutPrefix(path, name+"/")
		if !shared {
			break
		}
		path = rest
	}
	return path
}

// RefuseForeign refuses the first file whose name says that it is not text. It opens none.
func RefuseForeign(files []File) error {
	for _, file := range files {
		if !isBinary(file.Format) {
			if err := refuseByName(file.Path, spec.CauseRequest); err != nil {
				return err
			}
		}
	}
	return nil
}

// Cuttable reports whether the file's name and format allow a reader to start in its middle.
func (f File) Cuttable() bool {
	return codec.Of(f.Path) == nil && !f.Format.FilePerMap && !formatOf(f.Format.Kind).whole
}

// Piece returns a range of the file.
func (f File) Piece(start, length int64) Piece {
	return Piece{Path: f.Path, Version: f.Version, Size: f.Size, File: f.Number, Start: start, Length: length, HasLF: f.hasLF, Table: f.table}
}

func (f File) whole() Piece { return f.Piece(0, f.Size) }

func (p Piece) file() store.File {
	return store.File{Path: p.Path, Size: p.Size, Version: p.Version}
}

func (p Piece) isWhole() bool { return p.Start == 0 && p.Length >= p.Size }

// expected returns the column names that identify a row as a file's header.
func (s Split) expected() []string {
	if s.Header == nil || s.Header.Row == nil {
		return s.Columns
	}
	// A name such as 2024 could as well be a value.
	return slices.DeleteFunc(slices.Concat(s.Columns, s.Header.Names), func(name string) bool {
		return row.IsNumber([]byte(name)) && !slices.Contains(s.Columns, name)
	})
}

// Bytes returns the split's size, as stored.
func (s Split) Bytes() int64 {
	var n int64
	for _, piece := range s.Pieces {
		n += piece.Length
	}
	return n
}

// bytesPerPiece is about what a Piece takes besides its path.
const bytesPerPiece = 150

// Memory returns what a split, its reader and its decoders take besides its Window, as long as no record is long.
func Memory(split Split) int64 {
	if split.Format.Kind == spec.Parquet {
		return parquet.ReadMemory
	}
	var decoder, list int64
	for _, piece := range split.Pieces {
		list += int64(bytesPerPiece + len(piece.Path))
		if c := codec.Of(piece.Path); c != nil {
			decoder = max(decoder, c.ReadMemory())
		}
	}
	return 4*block.Size + prefetchFiles*prefetchSize + decoder + list
}

// limit returns the offset from which on records belong to the next piece.
func (p Piece) limit() int64 {
	switch {
	case p.Head > 0:
		return p.Head
	case p.Start+p.Length >= p.Size:
		return block.NoLimit
	}
	return p.Start + p.Length
}
