package table

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// A row's position is the number of its split, and then, in this many bits, its own number in that split, from 1.
const rowBits = 40

func showPosition(position []byte) string {
	n := binary.BigEndian.Uint64(position)
	return fmt.Sprintf("row %d of split %d", n&(1<<rowBits-1), n>>rowBits)
}

// twoPasses is what the two passes of distinct know of the input. They must cut the same splits, and find the same rows.
type twoPasses struct {
	// Scan is that of the second pass. With --near, TextSlot holds the text that was compared, unless it is negative.
	Scan     scan
	TextSlot int
	Result   encoding
	// Files is the files' fingerprint. Cutting them at SplitSize gives Splits splits. Those of --against come first,
	// and Own is the number of the first split after them.
	Files     uint64 `cache:"-"`
	SplitSize int64
	Splits    int `cache:"-"` // Only the second pass uses it, and that has the splits themselves in its fingerprint.
	Own       int
	// Skips says that the job skips bad rows or files, instead of failing.
	Skips bool
	// StagesRemoved says that the result is staged, and the rows for --removed with it.
	StagesRemoved bool
}

var errChanged = spec.Failf(spec.CauseData, "the input's files changed while the job ran, and it must read them twice: run it again")

func (p *planner) planPasses(s *scanner) (twoPasses, error) {
	result, err := p.planResult(s)
	if err != nil {
		return twoPasses{}, err
	}
	t := twoPasses{Scan: s.scan, TextSlot: -1, Result: result, Files: fingerprint(p.files)}
	t.Scan.Slots, t.Skips = slices.Clone(s.Slots), p.c.Tuning.SkipRecords > 0 || p.c.Tuning.SkipFiles > 0
	t.StagesRemoved = result.To.Staged && p.c.IsLastStep() && p.c.Job.Aside != nil
	splitSize := int64(p.c.Tuning.SplitSize)
	if splitSize == 0 && p.c.Job.Cache != nil {
		splitSize = cachedSplitSize
	}
	cut, err := format.Cut(p.c, p.store, againstFirst(p.files), splitSize)
	t.SplitSize, t.Splits = cut.SplitSize, len(cut.Splits)
	for t.Own < t.Splits && cut.Splits[t.Own].Input == Against {
		t.Own++
	}
	return t, err
}

func againstFirst(files []format.File) []format.File {
	return slices.SortedStableFunc(slices.Values(files), func(a, b format.File) int { return count(b.Input == Against) - count(a.Input == Against) })
}

func (t *twoPasses) firstSettings() spec.Settings {
	return spec.Settings{"split.size": strconv.FormatInt(t.SplitSize, 10) + "B"}
}

// secondSettings size the maps of the second pass, which read only positions.
var secondSettings = spec.Settings{"split.size": "8MiB"}

func (t *twoPasses) divideFirst(_ *task.Context, _ format.Store, files []format.File) ([]format.File, []format.Split, error) {
	if fingerprint(files) != t.Files {
		return nil, nil, errChanged
	}
	return againstFirst(files), nil, nil
}

func (t *twoPasses) divideSecond(c *task.Context, store format.Store, files []format.File) ([]format.File, []format.Split, error) {
	input, positions := ownAndStaged(files)
	input, _, err := t.divideFirst(c, store, input)
	if err != nil {
		return nil, nil, err
	}
	cut, err := format.Cut(c, store, input, t.SplitSize)
	return positions, cut.Splits, err
}

// firstPass calls use with each row of a map's split, and its position.
func (t *twoPasses) firstPass(c *task.Context, in *task.Input, s *scan, use func(r *rows, position uint64) error) error {
	return s.run(c, in, t.numbering(c.Attempt.Task.Index, use))
}

// numbering returns a function that gives each row of a split its position. If the job skips bad rows, a row that cannot be
// written is skipped here, so that it cannot be the one that is kept.
func (t *twoPasses) numbering(split int, use func(r *rows, position uint64) error) func(*rows) error {
	position, encoder := uint64(split)<<rowBits, t.Result.startResult()
	return func(r *rows) error {
		if t.Skips && split >= t.Own {
			if _, err := encoder.encode(r); err != nil {
				return err
			}
		}
		position++
		return use(r, position)
	}
}

// keeping is the second pass of distinct. It sorts the positions that the first has written. Each reducer then reads
// some splits of the input again, and copies the rows that stay.
type keeping struct {
	Passes twoPasses
	// Near says that the positions are those of the removed rows, not of the kept, and Clusters are then the largest.
	Near     bool
	Clusters []cluster
}

func (w keeping) code(c *task.Context) (*task.Step, error) {
	step := &task.Step{
		Divide: w.Passes.divideSecond,
		Map: func(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
			return eachPair(in, func(position, record []byte) error {
				if w.Near && nearRow(record).state() != removed {
					return nil
				}
				return out.Collect(position, record)
			})
		},
		Reduce: func(c *task.Context, in *shuffle.Stream, out *task.Output) error {
			return out.WithAside(func(second *task.Output) error {
				aside, err := w.begin(out, second)
				if err != nil {
					return err
				} else if w.Near {
					return w.copyUnlisted(c, in, out, aside)
				}
				return w.copyListed(c, in, out, aside)
			})
		},
		Reducers: min(cmp.Or(max(c.Tuning.Reducers, 0), w.Passes.Splits-w.Passes.Own, 1), spec.MaxReducers),
		Partition: func(position []byte) int {
			return w.reducerOf(int(binary.BigEndian.Uint64(position)>>rowBits), c.Reducers)
		},
		ShowKey: showPosition,
	}
	return w.Passes.Result.To.nameParts(c, step), nil
}

func (w *keeping) reducerOf(split, reducers int) int {
	return (split - w.Passes.Own) * reducers / (w.Passes.Splits - w.Passes.Own)
}

// secondPass calls use with each row of a reducer's splits, and says whether the stream is at that row's position.
func (w *keeping) secondPass(c *task.Context, listed *shuffle.Stream, use func(r *rows, position uint64, isListed bool) error) error {
	c.Count(spec.RemovedRows, 0)
	again := w.Passes.Scan
	again.Checked = !w.Passes.Skips
	r, err := again.start()
	more := listed.Next()
	visit := func(r *rows, position uint64) error {
		isListed := more && binary.BigEndian.Uint64(listed.Key()) == position
		err := use(r, position, isListed)
		if isListed {
			more = listed.Next()
		}
		return err
	}
	for split := w.Passes.Own; split < w.Passes.Splits && err == nil; split++ {
		if w.reducerOf(split, c.Reducers) == c.Attempt.Task.Index {
			err = c.ReadSide(split, 1, false, func(in *task.Input) error { return r.read(in, w.Passes.numbering(split, visit)) })
		}
	}
	if more && err == nil {
		return errChanged
	}
	return err
}

// copyListed writes the listed rows to out, and the others to aside, unless that is nil.
func (w *keeping) copyListed(c *task.Context, kept *shuffle.Stream, out, aside lineWriter) error {
	encoder := w.Passes.Result.startWriting()
	return w.secondPass(c, kept, func(r *rows, _ uint64, isKept bool) error {
		if isKept {
			return copyRow(out, encoder, r)
		}
		if c.Count(spec.RemovedRows, 1); aside == nil {
			return nil
		}
		return copyRow(aside, encoder, r)
	})
}

// copyUnlisted writes the rows that are not listed to out. It reports on the listed ones, which --near has removed, and
// writes them to aside, unless that is nil.
func (w *keeping) copyUnlisted(c *task.Context, removals *shuffle.Stream, out, aside lineWriter) error {
	encoder, extended := w.Passes.Result.startWriting(), w.Passes.Result.start()
	report := &nearReport{keeping: w, c: c, paths: map[int][]string{}, bins: map[int]*task.Counter{}}
	if c.Attempt.Task.Index == 0 {
		report.nameAgainst()
	}
	return w.secondPass(c, removals, func(r *rows, position uint64, isRemoved bool) error {
		if !isRemoved {
			report.keep(position, r)
			return copyRow(out, encoder, r)
		}
		c.Count(spec.RemovedRows, 1)
		if report.removal(removals.Value()); aside == nil {
			return nil
		}
		encoded, err := extended.encode(r)
		if err == nil {
			encoded, err = report.extend(encoded, removals.Value())
		}
		if err != nil {
			return err
		}
		return aside.WriteLine(encoded)
	})
}

func copyRow(out lineWriter, encoder *encoder, r *rows) error {
	encoded, err := encoder.encode(r)
	if err != nil {
		return err
	} else if direct, ok := out.(*task.Output); ok {
		return encoder.put(direct, encoded)
	}
	return out.WriteLine(encoded)
}

// begin prepares the outputs, and returns where the removed rows go, or nil.
func (w *keeping) begin(out, aside *task.Output) (_ lineWriter, err error) {
	if w.Passes.StagesRemoved {
		return stageWithAside(out), nil
	}
	to := w.Passes.Result.To
	if to.begin(out); aside == nil {
		return nil, nil
	}
	if w.Near && to.isParquet() {
		to = to.withRemovedColumns()
	} else if w.Near {
		to, err = to.withNames(slices.Concat(to.Names, removedColumns))
	}
	to.begin(aside)
	return aside, err
}
