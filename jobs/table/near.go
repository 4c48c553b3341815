package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/minhash"
	"github.com/shuffled/shuffled/shuffle"
)

// distinct --near removes each row that is similar to an earlier row which is kept. Whether a row is kept thus depends
// on the fate of earlier ones, so it is settled in rounds of two steps:
//
//   - comparing (near_compare.go) shuffles the rows' sketches into one bucket for each band, and compares those that
//     meet there. A row that is like a kept row is removed. One that is like an earlier undecided row must wait for it.
//   - deciding (near_decide.go) gathers these findings by row. A row that waits for none is kept.
//
// The first round takes every row; a later one only those that still wait, and those that the round before has kept.
// Then near_clusters.go finds the largest clusters, and distinct's second pass copies the rows that were not removed.

// nearing is the part of the plan that all the steps of distinct --near share.
type nearing struct {
	Passes twoPasses
	Rule   minhash.Rule
	// Round counts from 1.
	Round int
}

const defaultShingle = 5

// The states of a row.
const (
	undecided = iota
	// waiting marks an undecided row that is similar to an earlier undecided one, and awaited one that a later row waits for.
	waiting
	awaited
	kept
	removed
)

// nearRow is a row in the records of all the steps:
//
//	state (1) | position (8) | piece (2) | offset (8) | sketch
//
// A removed row has its own position as the record's key, and these fields describe the kept row that it is similar to.
// In place of the sketch it has the number of bins in which the two agree (1).
type nearRow []byte

const nearRowHead = 19

func appendNearRow(dst []byte, state byte, position uint64, piece int, offset int64) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, state), position)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(dst, uint16(piece)), uint64(offset))
}

func (r nearRow) state() byte             { return r[0] }
func (r nearRow) position() []byte        { return r[1:9] }
func (r nearRow) piece() int              { return int(binary.BigEndian.Uint16(r[9:])) }
func (r nearRow) offset() int64           { return int64(binary.BigEndian.Uint64(r[11:])) }
func (r nearRow) sketch() *minhash.Sketch { return (*minhash.Sketch)(r[nearRowHead:]) }
func (r nearRow) similarity() float64     { return minhash.Similarity(int(r[nearRowHead])) }

// appendRemoval appends the record of a row that the kept row r stands for.
func (r nearRow) appendRemoval(dst []byte, matches int) []byte {
	return append(append(append(dst, removed), r[1:nearRowHead]...), byte(matches))
}

// sketching is the first round's comparing, which reads the input.
type sketching struct {
	Near nearing
	// Texts are the columns to compare, of the job's own rows and of those of --against.
	Texts   [2]keyedScan
	Shingle int
}

func planNear(p *planner, passes twoPasses, texts [2]keyedScan) ([]stage, error) {
	for _, name := range removedColumns {
		if p.c.Job.Aside != nil && slices.Contains(passes.Result.To.Names, name) {
			return nil, refuse("--removed adds the column %q, which the rows have already: leave theirs out with --select, or copy it with --set first", name)
		}
	}
	n := nearing{Passes: passes, Rule: minhash.NewRule(p.Near), Round: 1}
	p.say("rows that agree in one of %d bands of %d bins are compared, and are similar if %d of all %d bins agree",
		n.Rule.Bands, n.Rule.Width, n.Rule.Matches, minhash.Size)
	first := stage{work: sketching{n, texts, cmp.Or(p.Shingle, defaultShingle)}, settings: passes.firstSettings()}
	return n.round(first), nil
}

func (n *nearing) decideName(round int) string { return fmt.Sprintf("decide-%d", round) }

// round returns a round's two stages, and a third that decides whether another round is needed. The result depends a little on how
// deciding is divided among reducers, so their number is set from the size of the data alone.
func (n *nearing) round(compare stage) []stage {
	compare.name = fmt.Sprintf("compare-%d", n.Round)
	compare.settings = compare.settings.With(spec.Settings{"reducers": "auto"})
	return []stage{
		compare,
		{work: deciding{*n}, name: n.decideName(n.Round), from: []string{compare.name}, fromOnly: true, settings: innerSettings},
		{work: nextRound{*n}},
	}
}

// innerSettings are for steps that read only what earlier stages wrote, whose size has little to do with the input's.
var innerSettings = spec.Settings{"reducers": "auto", "split.size": "32MiB"}

// nextRound expands into another round if any rows are undecided, and otherwise into the last steps.
type nextRound struct{ Near nearing }

func (w nextRound) code(*task.Context) (*task.Step, error) {
	return &task.Step{Expand: func(c *task.Context, _ format.Store, _ []format.File) ([]spec.Step, error) {
		n, p := w.Near, &planner{c: c, output: w.Near.Passes.Result.To}
		if c.Previous.Counters[spec.UndecidedRows] > 0 {
			n.Round++
			return p.describe(n.round(stage{work: comparing{n}, from: []string{n.decideName(n.Round - 1)}, fromOnly: true, settings: innerSettings}))
		}
		var decisions []string
		for round := range n.Round {
			decisions = append(decisions, n.decideName(round+1))
		}
		return p.describe([]stage{
			{work: counting{}, name: clustersInput, from: decisions, fromOnly: true, settings: innerSettings},
			{work: ranking{n.Passes, decisions}, from: []string{clustersInput}},
		})
	}}, nil
}

func (w sketching) code(*task.Context) (*task.Step, error) {
	step := comparing{w.Near}.step()
	step.Divide, step.Map, step.NumbersRecords = w.Near.Passes.divideFirst, w.mapRows, true
	return step, nil
}

func (w *sketching) mapRows(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	texts, state := &w.Texts[0], byte(undecided)
	if in.Input == Against {
		texts, state = &w.Texts[1], kept
	}
	sketcher, buckets := minhash.NewSketcher(w.Shingle), bucketer{rule: w.Near.Rule, out: out}
	var joiner textJoiner
	var record []byte
	var sketch minhash.Sketch
	return w.Near.Passes.firstPass(c, in, &texts.Scan, func(r *rows, position uint64) error {
		text, err := joiner.textOf(r, texts.Keys)
		if err != nil || len(text) == 0 {
			return err // A row with no text is like no other, and so is kept.
		}
		sketcher.Sketch(&sketch, text)
		record = append(appendNearRow(record[:0], state, position, r.piece, r.offset), sketch[:]...)
		return buckets.collect(record)
	})
}

// textJoiner gives the text by which rows are compared.
type textJoiner struct {
	text    []byte
	members []row.Field
	scratch row.Batch
}

// textOf joins the values of some columns or, if none are named, of the whole row. The text is valid until the next call.
func (j *textJoiner) textOf(r *rows, columns []field) (_ []byte, err error) {
	j.text, j.members = j.text[:0], j.members[:0]
	switch j.scratch.Reset(0); {
	case len(columns) == 1:
		return r.values[columns[0].Slot].Bytes, nil
	case len(columns) == 0 && !r.Form.isJSON():
		return r.bytes, nil
	case len(columns) == 0:
		j.members, err = r.fields(j.members, &j.scratch)
	}
	for _, f := range columns {
		j.members = append(j.members, row.Field{Value: r.values[f.Slot]})
	}
	for _, member := range j.members {
		j.text = append(append(j.text, member.Bytes...), '\n')
	}
	return bytes.TrimRight(j.text, "\n"), err
}
