package explain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// ErrUnstable says that a job's result changed with the way that it was run.
var ErrUnstable = errors.New("the job's result depends on how it is run")

// variation is a way to run a job that must not change its result.
type variation struct {
	name string
	conditions
	// applies reports whether the variation can make a difference to a step. If it is nil, it always can.
	applies func(*stepTrace) bool
	// diagnosis tells the user what a changed result means. Each variation adds one difference to those before it, so the first
	// that changes the result points to one cause.
	diagnosis string
}

var baseline = conditions{splits: 1, noCombiner: true}

const combinerDiagnosis = "The combiner may run any number of times, on any share of a key's values. " +
	"It must be associative, keep its keys, and write what the reducer reads."

const reducersDiagnosis = "A larger input gets more reducers, and each of them sees only some of the keys. " +
	"If the reducer groups lines by fewer fields than the key has, as after a --sort by several fields, " +
	"name those fields with --partition-fields. If it must see all keys, as for one total or one top ten, " +
	"ask for one reducer with -r 1, or in Go with Reducers(1). A reducer that gets no key must write nothing."

func hasCombiner(s *stepTrace) bool { return combines(s.code) }

// withReducers is the variation that gives n reducers to each step that leaves their number open.
func withReducers(n int) variation {
	return variation{
		printable.Count(n, "reducer"), conditions{splits: 1, noCombiner: true, reducers: n},
		func(s *stepTrace) bool { return s.anyReducers && len(s.reducers) != n }, reducersDiagnosis,
	}
}

var variations = []variation{
	{"the same run again", baseline, nil, "The job's code is not deterministic. Look for random numbers, the time, or the order of a hash table."},
	{"smaller splits", conditions{splits: 5, noCombiner: true}, nil, "The mapper carries something from one record to the next, so its output depends on where the splits end."},
	withReducers(1), withReducers(2), withReducers(7),
	{"one pass of the combiner", conditions{splits: 1}, hasCombiner, combinerDiagnosis},
	{"each key's first value in a spill of its own", conditions{splits: 1, spills: firstValuesApart}, hasCombiner, combinerDiagnosis},
	{"uneven spills in smaller splits", conditions{splits: 3, spills: unevenly}, hasCombiner, combinerDiagnosis},
	{
		"the maps in the opposite order", conditions{splits: 5, reversed: true},
		func(s *stepTrace) bool {
			return hasCombiner(s) && s.code.Combiner.Commutative && !s.code.NumbersRecords
		},
		"The combiner is declared commutative, but the order of its values matters.",
	},
}

// Check runs a job under different splits, reducer counts, spills and passes of its combiner, and writes a line for each.
// If the result changes it writes a small example, and returns ErrUnstable. The job's own output is left alone.
func Check(ctx context.Context, job *spec.Job, options Options) error {
	plain, err := firstTrial(ctx, job, options, baseline)
	if err != nil {
		return err
	}
	for _, step := range plain.steps {
		if step.note != "" {
			fmt.Fprintln(options.Out, step.note)
		}
	}
	options.Log = nil // the same lines again would only bury the verdict
	verdict := "The result was the same in every run."
	for _, v := range variations {
		if v.applies != nil && !slices.ContainsFunc(plain.steps, func(s *stepTrace) bool { return len(s.reducers) > 0 && v.applies(s) }) {
			continue
		}
		finding, rounded, err := v.compare(ctx, job, options, plain)
		if err != nil {
			return err
		}
		if finding != "" {
			fmt.Fprintf(options.Out, "CHANGED  %s\n\n%s", v.name, finding)
			return ErrUnstable
		}
		if rounded {
			v.name += ", but for the last digits of some fractions"
			verdict = "The result was the same in every run, but for the rounding of floating-point numbers."
		}
		fmt.Fprintf(options.Out, "same     %s\n", v.name)
	}
	_, err = fmt.Fprintln(options.Out, "\n"+verdict)
	return err
}

// compare runs the variation, and describes the first step whose result is not that of the plain run.
// If there is none, rounded says whether floating-point numbers differed in their last digits.
func (v variation) compare(ctx context.Context, job *spec.Job, options Options, plain *trial) (finding string, rounded bool, err error) {
	varied, err := runTrial(ctx, *job, options, v.conditions)
	if failure, ok := errors.AsType[*spec.Failure](err); ok && ctx.Err() == nil && (failure.Cause == spec.CauseTask || failure.Cause == spec.CauseData) {
		return fmt.Sprintf("The job failed, though it had succeeded before:\n%s\n%s\n", printable.Text(failure.Error()), v.diagnosis), false, nil
	}
	if err != nil {
		return "", false, err
	}
	for i, before := range plain.steps {
		// Compare only the last step if the number of reducers or of steps has changed. What an earlier step writes, such as
		// each reducer's top ten, may rightly depend on that.
		if (v.reducers > 0 || len(varied.steps) != len(plain.steps)) && i < len(plain.steps)-1 {
			continue
		}
		// A step that a plan has added is the program's own business: what it passes on may differ, as a keyed hash does.
		if !slices.ContainsFunc(job.Steps, func(s spec.Step) bool { return s.Name == before.Name }) {
			continue
		}
		after := varied.steps[i+len(varied.steps)-len(plain.steps)]
		want, err := before.result(ctx)
		if err != nil {
			return "", false, err
		}
		got, err := after.result(ctx)
		if err != nil {
			return "", false, err
		}
		what := "the output of step " + printable.Line(before.Name)
		if v.reducers > 0 { // Each key is now in another part.
			slices.Sort(want)
			slices.Sort(got)
			what += ", sorted"
		}
		if slices.EqualFunc(want, got, nearlySame) {
			rounded = rounded || !slices.Equal(want, got)
			continue
		}
		finding := difference(what, want, got)
		switch {
		case v.reducers > 0:
			finding += fmt.Sprintf("It had %s before, and has %d now.\n", printable.Count(len(want), "record"), len(got))
		case v.applies == nil && v.splits == baseline.splits:
			finding += mapperDifference(before, after)
		case v.applies != nil:
			finding += combinerFault(ctx, job, options, i)
		case before.code.Unsorted && combines(before.code):
			return finding + combinerFault(ctx, job, options, i) + "Either the fold is not associative, or: " + v.diagnosis + "\n", false, nil
		}
		return finding + v.diagnosis + "\n", false, nil
	}
	return "", rounded, nil
}

// difference shows the first place at which two lists of records differ.
func difference(what string, before, after []string) string {
	at := 0
	for at < len(before) && at < len(after) && nearlySame(before[at], after[at]) {
		at++
	}
	show := func(records []string) string {
		if at == len(records) {
			return "nothing"
		}
		return strings.ReplaceAll(short(records[at], 2*textWidth), `\t`, "\t")
	}
	return fmt.Sprintf("Record %d of %s:\n  before  %s\n  now     %s\n", at+1, what, show(before), show(after))
}

// mapperDifference shows a map that emitted other records for the same split, if there is one.
func mapperDifference(before, after *stepTrace) string {
	for i := range min(len(before.maps), len(after.maps)) {
		a, b := before.maps[i].emitted, after.maps[i].emitted
		if !slices.EqualFunc(a, b, sameRecord) {
			return difference("what the mapper emitted for "+before.maps[i].source, showAll(before.code, a), showAll(after.code, b))
		}
	}
	return ""
}

func sameRecord(a, b record) bool { return bytes.Equal(a.key, b.key) && bytes.Equal(a.value, b.value) }

func showAll(code *task.Step, records []record) []string {
	shown := make([]string, len(records))
	for i, r := range records {
		shown[i] = showRecord(code, r)
	}
	return shown
}

// combinerFault runs another trial to find a small example of what is wrong with a step's combiner. It returns "" if it finds
// none.
func combinerFault(ctx context.Context, job *spec.Job, options Options, step int) string {
	t, err := runTrial(ctx, *job, options, conditions{splits: 1, probeCombiner: true})
	if err != nil || step >= len(t.steps) {
		return ""
	}
	return t.steps[step].combinerFault
}

// firstValuesApart makes a combiner see a·(b·c), where one pass gives (a·b)·c, for every key with three values.
func firstValuesApart(records []record) [][]record {
	spills, seen := make([][]record, 2), map[string]bool{}
	for _, r := range records {
		spill := 0
		if seen[string(r.key)] {
			spill = 1
		}
		spills[spill], seen[string(r.key)] = append(spills[spill], r), true
	}
	return spills
}

func unevenly(records []record) [][]record {
	a, b := len(records)/7, len(records)*3/7
	return [][]record{records[:a], records[a:b], records[b:]}
}
