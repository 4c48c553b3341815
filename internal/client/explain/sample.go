package explain

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

const (
	// An input is sampled if it is larger than sampleChunks chunks of chunkBytes each.
	sampleChunks = 16
	chunkBytes   = 16 << 10
	sampleRows   = 2000
	// shownSplits is the number of maps for a sample, or for a few small files, unless the conditions give one.
	shownSplits = 2
	keptInputs  = 20
)

// cut plans a step on a small part of its files, and notes what each split holds.
func (t *trial) cut(c *task.Context, trace *stepTrace, store format.Store, files []format.File) ([]format.Split, error) {
	splits, err := t.sample(c, trace, store, files)
	if err != nil {
		return nil, err
	}
	if t.reversed && trace.code.Combiner.Commutative && !trace.code.NumbersRecords && reduces(c, trace.code) {
		slices.Reverse(splits)
	}
	trace.maps = make([]mapTrace, max(1, len(splits)))
	for i, split := range splits {
		if trace.maps[i].source = t.describe(split); t.keepStages {
			trace.maps[i].preview(format.NewReader(c, store, split, format.Tolerance{Records: math.MaxInt, Files: c.Tuning.SkipFiles}), split)
		}
	}
	return splits, nil
}

func reduces(c *task.Context, code *task.Step) bool {
	return code.Reduce != nil && (code.Reducers > 0 || c.Tuning.Reducers != 0)
}

// sample cuts a step's files into splits, and takes only samples of large inputs. A small input stays whole, so that a join
// still has its lookup table. An earlier step's output also stays whole, since its bytes may differ between trials, and so
// would a sample of it.
func (t *trial) sample(c *task.Context, trace *stepTrace, store format.Store, files []format.File) ([]format.Split, error) {
	if trace.code.NumbersRecords {
		return splitHeads(c, trace, store, files)
	}
	given := map[string][]format.File{}
	var names []string
	for _, file := range files {
		if t.isIntermediate(file.Path) {
			continue
		}
		if given[file.Input] = append(given[file.Input], file); len(given[file.Input]) == 1 {
			names = append(names, file.Input)
		}
	}
	var samples []format.Split
	var total spec.Size
	for _, name := range names {
		sizes, err := format.Cut(c, store, given[name], math.MaxInt64)
		if err != nil {
			return nil, err
		}
		if sizes.Unpacked <= sampleChunks*chunkBytes {
			continue
		}
		some, err := format.Samples(c, store, given[name], sampleChunks, chunkBytes)
		if err != nil {
			return nil, err
		}
		samples = append(samples, divide(some, cmp.Or(t.splits, shownSplits))...)
		files = slices.DeleteFunc(slices.Clone(files), func(f format.File) bool { return f.Input == name && !t.isIntermediate(f.Path) })
		total += spec.Size(sizes.Unpacked)
		trace.note = sampleNote(total)
	}
	if len(files) == 0 && len(samples) > 0 {
		return samples, nil
	}
	whole, err := t.cutWhole(c, trace, store, files)
	return append(whole, samples...), err
}

func sampleNote(size spec.Size) string {
	return fmt.Sprintf("The input is large (%v), so this is a sample of it.", size)
}

// splitHeads cuts files as a real run does. If they are large, it keeps only the beginnings of the first splits, so that
// every record still has the number that a real run gives it.
func splitHeads(c *task.Context, trace *stepTrace, store format.Store, files []format.File) ([]format.Split, error) {
	plan, err := format.Cut(c, store, files, int64(c.Tuning.SplitSize))
	if err != nil || plan.Unpacked <= sampleChunks*chunkBytes {
		return plan.Splits, err
	}
	trace.note = sampleNote(spec.Size(plan.Unpacked))
	splits := plan.Splits[:min(len(plan.Splits), sampleChunks)]
	for i := range splits {
		split, room := &splits[i], int64(chunkBytes)
		last := 0
		for ; last < len(split.Pieces)-1 && split.Pieces[last].Length < room; last++ {
			room -= split.Pieces[last].Length
		}
		split.Pieces, split.Lenient = split.Pieces[:last+1], true
		if piece := &split.Pieces[last]; piece.Length == piece.Size {
			piece.Head = room
		} else {
			piece.Length = min(piece.Length, room)
		}
	}
	return splits, nil
}

func (t *trial) isIntermediate(path string) bool { return strings.HasPrefix(path, t.output+"/") }

func (t *trial) cutWhole(c *task.Context, trace *stepTrace, store format.Store, files []format.File) ([]format.Split, error) {
	if trace.code.Cut != nil {
		return trace.code.Cut(c, store, files)
	}
	size := int64(c.Tuning.SplitSize)
	if t.splits > 0 {
		var total int64
		for _, file := range files {
			total += file.Size
		}
		size = total/int64(t.splits) + 1
	}
	plan, err := format.Cut(c, store, files, size)
	if err != nil {
		return nil, err
	}
	if size == 0 && len(plan.Splits) == 1 && len(plan.Splits[0].Pieces) > 1 && reduces(c, trace.code) {
		trace.note = cmp.Or(trace.note, "A real run would give files this small to one map.")
		return divide(plan.Splits, shownSplits), nil
	}
	return plan.Splits, nil
}

// divide shares each split's pieces among up to n splits.
func divide(splits []format.Split, n int) []format.Split {
	var divided []format.Split
	for _, split := range splits {
		for pieces := range slices.Chunk(split.Pieces, max(1, (len(split.Pieces)+n-1)/n)) {
			split.Pieces = pieces
			divided = append(divided, split)
		}
	}
	return divided
}

// generate plans a step that generates its rows, and limits it to the first sampleRows of them.
func (t *trial) generate(c *task.Context, trace *stepTrace) ([]task.Rows, int64, error) {
	rows, size, err := trace.code.Generate(c)
	if err == nil && len(rows) > 0 {
		first, total := rows[0].Start, rows[len(rows)-1].End-rows[0].Start
		if total > sampleRows {
			trace.note = fmt.Sprintf("The step generates %s, so this is a sample of them.", printable.Count(total, "row"))
		}
		if n := int64(cmp.Or(t.splits, shownSplits)); total > sampleRows || t.splits > 0 {
			rows, total = nil, min(total, sampleRows)
			for i := range n {
				rows = append(rows, task.Rows{Start: first + total*i/n, End: first + total*(i+1)/n})
			}
		}
	}
	trace.maps = make([]mapTrace, max(1, len(rows)))
	for i, some := range rows {
		trace.maps[i].source = fmt.Sprintf("%s from %d on", printable.Count(some.End-some.Start, "row"), some.Start)
	}
	return rows, size, err
}

// describe names a split's files, briefly.
func (t *trial) describe(split format.Split) string {
	if len(split.Pieces) == 0 {
		return "no file"
	}
	first := split.Pieces[0]
	text := path.Base(first.Path)
	if first.Length < first.Size {
		text += fmt.Sprintf("[%d:%d]", first.Start, first.Start+first.Length)
	}
	if more := len(split.Pieces) - 1; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	if t.isIntermediate(first.Path) {
		text = "an earlier step's " + text
	} else if split.Input != "" {
		text = split.Input + "=" + text
	}
	return printable.Line(text)
}

// preview counts a split's records and keeps the first. What is wrong with them is left for the map to report.
func (m *mapTrace) preview(reader *format.Reader, split format.Split) {
	defer reader.Close()
	for {
		block, err := reader.Next()
		if err != nil {
			return
		}
		m.read += block.Count()
		for len(m.inputs) < keptInputs && split.Format.Kind != spec.Pairs && block.Next() {
			m.inputs = append(m.inputs, string(block.Bytes()))
		}
	}
}
