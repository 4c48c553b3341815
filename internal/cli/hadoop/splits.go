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
	maps, least, most int64
	block             int64 // of a store that has no blocks
}

const (
	defaultBlockBytes = 32 << 20
	// slop is how much longer than the others a file's last split may be.
	slop = 1.1
)

func newSplitRules(c conf) (r splitRules, err error) {
	read := func(name string, fallback int64) int64 {
		n, bad := c.number(name, fallback)
		err = cmp.Or(err, bad)
		return n
	}
	return splitRules{
		maps:  max(1, read("mapreduce.job.maps", 1)),
		least: max(1, read("mapreduce.input.fileinputformat.split.minsize", 1)),
		most:  max(0, read("mapreduce.input.fileinputformat.split.maxsize", 0)),
		block: max(1, read("fs.local.block.size", defaultBlockBytes)),
	}, err
}

// cut makes the splits, and numbers them longest first.
func (j *job) cut(c *task.Context, store format.Store, files []format.File) (splits []format.Split, err error) {
	slices.SortStableFunc(files, func(a, b format.File) int { return strings.Compare(a.Input, b.Input) })
	switch j.input {
	case nLineInput:
		splits, err = cutByLines(c, store, files)
	case combineInput:
		splits, err = j.splits.pack(files)
	default:
		splits, err = j.splits.cutBySize(files)
	}
	slices.SortStableFunc(splits, func(a, b format.Split) int { return cmp.Compare(nominalLength(b), nominalLength(a)) })
	return splits, err
}

func (r splitRules) cutBySize(files []format.File) (splits []format.Split, err error) {
	var total int64
	for _, file := range files {
		total += file.Size
	}
	for _, file := range files {
		size := max(r.least, min(total/r.maps, cmp.Or(file.BlockSize, r.block)))
		start := int64(0)
		for ; file.Cuttable() && float64(file.Size-start)/float64(size) > slop; start += size {
			if splits = append(splits, splitOf(file, start, size)); len(splits) > spec.MaxMaps {
				return nil, errTooManyMaps
			}
		}
		splits = append(splits, splitOf(file, start, file.Size-start))
	}
	return splits, nil
}

var errTooManyMaps = spec.Failf(spec.CauseRequest, "the input would pass the limit of %d maps: "+
	"lower mapreduce.job.maps, or raise mapreduce.input.fileinputformat.split.minsize or .maxsize", spec.MaxMaps)

// pack fills each split until it has reached the largest size, if there is one.
func (r splitRules) pack(files []format.File) (splits []format.Split, err error) {
	open, held := false, int64(0) // of the last split
	for _, file := range files {
		for start, first := int64(0), true; first || start < file.Size; first = false {
			length := r.packedLength(file, file.Size-start)
			split := splitOf(file, start, length)
			if open {
				last := &splits[len(splits)-1]
				last.Pieces = append(last.Pieces, split.Pieces...)
			} else if splits, held = append(splits, split), 0; len(splits) > spec.MaxMaps {
				return nil, errTooManyMaps
			}
			start, held = start+length, held+length
			open = r.most == 0 || held < r.most
		}
	}
	return splits, nil
}

func (r splitRules) packedLength(file format.File, left int64) int64 {
	switch {
	case r.most == 0 || !file.Cuttable() || left <= r.most:
		return left
	case left < 2*r.most:
		return left / 2
	}
	return r.most
}

func cutByLines(c *task.Context, store format.Store, files []format.File) ([]format.Split, error) {
	plan, err := format.Cut(c, store, files, 0)
	return slices.DeleteFunc(plan.Splits, func(split format.Split) bool { return len(split.Pieces) == 0 }), err
}

// shift is how far Hadoop's boundaries lie below ours. There a record belongs to the split in which the ending
// before it starts (for CRLF, its LF), and here to the one in which it starts itself.
func shift(read spec.InputFormat) int64 { return max(1, int64(len(read.Delimiter))) }

// splitOf turns Hadoop's range into ours, which may reach past the end of the file.
func splitOf(file format.File, start, length int64) format.Split {
	hosts, end := file.HostsAt(start), start+length+shift(file.Format)
	if start > 0 {
		start += shift(file.Format)
	}
	pieces := []format.Piece{file.Piece(start, end-start)}
	return format.Split{Input: file.Input, Format: file.Format, Pieces: pieces, Hosts: hosts}
}

// nominalRange is the range that Hadoop has for a piece.
func nominalRange(piece format.Piece, read spec.InputFormat) (start, length int64) {
	start = max(0, piece.Start-shift(read))
	return start, piece.Start + piece.Length - shift(read) - start
}

func nominalLength(split format.Split) (total int64) {
	for _, piece := range split.Pieces {
		_, length := nominalRange(piece, split.Format)
		total += length
	}
	return total
}
