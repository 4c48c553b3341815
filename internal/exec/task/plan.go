package task

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
)

// stepWork is a step's work, before it is written down.
type stepWork struct {
	maps, side []mapInput
	// stored is the input's size, and size an estimate of what that unpacks to.
	stored, size int64
	// samples returns that many stretches of the input, at places that depend on nothing else.
	samples func(n int) ([]mapInput, error)
}

// plan cuts the step's input, and picks its reducer count. The first step's also claims the job's output, once
// nothing else is wrong.
func (a *attempt) plan(step *Step) error {
	defer a.keepAlive()()
	stores, first := a.runner.connections.stores, a.Attempt.Task.Step == 0
	if first {
		if err := checkDescription(a.Job); err != nil {
			return err
		}
		if err := checkInputs(a, stores, a.Job, 1); err != nil {
			return err
		}
	}
	step, err := a.expand(step)
	if err != nil {
		return err
	}
	cutInput := a.planFiles
	if step.Generate != nil {
		cutInput = a.planRows
	}
	work, err := cutInput(step)
	if err != nil {
		return err
	}
	if a.result.Plan, err = a.writeWork(step, work); err != nil || !first {
		return err
	}
	return commit.New(stores, a.Job).Claim(a)
}

func (a *attempt) planFiles(step *Step) (stepWork, error) {
	files, err := a.files.list(a)
	if err == nil {
		err = refuseForeign(files, a.Tuning)
	}
	var side []format.Split
	if err == nil && step.Divide != nil {
		files, side, err = step.Divide(a.Context, a.files, files)
	}
	if err != nil {
		return stepWork{}, err
	}
	if warning := a.files.leftOutWarning(files); warning != "" {
		a.Warn(warning)
	}
	splitSize := int64(a.Tuning.SplitSize)
	if step.Cut != nil {
		splitSize = math.MaxInt64 // only the sizes are wanted
	}
	cut, err := format.CutUpTo(a, a.files, files, splitSize, splitCeiling(step, a.Tuning))
	if err == nil && step.Cut != nil {
		cut.Splits, err = step.Cut(a.Context, a.files, files)
	}
	if err != nil {
		return stepWork{}, err
	}
	work := stepWork{maps: mapInputsOf(cut.Splits), side: mapInputsOf(side), stored: cut.Bytes, size: cut.Unpacked}
	for i, split := range cut.Splits {
		if len(split.Pieces) > 0 && split.Pieces[0].Path == cut.Unsplit {
			work.maps[i].Unsplit = cut.Unsplit
		}
	}
	work.samples = func(n int) ([]mapInput, error) {
		const stretch = 32 << 10
		splits, err := format.Samples(a, a.files, files, n, stretch)
		return mapInputsOf(splits), err
	}
	return work, nil
}

// splitCeiling bounds the automatic split size.
func splitCeiling(step *Step, tuning spec.Tuning) int64 {
	switch combiner := step.Combiner; {
	case reducersOf(step, tuning, 0) == 0:
		return format.UsualSplit
	case combiner.Fold != nil, combiner.FoldUint64 != nil, combiner.Stream != nil:
		return 2 * format.UsualSplit // the more a map reads, the more its keys repeat
	}
	return format.UsualSplit / 2 // which spills once even in little memory
}

func mapInputsOf(splits []format.Split) []mapInput {
	inputs := make([]mapInput, len(splits))
	for i, split := range splits {
		inputs[i].Split = split
	}
	return inputs
}

func (a *attempt) planRows(step *Step) (stepWork, error) {
	rows, size, err := step.Generate(a.Context)
	if err != nil {
		return stepWork{}, err
	}
	work := stepWork{maps: make([]mapInput, len(rows)), size: size}
	all := Rows{Start: math.MaxInt64}
	for i, some := range rows {
		work.maps[i].Rows = some
		all = Rows{min(all.Start, some.Start), max(all.End, some.End)}
	}
	work.samples = func(n int) (samples []mapInput, _ error) {
		const stretch = 256
		stride := max(stretch, (all.End-all.Start)/int64(n))
		for start := all.Start; start < all.End; start += min(stride, all.End-start) {
			samples = append(samples, mapInput{Rows: Rows{start, start + min(stretch, all.End-start)}})
		}
		return samples, nil
	}
	return work, nil
}

func (a *attempt) writeWork(step *Step, work stepWork) (spec.Plan, error) {
	if len(work.maps) == 0 {
		work.maps = []mapInput{{Idle: true}}
	}
	plan := spec.Plan{Maps: len(work.maps), Reducers: reducersOf(step, a.Tuning, work.size), InputBytes: work.stored}
	if err := a.checkPlan(step, plan); err != nil {
		return spec.Plan{}, err
	}
	if free := a.request.ScratchFree; plan.Reducers > 0 && free > 0 && work.size > free {
		a.Warn(fmt.Sprintf("scratch space looks short: step %s reads about %v, and %v is free. "+
			"Add a --scratch-dir, or try -D shuffle.compress=true", a.Step.Name, spec.Size(work.size), spec.Size(free)))
	}
	plan.Local = localMaps(work.maps)
	inputs := slices.Concat(work.maps, work.side)
	if plan.Sampled = step.Ranged && step.Partition == nil && plan.Reducers > 1; plan.Sampled {
		samples, err := work.samples(min(max(16*plan.Reducers, 64), 4096))
		if err != nil {
			return spec.Plan{}, err
		}
		inputs = append(inputs, samples...)
	}
	var err error
	plan.Blob, err = a.request.writeBlob(func(w io.Writer) error { return writePlan(w, inputs) })
	return plan, scratchFailure(err)
}

func (a *attempt) checkPlan(step *Step, plan spec.Plan) error {
	switch maps, reducers := plan.Maps, plan.Reducers; {
	case reducers == 0 && step.MapOnly == nil:
		return spec.Failf(spec.CauseRequest, "step %s cannot run without reducers: leave out -r 0", a.Step.Name)
	case maps > spec.MaxMaps:
		return spec.Failf(spec.CauseRequest, "%d maps are past the limit of %d in a step: raise --split-size", maps, spec.MaxMaps)
	case reducers > spec.MaxReducers:
		return spec.Failf(spec.CauseRequest, "%d reducers are past the limit of %d in a step", reducers, spec.MaxReducers)
	case int64(maps)*int64(reducers) > spec.MaxSegments:
		return spec.Failf(spec.CauseRequest, "%d maps times %d reducers are past the limit of %d in a step: "+
			"raise --split-size or lower --reducers", maps, reducers, spec.MaxSegments)
	}
	return nil
}

func localMaps(maps []mapInput) map[string][]int {
	var local map[string][]int
	for i, input := range maps {
		for _, host := range input.Split.Hosts {
			if local == nil {
				local = map[string][]int{}
			}
			local[host] = append(local[host], i)
		}
	}
	return local
}

func reducersOf(step *Step, tuning spec.Tuning, size int64) int {
	switch {
	case step.Reduce == nil:
		return 0
	case step.Reducers > 0:
		return step.Reducers
	case tuning.Reducers != spec.AutoReducers:
		return tuning.Reducers
	}
	return autoReducers(size)
}

// autoReducers is the published formula, which the output's bytes depend on. Up to 32 MiB there is one reducer.
// Up to 8 GiB there are two for each 256 MiB begun: an even number keeps pairs of cores busy to the end. From there
// the count grows with the square root of the size, since every reducer costs every map a segment.
func autoReducers(size int64) int {
	if size <= 32<<20 {
		return 1
	}
	pairs := float64(size) / (256 << 20)
	pairs = min(pairs, math.Sqrt(32*pairs))
	return min(2*int(math.Ceil(pairs)), spec.MaxReducers)
}
