package format

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/spec"
)

// UsualSplit is the largest split size that [Cut] picks by itself, unless the input is very large.
const UsualSplit = 64 << 20

const (
	// Automatic splits have at least smallestSplit bytes. They keep below their ceiling until that would make more than
	// manyMaps.
	smallestSplit = 4 << 20
	manyMaps      = 10_000
	// maxPieces bounds a split of tiny files, whose cost is in opening them.
	maxPieces = 10_000
)

// Plan is a step's input, cut into splits.
type Plan struct {
	// Splits are in input order. An empty input has one, with no piece.
	Splits []Split
	// Bytes is the input's size as stored, and Unpacked an estimate of what that unpacks to.
	Bytes, Unpacked int64
	SplitSize       int64
	// Unsplit names the largest file that stays whole though it would fill several splits.
	Unsplit string
}

// Cut plans the splits of files that Expand returned. A split size of 0 follows from the input's size.
// It opens the files that it cuts, a sample of the packed ones, and an input's first CSV file, but no others.
func Cut(ctx context.Context, store Store, files []File, splitSize int64) (Plan, error) {
	return CutUpTo(ctx, store, files, splitSize, SplitLimits{Ceiling: UsualSplit, Fewest: FewMaps})
}

// SplitLimits bound the automatic split size.
type SplitLimits struct {
	// Ceiling is the largest size. A small input is cut into at least Fewest splits, to keep several cores busy.
	Ceiling, Fewest int64
}

// FewMaps is the usual SplitLimits.Fewest.
const FewMaps = 8

// CutUpTo is [Cut] with other limits.
func CutUpTo(ctx context.Context, store Store, files []File, splitSize int64, limits SplitLimits) (Plan, error) {
	samples, err := sampleCompression(ctx, store, files)
	if err != nil {
		return Plan{}, err
	}
	p := planner{Plan: Plan{SplitSize: splitSize}, budget: NewSplitBudget(ctx, files)}
	for _, file := range files {
		size, _ := samples.estimate(file)
		p.Bytes += file.Size
		p.Unpacked += size
	}
	if splitSize <= 0 {
		p.SplitSize = autoSplitSize(p.Unpacked, limits)
	}
	starts, err := inspectAll(ctx, store, files, func(file File) bool {
		return file.Size > withSlack(p.SplitSize) || file.BlockSize > 0 && file.Size > withSlack(file.BlockSize)
	})
	if err != nil {
		return Plan{}, err
	}
	// A list that grew step by step would leave several times its size behind in the heap.
	expected := int64(1)
	for i, file := range files {
		if starts[i] != uncuttable {
			expected += file.Size/p.SplitSize + 1
		}
	}
	if expected = min(expected, p.Bytes/p.SplitSize+1, spec.MaxMaps); p.budget.fits(expected) {
		p.Splits = make([]Split, 0, expected)
	}
	for i, file := range files {
		if file.StartsSplit && p.SplitSize < math.MaxInt64 {
			p.closeSplit()
		}
		switch {
		case file.Format.LinesPerMap > 0:
			err = p.cutByLines(ctx, store, file)
		case starts[i] == uncuttable || file.table != nil && starts[i] == file.Size:
			file.table = nil
			err = p.addWhole(file, samples)
		default:
			err = p.cutByBytes(file, starts[i])
		}
		if err != nil {
			return Plan{}, err
		}
	}
	if err := p.budget.Err(); err != nil {
		return Plan{}, err
	}
	p.closeSplit()
	if len(p.Splits) == 0 {
		p.Splits = []Split{{}}
	}
	if err := findFirstRows(ctx, store, p.Splits); err != nil {
		return Plan{}, err
	}
	return p.Plan, nameColumns(ctx, store, p.Splits)
}

// autoSplitSize gives equal maps. Above the fewest, their number is even, which keeps pairs of cores busy to the end.
func autoSplitSize(unpacked int64, limits SplitLimits) int64 {
	maps := min(max(2*ceilDiv(unpacked, 2*limits.Ceiling), limits.Fewest), manyMaps)
	return max(ceilDiv(unpacked, maps), smallestSplit)
}

// withSlack adds a tenth to a split size, so that a file's last piece may run a little over rather than leave a tiny one.
func withSlack(size int64) int64 { return size + min(size/10, block.NoLimit-size) }

type planner struct {
	Plan
	budget SplitBudget
	// Of the last split, while it may take more pieces: its unpacked size, and its bytes on each host.
	isOpen bool
	weight int64
	hosts  map[string]int64

	unsplitWeight int64
}

func (p *planner) addWhole(file File, samples compressionSamples) error {
	weight, window := samples.estimate(file)
	if weight/2 > p.SplitSize && weight > p.unsplitWeight && !file.Format.FilePerMap {
		p.Unsplit, p.unsplitWeight = file.Path, weight
	}
	if err := p.add(file, file.whole(), weight); err != nil {
		return err
	}
	split := &p.Splits[len(p.Splits)-1]
	split.Window = max(split.Window, window)
	return nil
}

// cutByBytes cuts a file into pieces from start on. A piece stays within one of the store's blocks, except that a file's
// last piece may take in a short remainder.
func (p *planner) cutByBytes(file File, start int64) error {
	size := p.SplitSize
	if file.BlockSize > 0 {
		size = ceilDiv(file.BlockSize, ceilDiv(file.BlockSize, min(size, file.BlockSize)))
	}
	if (file.Size-start)/size > spec.MaxMaps {
		return p.tooManyMaps()
	}
	for start < file.Size {
		length := size
		if file.BlockSize > 0 {
			length = min(size, file.BlockSize-start%file.BlockSize)
		}
		if file.Size-start <= withSlack(length) {
			length = file.Size - start
		}
		if err := p.add(file, file.Piece(start, length), length); err != nil {
			return err
		}
		start += length
	}
	return nil
}

// cutByLines reads a file to give a map to every so many lines.
func (p *planner) cutByLines(ctx context.Context, store Store, file File) error {
	s := newSource(ctx, store, file.Format)
	defer s.Close()
	err := s.open(file.whole())
	if codec.Of(file.Path) != nil || s.decoded {
		return spec.Failf(spec.CauseRequest, "%s is compressed or must be decoded, so it cannot be cut into %d lines per map", file.Path, file.Format.LinesPerMap)
	}
	file.hasLF = s.Shape == block.CRLFLines
	for start := s.Offset; err == nil; start = s.Offset {
		if start == s.BOM {
			start = 0
		}
		err = s.Skip(file.Format.LinesPerMap)
		if s.Offset > max(start, s.BOM) {
			if err := p.add(file, file.Piece(start, s.Offset-start), 0); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// add puts a piece into the last split if it fits there, and otherwise into a new one.
func (p *planner) add(file File, piece Piece, weight int64) error {
	if !p.fits(file, weight) {
		p.closeSplit()
		if p.budget.Count == spec.MaxMaps {
			return p.tooManyMaps()
		}
		p.Splits = p.budget.Append(p.Splits, Split{Input: file.Input, Format: file.Format, Columns: file.Columns})
		p.isOpen = true
	}
	split := &p.Splits[len(p.Splits)-1]
	if last := len(split.Pieces) - 1; last >= 0 && continues(split.Pieces[last], piece) {
		split.Pieces[last].Length += piece.Length
	} else {
		split.Pieces = append(split.Pieces, piece)
	}
	p.weight += weight
	for _, host := range file.HostsAt(piece.Start) {
		if p.hosts == nil {
			p.hosts = map[string]int64{}
		}
		p.hosts[host] += piece.Length
	}
	return nil
}

func continues(last, next Piece) bool {
	return next.Start > 0 && last.Path == next.Path && last.Start+last.Length == next.Start
}

func (p *planner) fits(file File, weight int64) bool {
	if !p.isOpen || file.Format.FilePerMap || file.Format.LinesPerMap > 0 {
		return false
	}
	split := p.Splits[len(p.Splits)-1]
	return split.Input == file.Input && split.Format == file.Format && len(split.Pieces) < maxPieces &&
		weight <= p.SplitSize-p.weight && authority(split.Pieces[0].Path) == authority(file.Path)
}

// authority returns the node, name node or bucket in a URL. A split holds files of one authority only, so that its map can
// run beside them.
func authority(path string) string {
	_, rest, _ := strings.Cut(path, "://")
	name, _, _ := strings.Cut(rest, "/")
	return name
}

func (p *planner) closeSplit() {
	var most int64
	var hosts []string
	for host, n := range p.hosts {
		if n > most {
			most, hosts = n, nil
		}
		if n == most {
			hosts = append(hosts, host)
		}
	}
	if p.isOpen {
		slices.Sort(hosts)
		p.Splits[len(p.Splits)-1].Hosts = hosts
	}
	p.isOpen, p.weight, p.hosts = false, 0, nil
}

func (p *planner) tooManyMaps() error {
	return spec.Failf(spec.CauseRequest, "the input makes more than the limit of %d maps: raise --split-size from %s", spec.MaxMaps, spec.Size(p.SplitSize))
}
