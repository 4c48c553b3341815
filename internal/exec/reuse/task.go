package reuse

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/cache"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// Task is the use of the cache by a sample, map, reduce or publish task.
type Task struct {
	*task.State
	order  spec.Assignment
	folder *cache.Folder
	// dir is the attempt's scratch folder, where a map leaves its output.
	dir string
}

// NewTask returns nil if the attempt's step has no cache. The methods of a nil Task only do the task's work.
func NewTask(state *task.State, order spec.Assignment, dir string) *Task {
	if state.Job.Cache == nil || state.Step.Cache == nil {
		return nil
	}
	return &Task{state, order, folderOf(state, state.Step.Cache.Allowed), dir}
}

// Lacks names the shipped files that the attempt's working folder must not have, since they are not in its fingerprint.
func (t *Task) Lacks() []string {
	switch {
	case t == nil || t.Attempt.Task.Kind == spec.KindPlan:
		return nil
	case t.Attempt.Task.Kind == spec.KindReduce:
		return t.Step.Cache.ReduceLacks
	}
	return t.Step.Cache.MapLacks
}

// release identifies this worker's program.
func (t *Task) release() (string, error) {
	if planned := t.Step.Cache; planned.Binary != "" && planned.Binary == binaryIdentity(t.Node) {
		return planned.Release, nil
	}
	return release()
}

// ErrInspected ends a job that only asks what the cache holds, at the first task that has work to do.
var ErrInspected = spec.Failf(spec.CauseRequest, "the cache has been inspected")

// outcome is the last frame of a task's entry.
type outcome struct {
	Result spec.Result
	// Place is what the task's code has asked about its number, which must be true of any task that reuses the entry.
	Place task.Place
}

// Ranges returns the key ranges that an earlier run has left, or else calls sample and keeps its result.
func (t *Task) Ranges(sample func() ([]byte, error)) ([]byte, error) {
	if t == nil {
		return sample()
	} else if t.Job.Cache.Inspect {
		return nil, ErrInspected
	}
	ranges, err := cache.Get[[]byte](t, t.folder, t.Step.Cache.Ranges, true)
	if err == nil {
		return ranges, nil
	}
	if ranges, err = sample(); err == nil {
		warnIfNotKept(t.State, cache.Put(t, t.folder, t.Step.Cache.Ranges, ranges))
	}
	return ranges, err
}

// Map restores a map's output from the cache. If that fails, it calls run and keeps the output.
func (t *Task) Map(code *task.Step, input task.MapInput, run func() error) error {
	if t == nil {
		return run()
	} else if t.Job.Cache.Inspect && (t.Reducers > 0 || t.IsLastStep()) {
		return ErrInspected
	}
	own, err := t.release()
	if err != nil {
		return err
	}
	if own != t.Step.Cache.Release {
		defer t.spoilStep()
	}
	name := mapEntry(own, input, t.order.Ranges)
	err = t.restore(name, code, "")
	switch {
	case t.Job.Cache.Inspect && err != nil:
		return ErrInspected
	case t.Job.Cache.Inspect: // The plan has counted it.
		return nil
	case err == nil:
		t.Result.Counters[spec.CachedMaps] = 1
		return nil
	}
	if err := t.keep(name, code, input.Cache, run); err != nil {
		return err
	}
	if errors.Is(err, cache.ErrDamaged) {
		t.Result.Warnings = append(t.Result.Warnings, warningPrefix+"a map's entry was damaged, so the map ran again")
	}
	return nil
}

// ErrUnreadable is the error of a reducer that was to restore its parts from the cache, and cannot. Its step must start again.
var ErrUnreadable = errors.New("the step's result in the cache cannot be read")

// Reduce calls run and keeps the parts that it writes. In a step that has no maps, it restores them instead.
func (t *Task) Reduce(code *task.Step, run func() error) error {
	switch {
	case t == nil:
		return run()
	case t.Job.Cache.Inspect && (t.Maps > 0 || t.IsLastStep()):
		return ErrInspected
	case t.Maps > 0:
		if own, _ := t.release(); own != t.Step.Cache.Release {
			return run()
		}
		return t.keep(t.reducerEntry(t.Attempt.Task.Index), code, task.CacheInput{}, run)
	}
	inputs, err := t.ReadPlan(t.Attempt.Task.Index, 1)
	if err != nil {
		return err
	}
	kept := inputs[0].Cache
	if err := t.restore(kept.Key, code, kept.Receipt); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	t.Result = spec.Result{Counters: spec.Counters{}, Receipt: t.Result.Receipt, Cached: true}
	if kept.Totals != nil {
		t.Result.Counters, t.Result.UserCounters, t.Result.Warnings = kept.Totals.Counters, kept.Totals.UserCounters, kept.Totals.Warnings
	}
	return nil
}

// restore makes a task's entry the attempt's output and result. If receipt is given, the entry must be of the attempt that had it.
// After an error, nothing is left of the entry.
func (t *Task) restore(name string, code *task.Step, receipt string) error {
	defer t.KeepAlive()()
	r := t.newRestorer(code)
	defer r.discard()
	if err := t.folder.Read(t, name, !t.Job.Cache.Inspect, r.add); err != nil {
		return err
	}
	if !r.outcome.Place.Fits(t.Attempt.Task.Index) && !leftOut("the number that a map asked for") || receipt != "" && receipt != r.outcome.Result.Receipt {
		return errors.New("the entry is of another task")
	}
	result := r.outcome.Result
	result.Cached, result.Counters = true, maps.Collect(maps.All(result.Counters))
	if err := r.finish(&result); err != nil {
		return err
	}
	t.Result = result
	return nil
}

// shuffles reports whether the attempt leaves its output for reducers, and writes no parts.
func (t *Task) shuffles() bool { return t.Attempt.Task.Kind == spec.KindMap && t.Reducers > 0 }

// keep calls run, and writes the attempt's output and result to an entry.
func (t *Task) keep(name string, code *task.Step, input task.CacheInput, run func() error) error {
	var entry *cache.Writer
	if !t.shuffles() {
		entry = t.folder.Create(t, name)
		defer entry.Discard()
		t.Recorder = &recorder{entry: entry, stem: t.PartName(code)}
	}
	if err := run(); err != nil {
		return err
	}
	if err := t.CheckCounters(); err != nil {
		return err
	}
	defer t.KeepAlive()()
	if why := t.unrepeatable(input); why != "" {
		t.spoilStep()
		t.Result.Warnings = append(t.Result.Warnings, warningPrefix+"some work was not kept, since "+why)
		return nil
	}
	if t.shuffles() {
		entry = t.folder.Create(t, name)
		defer entry.Discard()
		if err := t.copyMapOutput(entry); err != nil {
			warnIfNotKept(t.State, err)
			return nil
		}
	}
	own := t.Result
	t.Result.Warnings = slices.Clone(own.Warnings)
	t.AddUserCounters()
	cache.WriteJSON(entry, outcomeTag, 0, outcome{t.Result, t.Place()})
	t.Result = own
	warnIfNotKept(t.State, entry.Close())
	return nil
}

func (t *Task) copyMapOutput(entry *cache.Writer) error {
	file, err := os.Open(shuffle.OutputPath(t.dir))
	if err != nil {
		return err
	}
	defer file.Close()
	return copyInto(entry, file, t.ReportProgress)
}

// unrepeatable says why a task that has just finished may have read something else than its fingerprint says. It returns "" if it has not.
func (t *Task) unrepeatable(input task.CacheInput) string {
	if leftOut("the check after a task") {
		return ""
	}
	if t.Result.Counters[spec.SkippedFiles] > 0 {
		return "it skipped a file that may be readable next time"
	}
	for _, planned := range input.Files {
		if now, err := t.Stores.Stat(t, planned.Path); err != nil || now.Version != planned.Version || !now.Changed.Equal(planned.Changed) {
			return "an input file changed while the job ran"
		}
	}
	for path, planned := range t.Step.Cache.Scripts {
		if contentOf(path) != planned {
			return path + " changed while the job ran, or differs between nodes"
		}
	}
	if depended, _, err := dependencies(t, t.Stores, t.Job.Cache.DependsOn); err != nil || digest(depended) != t.Step.Cache.Dependencies {
		return "a file of --depends-on changed while the job ran"
	}
	return ""
}

// stepEntry is a finished step. Its reducers' entries are not named by their fingerprints, and are used only all together: if the
// maps are not deterministic, the reducers of two runs may have seen different records.
type stepEntry struct {
	Reducers []keptReducer
	// Totals holds the step's counters and warnings.
	Totals spec.Result
}

// keptReducer names a reducer's entry. The receipt tells the winner's from one that another attempt has put in its place.
type keptReducer struct{ Entry, Receipt string }

func (t *Task) reducerEntry(index int) string {
	return cache.Reducers + "/" + digest([]any{t.Step.Cache.Result, t.Job.ID, t.Attempt.Task.Step, index})
}

// spoilStep tells the publish task not to keep the step, whose result may not be what its fingerprint says.
func (t *Task) spoilStep() { t.Result.Counters[spec.UncachedTasks] = 1 }

// Publish keeps the step, whose tasks have all won.
func (t *Task) Publish() {
	if t == nil || t.Maps == 0 || t.Reducers == 0 || t.order.Totals == nil || t.order.Totals.Counters[spec.UncachedTasks] > 0 {
		return
	}
	kept := stepEntry{Totals: *t.order.Totals}
	for _, id := range []string{
		spec.TotalLaunchedMaps, spec.TotalLaunchedReduces, spec.NumFailedMaps, spec.NumFailedReduces, spec.NumKilledMaps,
		spec.NumKilledReduces, spec.DataLocalMaps, spec.FailedShuffle,
	} {
		delete(kept.Totals.Counters, id)
	}
	kept.Totals.Warnings = slices.DeleteFunc(kept.Totals.Warnings, func(warning string) bool { return strings.HasPrefix(warning, warningPrefix) })
	for i, receipt := range t.order.Receipts {
		kept.Reducers = append(kept.Reducers, keptReducer{t.reducerEntry(i), receipt})
	}
	warnIfNotKept(t.State, cache.Put(t, t.folder, t.Step.Cache.Result, kept))
}
