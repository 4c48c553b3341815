package hadoop

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// splitRules are the properties by which Hadoop cuts files. We cut at the same bytes, since the parts of a map-only
// job, and all that a mapper such as wc writes, depend on it.
type splitRules struct {
	maps, minSize, maxSize int64
	block                  int64 // the block size to assume for a store that has none
}

const (
	defaultBlockBytes = 32 << 20
	// splitSlop is how much longer than the others a file's last split may be.
	splitSlop = 1.1
)

func newSplitRules(c conf) (r splitRules, err error) {
	read := func(name string, fallback int64) int64 {
		n, bad := c.number(name, fallback)
		err = cmp.Or(err, bad)
		return n
	}
	return splitRules{
		maps:    max(1, read("mapreduce.job.maps", 1)),
		minSize: max(1, read("mapreduce.input.fileinputformat.split.minsize", 1)),
		maxSize: max(0, read("mapreduce.input.fileinputformat.split.maxsize", 0)),
		block:   max(1, read("fs.local.block.size", defaultBlockBytes)),
	}, err
}

// cut makes the splits, and orders them longest first, as Hadoop numbers its maps.
func (j *job) cut(c *task.Context, store format.Store, files []format.File) (splits []format.Split, err error) {
	slices.SortStableFunc(files, func(a, b format.File) int { return strings.Compare(a.Input, b.Input) })
	switch j.input {
	case nLineInput:
		splits, err = cutByLines(c, store, files)
	case combineInput:
		splits, err = j.splits.pack(files, format.NewSplitBudget(c, files))
	default:
		splits, err = j.splits.cutBySize(files, format.NewSplitBudget(c, files))
	}
	slices.SortStableFunc(splits, func(a, b format.Split) int { return cmp.Compare(hadoopLength(b), hadoopLength(a)) })
	return splits, err
}

func (r splitRules) cutBySize(files []format.File, budget format.SplitBudget) (splits []format.Split, err error) {
	var total int64
	for _, file := range files {
		total += file.Size
	}
	for _, file := range files {
		size := max(r.minSize, min(total/r.maps, cmp.Or(file.BlockSize, r.block)))
		start := int64(0)
		for ; file.Cuttable() && float64(file.Size-start)/float64(size) > splitSlop; start += size {
			if splits = budget.Append(splits, splitOf(file, start, size)); budget.Count > spec.MaxMaps {
				return nil, errTooManyMaps
			}
		}
		splits = budget.Append(splits, splitOf(file, start, file.Size-start))
	}
	return splits, budget.Err()
}

var errTooManyMaps = spec.Failf(spec.CauseRequest, "the input would pass the limit of %d maps: "+
	"lower mapreduce.job.maps, or raise mapreduce.input.fileinputformat.split.minsize or .maxsize", spec.MaxMaps)

// pack cuts splits as CombineTextInputFormat does: it adds files to a split until that has reached maxSize, if one is set.
func (r splitRules) pack(files []format.File, budget format.SplitBudget) (splits []format.Split, err error) {
	open, held := false, int64(0) // of the last split
	for _, file := range files {
		for start, first := int64(0), true; first || start < file.Size; first = false {
			length := r.packedLength(file, file.Size-start)
			split := splitOf(file, start, length)
			if open {
				last := &splits[len(splits)-1]
				last.Pieces = append(last.Pieces, split.Pieces...)
			} else if splits, held = budget.Append(splits, split), 0; budget.Count > spec.MaxMaps {
				return nil, errTooManyMaps
			}
			start, held = start+length, held+length
			open = r.maxSize == 0 || held < r.maxSize
		}
	}
	return splits, budget.Err()
}

func (r splitRules) packedLength(file format.File, left int64) int64 {
	switch {
	case r.maxSize == 0 || !file.Cuttable() || left <= r.maxSize:
		return left
	case left < 2*r.maxSize:
		return left / 2
	}
	return r.maxSize
}

func cutByLines(c *task.Context, store format.Store, files []format.File) ([]format.Split, error) {
	plan, err := format.Cut(c, store, files, 0)
	return slices.DeleteFunc(plan.Splits, func(split format.Split) bool { return len(split.Pieces) == 0 }), err
}

// boundaryShift is what to add to one of Hadoop's split boundaries so that our reader gives each split the same records.
// In Hadoop, a record belongs to the split in which the delimiter before it starts (for CRLF, its LF).
// Here it belongs to the split that holds its own first byte.
func boundaryShift(read spec.InputFormat) int64 { return max(1, int64(len(read.Delimiter))) }

// splitOf turns Hadoop's range into ours, which may reach past the end of the file.
func splitOf(file format.File, start, length int64) format.Split {
	hosts, end := file.HostsAt(start), start+length+boundaryShift(file.Format)
	if start > 0 {
		start += boundaryShift(file.Format)
	}
	pieces := []format.Piece{file.Piece(start, end-start)}
	return format.Split{Input: file.Input, Format: file.Format, Pieces: pieces, Hosts: hosts}
}

// hadoopRange is the inverse of splitOf: it returns the start and the length that Hadoop would report for a piece.
func hadoopRange(piece format.Piece, read spec.InputFormat) (start, length int64) {
	start = max(0, piece.Start-boundaryShift(read))
	return start, piece.Start + piece.Length - boundaryShift(read) - start
}

func hadoopLength(split format.Split) (total int64) {
	for _, piece := range split.Pieces {
		_, length := hadoopRange(piece, split.Format)
		total += length
	}
	return total
}
