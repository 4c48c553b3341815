package format

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// uncuttable stands for the start of a file that must be read whole.
	uncuttable = -1
	// parallelInspections is how many files are opened at once, which hides a remote store's latency.
	parallelInspections = 8

	ratioFiles = 4       // sampled for each codec
	ratioBytes = 2 << 20 // unpacked from each
)

// inspectAll returns for each file where its first record starts, or uncut. It opens only those that are wanted.
func inspectAll(ctx context.Context, store Store, files []File, wanted func(File) bool) ([]int64, error) {
	starts := slices.Repeat([]int64{uncuttable}, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelInspections)
	for i, file := range files {
		if file.Cuttable() && wanted(file) {
			group.Go(func() (err error) {
				starts[i], err = inspect(ctx, store, &files[i])
				return err
			})
		}
	}
	return starts, group.Wait()
}

func inspect(ctx context.Context, store Store, file *File) (start int64, err error) {
	if isBinary(file.Format) {
		return 0, nil
	}
	s := newTopSource(ctx, store, file.Format)
	defer s.Close()
	piece := file.whole()
	if file.Format.SkipLines == 0 && !isTable(file.Format.Kind) {
		piece.Head = 1
	}
	if err = s.open(piece); err == nil && isTable(file.Format.Kind) && !s.decoded {
		file.table, err = s.readHeader(file.Path, file.Columns)
	}
	file.hasLF = s.Shape == block.CRLFLines
	switch {
	case s.decoded || errors.Is(err, io.EOF) || isUnreadable(err):
		// What is wrong with a file is left for its map to report, or to skip.
		return uncuttable, nil
	case err != nil || piece.Head > 0:
		return 0, err
	}
	return s.Offset, nil
}

// compressionSample is the compression ratio and the largest window that were found in a sample of one codec's files.
type compressionSample struct {
	packed, unpacked float64 // in proportion
	window           int64
}

type compressionSamples map[*codec.Codec]compressionSample

// estimate returns a file's size once it is unpacked, and its decoder's window.
func (p compressionSamples) estimate(file File) (size, window int64) {
	sample := p[codec.Of(file.Path)]
	if sample.packed == 0 {
		return file.Size, 0
	}
	size = int64(float64(file.Size) * sample.unpacked / sample.packed)
	// A window that is never filled takes no memory.
	return size, min(sample.window, 2*size)
}

// sampleCompression decompresses the start of each codec's largest files, to estimate the input's decompressed size.
func sampleCompression(ctx context.Context, store Store, files []File) (compressionSamples, error) {
	var packed []*File
	for i := range files {
		if codec.Of(files[i].Path) != nil {
			packed = append(packed, &files[i])
		}
	}
	slices.SortStableFunc(packed, func(a, b *File) int { return cmp.Compare(b.Size, a.Size) })
	samples, tried := compressionSamples{}, map[*codec.Codec]int{}
	for _, file := range packed {
		c := codec.Of(file.Path)
		if tried[c]++; tried[c] > ratioFiles {
			continue
		}
		sample := samples[c]
		if err := sample.add(ctx, store, *file); err != nil && !isUnreadable(err) {
			return nil, err
		}
		samples[c] = sample
	}
	return samples, nil
}

func (p *compressionSample) add(ctx context.Context, store Store, file File) error {
	s := newTopSource(ctx, store, file.Format)
	defer s.Close()
	if err := s.openAt(file.whole(), 0); err != nil {
		return err
	}
	head := s.unpacked.(*codec.Reader)
	n, err := io.Copy(io.Discard, io.LimitReader(head, ratioBytes))
	if err != nil {
		return err
	}
	p.packed += float64(file.Size)
	p.unpacked += float64(file.Size) * float64(n) / float64(max(1, head.Consumed()))
	p.window = max(p.window, head.Window)
	return nil
}

// nameColumns gives the splits of each CSV or TSV input the header of that input's first file that has one.
func nameColumns(ctx context.Context, store Store, splits []Split) error {
	headers := map[string]*csv.Header{}
	for _, split := range splits {
		for _, piece := range split.Pieces {
			if !isTable(split.Format.Kind) || headers[split.Input] != nil {
				break
			}
			header, err := headerOf(ctx, store, split, piece)
			if err != nil && !errors.Is(err, io.EOF) && !isUnreadable(err) {
				return err
			}
			headers[split.Input] = header
		}
	}
	for i := range splits {
		splits[i].Header = headers[splits[i].Input]
	}
	return nil
}

func headerOf(ctx context.Context, store Store, split Split, piece Piece) (*csv.Header, error) {
	if piece.Table != nil {
		return piece.Table, nil
	}
	s := newTopSource(ctx, store, split.Format)
	defer s.Close()
	if err := s.open(piece); err != nil {
		return nil, err
	}
	return s.readHeader(piece.Path, split.Columns)
}

// Samples returns splits that cover n ranges of the given size, spread evenly over the files' bytes. The result depends
// only on the files. For a file that cannot be cut, the same amount is taken from its start instead. Of Parquet,
// it may be taken from fewer and longer ranges.
func Samples(ctx context.Context, store Store, files []File, n int, size int64) ([]Split, error) {
	// Each place in Parquet costs the decoding of whole pages, which in a small sample would be much of the job's time.
	if n > 16 && n <= 256 && !slices.ContainsFunc(files, func(file File) bool { return file.Format.Kind != spec.Parquet }) {
		n, size = n/4, 4*size
	}
	var total int64
	for _, file := range files {
		total += file.Size
	}
	step := max(size, ceilDiv(total, int64(n)))
	var sampled []File
	var firsts []int64 // where in each of them the first stretch begins
	var next int64
	for _, file := range files {
		if next < file.Size {
			sampled, firsts = append(sampled, file), append(firsts, next)
			next += ceilDiv(file.Size-next, step) * step
		}
		next -= file.Size
	}
	starts, err := inspectAll(ctx, store, sampled, func(file File) bool { return file.Size > size })
	if err != nil {
		return nil, err
	}
	var splits []Split
	for i, file := range sampled {
		if last := len(splits) - 1; last < 0 || splits[last].Input != file.Input || splits[last].Format != file.Format {
			splits = append(splits, Split{Input: file.Input, Format: file.Format, Columns: file.Columns, Lenient: isTable(file.Format.Kind)})
		}
		split := &splits[len(splits)-1]
		if starts[i] == uncuttable || file.table != nil && starts[i] == file.Size {
			file.table = nil
			piece := file.whole()
			piece.Head = ceilDiv(file.Size-firsts[i], step) * size
			if split.Pieces = append(split.Pieces, piece); codec.Of(file.Path) != nil {
				split.Window = max(split.Window, min(piece.Head+block.Size, codec.UsualWindow))
			}
			continue
		}
		for start := starts[i] + firsts[i]; start < file.Size; start += step {
			piece := file.Piece(start, min(size, file.Size-start))
			if file.Format.Kind == spec.Parquet { // A range seldom holds the start of a row group.
				piece.Head = size
			}
			split.Pieces = append(split.Pieces, piece)
		}
	}
	return splits, nameColumns(ctx, store, splits)
}
