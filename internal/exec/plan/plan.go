// Package plan prepares a step to run: it validates the job, lists the step's input files, cuts them into splits, picks
// the number of reducers, and writes the plan file from which each map reads its input. Read plan.go first.
//
// The functions are safe for concurrent use. A Planner belongs to the goroutine of its attempt.
package plan

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/reuse"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// Planner does the work of a plan task.
type Planner struct {
	*task.State
	Options
	files *stepInputs
	cache *reuse.Planner // nil if the job has no cache
}

type Options struct {
	// Blobs is the folder of the job's blobs, and WriteBlob adds one to it.
	Blobs     string
	WriteBlob func(write func(io.Writer) error) (spec.Hash, error)
	// Compile returns the code of the attempt's step. It is called again when that step has been replaced.
	Compile func() (*task.Step, error)
	// SpillSize is how much of its sort buffer a map on this node fills before it spills.
	SpillSize int64
	// ScratchFree is the cluster's free scratch space, or 0 if that is unknown.
	ScratchFree int64
	// Slots is the cluster's number of slots, or 0 if that is unknown.
	Slots int
}

// New returns the planner of an attempt's step, and sets the attempt's Files to that step's inputs.
func New(state *task.State, options Options) *Planner {
	files := newStepInputs(state.Stores, state.Job, state.Attempt.Task.Step, options.Blobs)
	state.Files = files
	return &Planner{State: state, Options: options, files: files}
}

// stepWork is the inputs of a step's tasks, before they are written to the plan file.
type stepWork struct {
	maps, side []task.MapInput
	// stored is the input's size, and size an estimate of what that unpacks to.
	stored, size int64
	splitSize    int64
	// samples returns n small ranges of the input. Their places depend only on the input, so the partitions are repeatable.
	samples func(n int) ([]task.MapInput, error)
}

// Plan cuts the step's input into splits, picks its number of reducers, and writes the plan file. In a job's first step it
// also validates the job and, last of all, claims the job's output.
func (a *Planner) Plan(step *task.Step) error {
	defer a.KeepAlive()()
	stores, first := a.Stores, a.Attempt.Task.Step == 0
	if first {
		if err := checkDescription(a.Job); err != nil {
			return err
		}
		if err := checkInputs(a, stores, a.Job, 1); err != nil {
			return err
		}
	}
	var err error
	if a.Job.Cache != nil {
		if a.cache, err = reuse.NewPlanner(a.State); err != nil {
			return err
		}
	}
	if step, err = a.expand(step); err != nil {
		return err
	}
	if err := a.recall(step); err != nil {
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
	if a.Result.Plan, err = a.writeWork(step, work); err != nil || !first {
		return err
	}
	return commit.New(stores, a.Job).Claim(a)
}

func (a *Planner) planFiles(step *task.Step) (stepWork, error) {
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
	splitSize, limits := int64(a.Tuning.SplitSize), a.splitLimits(step, files)
	if splitSize == 0 && a.cache != nil {
		splitSize, limits.Ceiling = a.cache.SplitSize(), min(limits.Ceiling, a.cache.SplitCeiling())
	}
	if step.Cut != nil {
		splitSize = math.MaxInt64 // only the sizes are wanted
	}
	cut, err := format.CutUpTo(a, a.files, files, splitSize, limits)
	if err == nil && step.Cut != nil {
		cut.Splits, err = step.Cut(a.Context, a.files, files)
	} else if err == nil {
		cut, err = a.fitSplits(step, files, cut)
	}
	if err != nil {
		return stepWork{}, err
	}
	work := stepWork{maps: mapInputsOf(cut.Splits), side: mapInputsOf(side), stored: cut.Bytes, size: cut.Unpacked, splitSize: cut.SplitSize}
	for i, split := range cut.Splits {
		if len(split.Pieces) > 0 && split.Pieces[0].Path == cut.Unsplit {
			work.maps[i].Unsplit = cut.Unsplit
		}
	}
	work.samples = func(n int) ([]task.MapInput, error) {
		const stretch = 32 << 10
		splits, err := format.Samples(a, a.files, files, n, stretch)
		if step.RoughSample {
			splits = format.Rough(splits)
		}
		return mapInputsOf(splits), err
	}
	return work, nil
}

// splitLimits bounds the automatic split size.
func (a *Planner) splitLimits(step *task.Step, files []format.File) format.SplitLimits {
	limits := format.SplitLimits{Ceiling: format.UsualSplit, Fewest: format.FewMaps}
	switch combiner := step.Combiner; {
	case reducersOf(step, a.Tuning, 1) == 0:
	case combiner.InPlace: // a record costs so little that the keys which every map ships again can cost more than all its records
		limits.Ceiling, limits.Fewest = 8*format.UsualSplit, min(limits.Fewest, int64(a.Slots))
	case combiner.Fold != nil, combiner.FoldUint64 != nil, combiner.Stream != nil:
		limits.Ceiling *= 2 // the more a map reads, the more its keys repeat
	case slices.ContainsFunc(files, func(file format.File) bool { return file.Format.Kind == spec.Parquet }):
		limits.Ceiling /= 4 // as below, for rows that take two or three times their size in the file
	default:
		limits.Ceiling /= 2 // small enough for a single spill, even with little memory
	}
	return limits
}

// maxSamples is the most inputs that a sample task is asked to read.
const maxSamples = 4096

// mapInputsOf leaves a long list room for the samples, so that adding them does not copy it.
func mapInputsOf(splits []format.Split) []task.MapInput {
	inputs := make([]task.MapInput, len(splits), len(splits)+min(len(splits), 2*maxSamples))
	for i, split := range splits {
		inputs[i].Split = split
	}
	return inputs
}

func (a *Planner) planRows(step *task.Step) (stepWork, error) {
	rows, size, err := step.Generate(a.Context)
	if err != nil {
		return stepWork{}, err
	}
	work := stepWork{maps: make([]task.MapInput, len(rows)), size: size}
	all := task.Rows{Start: math.MaxInt64}
	for i, some := range rows {
		work.maps[i].Rows = some
		all = task.Rows{Start: min(all.Start, some.Start), End: max(all.End, some.End)}
	}
	work.samples = func(n int) (samples []task.MapInput, _ error) {
		const stretch = 256
		stride := max(stretch, (all.End-all.Start)/int64(n))
		for start := all.Start; start < all.End; start += min(stride, all.End-start) {
			samples = append(samples, task.MapInput{Rows: task.Rows{Start: start, End: start + min(stretch, all.End-start)}})
		}
		return samples, nil
	}
	return work, nil
}

func (a *Planner) writeWork(step *task.Step, work stepWork) (spec.Plan, error) {
	if len(work.maps) == 0 {
		work.maps = []task.MapInput{{Idle: true}}
	}
	bySize := cmp.Or(step.ReducersBySize, autoReducers(work.size))
	if a.cache != nil {
		bySize = a.cache.Reducers(bySize)
	}
	plan := spec.Plan{Maps: len(work.maps), Reducers: reducersOf(step, a.Tuning, bySize), InputBytes: work.stored}
	if err := a.checkPlan(step, plan); err != nil {
		return spec.Plan{}, err
	}
	if free := a.ScratchFree; plan.Reducers > 0 && free > 0 && work.size > free {
		a.Warn(fmt.Sprintf("scratch space looks short: step %s reads about %v, and %v is free. "+
			"Add a --scratch-dir, or try -D shuffle.compress=true", a.Step.Name, spec.Size(work.size), spec.Size(free)))
	}
	plan.Local = localMaps(work.maps)
	plan.Sampled = step.Ranged && step.Partition == nil && plan.Reducers > 1
	if a.cache != nil {
		if restore := a.cache.Finish(&plan, work.splitSize, work.maps, work.side); restore != nil {
			work.maps, work.side = restore, nil
		}
		if err := a.describeCache(); err != nil {
			return spec.Plan{}, err
		}
	}
	inputs := work.maps
	inputs = append(inputs, work.side...)
	if plan.Sampled {
		// No map starts until the sample task has read these places, so a step with few reducers gets few.
		samples, err := work.samples(min(max(16*plan.Reducers, 32), maxSamples))
		if err != nil {
			return spec.Plan{}, err
		}
		inputs = append(inputs, samples...)
	}
	var err error
	plan.Blob, err = a.WriteBlob(func(w io.Writer) error { return writePlan(w, inputs) })
	return plan, err
}

func (a *Planner) checkPlan(step *task.Step, plan spec.Plan) error {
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

func localMaps(maps []task.MapInput) map[string][]int {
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

func reducersOf(step *task.Step, tuning spec.Tuning, bySize int) int {
	switch {
	case step.Reduce == nil:
		return 0
	case step.Reducers > 0:
		return step.Reducers
	case tuning.Reducers != spec.AutoReducers:
		return tuning.Reducers
	}
	return bySize
}

// autoReducers gives the number of reducers for an input of that size. The formula is documented, and outputs depend on
// it. Up to 32 MiB there is one reducer. Up to 8 GiB there are two for every 256 MiB, rounded up: an even number keeps
// pairs of cores busy to the end. Above that the number grows with the square root of the size, since each reducer adds a
// segment to every map's output.
func autoReducers(size int64) int {
	if size <= 32<<20 {
		return 1
	}
	pairs := float64(size) / (256 << 20)
	pairs = min(pairs, math.Sqrt(32*pairs))
	return min(2*int(math.Ceil(pairs)), spec.MaxReducers)
}
