package shuffle

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// faultyFS fails its Nth operation, and counts the files that are open.
type faultyFS struct {
	mu               sync.Mutex
	left             int // operations before the one that fails
	failed           bool
	open, mostOpened int
}

func (f *faultyFS) step(opened int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open += min(opened, 0)
	if f.left--; f.left == -1 {
		f.failed = true
		return syscall.ENOSPC
	}
	f.open += max(opened, 0)
	f.mostOpened = max(f.mostOpened, f.open)
	return nil
}

func (f *faultyFS) Create(path string) (io.WriteCloser, error) {
	if err := f.step(1); err != nil {
		return nil, err
	}
	return faultyWriter{must(osFS{}.Create(path)), f}, nil
}

func (f *faultyFS) Open(path string) (File, error) {
	if err := f.step(1); err != nil {
		return nil, err
	}
	return faultyFile{must(osFS{}.Open(path)), f}, nil
}

func (f *faultyFS) Rename(from, to string) error {
	if err := f.step(0); err != nil {
		return err
	}
	return osFS{}.Rename(from, to)
}

// Remove removes even when it fails, so that any file left over is one that the engine forgot.
func (f *faultyFS) Remove(path string) error { return errors.Join(osFS{}.Remove(path), f.step(0)) }

type faultyWriter struct {
	file io.WriteCloser
	fs   *faultyFS
}

func (w faultyWriter) Write(data []byte) (int, error) {
	if err := w.fs.step(0); err != nil {
		return 0, err
	}
	return w.file.Write(data)
}

func (w faultyWriter) Close() error { return errors.Join(w.file.Close(), w.fs.step(-1)) }

type faultyFile struct {
	File
	fs *faultyFS
}

func (f faultyFile) ReadAt(data []byte, offset int64) (int, error) {
	if err := f.fs.step(0); err != nil {
		return 0, err
	}
	return f.File.ReadAt(data, offset)
}

func (f faultyFile) Close() error { return errors.Join(f.File.Close(), f.fs.step(-1)) }

// failEachOperation runs work once for each of its file operations, which it fails. The work must end in
// an error of the scratch space, or else check its result, and leave no file open.
func failEachOperation(t *testing.T, work func(FS) error) {
	for n, failures := 0, 0; ; n++ {
		fs := &faultyFS{left: n}
		err := work(fs)
		if err != nil {
			failures++
		}
		if err != nil && (!errors.Is(err, ErrScratch) || !errors.Is(err, syscall.ENOSPC)) || fs.open != 0 {
			t.Fatalf("operation %d: %v, with %d files open", n, err, fs.open)
		}
		if !fs.failed {
			if failures < 20 {
				t.Errorf("only %d of %d failures were reported", failures, n)
			}
			return
		}
	}
}

func TestAMapSurvivesOrReportsEveryFileFailure(t *testing.T) {
	r, records := newTestNode(t, MinMemory), makeSplits(1, 200, 50)[0]
	records[100].value = strings.Repeat("long", 20_000)
	for _, combiner := range []Combiner{{}, {Fold: concatenate}} {
		options := MapOptions{Options: Options{Combiner: combiner, FanIn: 2}, Partitions: 2, SortBuffer: 12_000}
		want := r.runMap(0, options, records).Output
		failEachOperation(t, func(fs FS) error {
			options.FS = fs
			m, err := r.tryMap(0, options, records)
			if err != nil {
				r.wantFiles(m.local.Dir)
				return err
			}
			if r.wantFiles(m.local.Dir, outputName); must(Verify(m.local.Dir)) != want {
				t.Fatal("the output is wrong")
			}
			return nil
		})
	}
}

func TestAReducerSurvivesOrReportsEveryFileFailure(t *testing.T) {
	r, splits := newTestNode(t, MinMemory), makeSplits(7, 20, 50)
	splits[3] = slices.Concat(splits...) // goes straight to disk
	sources := at(r.server, r.runMaps(MapOptions{}, splits)...)
	failEachOperation(t, func(fs FS) error {
		got, _, err := r.tryReduce(ReduceOptions{Options: Options{FS: fs, FanIn: 2}, Fetchers: 2, Pool: 10_000, MergeAt: 0.1, ReleaseShare: 1}, sources)
		if err == nil {
			r.wantRecords(got, sorted(splits...))
		}
		return err
	})
}

func TestOpenFilesFollowTheFanInAndNotTheMaps(t *testing.T) {
	r, split := newTestNode(t, 8<<20), makeSplits(1, 700, 50)[0] // long enough to be read in place
	source := r.runMap(0, MapOptions{}, split).local
	var sources []Source
	for source.Map = range 100 {
		sources = append(sources, source)
	}
	fs := &faultyFS{left: -1}
	r.reduce(ReduceOptions{Options: Options{FS: fs, FanIn: 6}, Fetchers: 2, SegmentShare: 0.001}, sources, sorted(slices.Repeat(split, 100)))
	// The limit allows for segments read in place, a merge's inputs and output, and each fetcher's source and copy.
	if limit := 3 + 7 + 2*2; fs.mostOpened > limit || fs.open != 0 {
		t.Errorf("%d files were open at once, want at most %d; %d still are", fs.mostOpened, limit, fs.open)
	}
}
