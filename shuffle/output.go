package shuffle

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// outputName is the one file in a finished map's folder.
const outputName = "output"

func outputPath(dir string) string { return filepath.Join(dir, outputName) }

// OutputPath returns the file that holds all of a finished map's output. A copy of it serves as that output in any other folder.
func OutputPath(dir string) string { return outputPath(dir) }

// Output identifies what a map left in its folder.
type Output struct {
	// IndexSum is the checksum of the index, which holds those of the segments.
	IndexSum uint32
	// Digest is a checksum of the records. It does not depend on the memory size or the codec, so two attempts of a map that
	// have the same digest have interchangeable output.
	Digest uint64
}

// openOutput opens the map output in dir, and loads its index.
func openOutput(fs FS, dir string, index *run.Index) (File, error) {
	file, err := fs.Open(outputPath(dir))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = index.Load(file, info.Size())
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// openSegment opens the map output in dir, checks that its index has the given checksum, and looks up a partition.
func openSegment(fs FS, dir string, indexSum uint32, partition int, index *run.Index) (File, run.Segment, error) {
	file, err := openOutput(fs, dir, index)
	if err != nil {
		return nil, run.Segment{}, err
	}
	segment, err := index.Segment(partition)
	if index.Sum != indexSum {
		err = fmt.Errorf("%w: the index has checksum %08x, and the map reported %08x", run.ErrCorrupt, index.Sum, indexSum)
	}
	if err != nil {
		file.Close()
		return nil, run.Segment{}, err
	}
	return file, segment, nil
}

// Verify checks every byte of the map output in dir, and returns what identifies it.
func Verify(dir string) (Output, error) {
	var index run.Index
	file, err := openOutput(osFS{}, dir, &index)
	if err != nil {
		return Output{}, fmt.Errorf("checking map output: %w", err)
	}
	defer file.Close()
	receiver := run.NewReceiver(make([]byte, run.BufferSize))
	for partition := range index.Partitions {
		segment, err := index.Segment(partition)
		if err == nil {
			err = verifySegment(file, segment, receiver)
		}
		if err != nil {
			return Output{}, fmt.Errorf("checking partition %d of %s: %w", partition, dir, err)
		}
	}
	return Output{IndexSum: index.Sum, Digest: index.Digest}, nil
}

func verifySegment(file io.ReaderAt, segment run.Segment, receiver *run.Receiver) error {
	in := io.NewSectionReader(file, segment.Offset, segment.Length)
	for receiver.Reset(segment); !receiver.Done(); {
		if _, err := receiver.ReadBlock(in); err != nil {
			return err
		}
	}
	return nil
}
