// Package explain owns the explain and check commands. Both run a job on a small input, or on a sample of a large one: explain
// shows its records at each stage, and check tests that its result does not depend on splits, spills or the number of reducers.
//
// Read trial.go first, then explain.go or check.go. The job's code runs in this process, and may change its current folder and
// environment, so the package is not safe for concurrent use.
package explain

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/shuffled/shuffled/internal/client/local"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
	"github.com/shuffled/shuffled/shuffle"
)

// Options say where a job's code and blobs are, and where to write.
type Options struct {
	Program task.Program
	// Worker, if set, starts a process that serves the program. It is for code that may end its process.
	Worker []string
	// Blobs is the folder that holds the blobs that the job names, if it names any.
	Blobs string
	// Out gets the explanation or the verdict, and Log what the job's commands log.
	Out, Log io.Writer
}

// conditions say how a trial differs from a normal run.
type conditions struct {
	// splits is about how many splits to cut each input into; 0 leaves a small input as the job would cut it.
	splits int
	// reversed feeds the splits in the opposite order to a step whose combiner is declared commutative.
	reversed   bool
	noCombiner bool
	// reducers, if above 0, is the number of reducers of each step whose number may vary.
	reducers int
	// inWorkers runs the job's code in worker processes, on the same sample, and keeps none of its records.
	inWorkers bool
	// spills, if set, cuts a map's records into spills, each of which is combined by itself first.
	spills func([]record) [][]record
	// keepStages records the sorted and the combined form of each map's output.
	keepStages bool
	// probeCombiner searches each map's records for a fault of the combiner.
	probeCombiner bool
}

// trial is one run of a job, through the real tasks, with each step's code wrapped so that its records are kept.
type trial struct {
	conditions
	program task.Program
	output  string
	engine  engine
	steps   []*stepTrace
	parts   []string // the names of the last step's
}

// stepTrace is what passed through a step.
type stepTrace struct {
	*spec.Step
	code *task.Step
	// anyReducers says that the step's result must not depend on its number of reducers.
	anyReducers bool
	// note says how the input differs from that of a real run, if it does.
	note     string
	maps     []mapTrace
	reducers []reduceTrace
	// combinerFault is a small example of a combiner's fault, if a probe found one.
	combinerFault string
}

type mapTrace struct {
	source string   // where its records came from
	inputs []string // the first few of them
	read   int
	// emitted is in the map's order; sorted and combined are by partition.
	emitted          []record
	sorted, combined [][]record
	output           []byte // in a map-only step
}

type reduceTrace struct {
	merged []record
	output []byte
}

// firstTrial runs the job's first trial. Code that exits or hangs would end or block this process without naming a record. So
// if the job has worker processes, it must first succeed in those.
func firstTrial(ctx context.Context, job *spec.Job, options Options, how conditions) (*trial, error) {
	if options.Worker != nil {
		quiet, apart := options, how
		quiet.Log, apart.inWorkers = nil, true
		if _, err := runTrial(ctx, *job, quiet, apart); err != nil {
			return nil, err
		}
	}
	return runTrial(ctx, *job, options, how)
}

// noRetries ends a trial at its first failure. A retry would hide code that fails only now and then.
var noRetries = spec.Settings{"map.attempts": "1", "reduce.attempts": "1", "storage.wait": "0s"}

// runTrial runs a job under the given conditions, into an output of its own.
func runTrial(ctx context.Context, job spec.Job, options Options, conditions conditions) (*trial, error) {
	scratch, err := tempdir.Make(os.TempDir())
	if err != nil {
		return nil, err
	}
	defer func() { _ = scratch.Remove() }() // what stays is removed by the next run
	dir := scratch.Path
	t := &trial{conditions: conditions, program: options.Program, output: filepath.Join(dir, "output"), engine: engine{dir: dir}}
	if t.engine.arena, err = shuffle.NewArena(engineMemory); err != nil {
		return nil, err
	}
	job.ID, job.Output, job.Aside, job.Steps = "", spec.Output{Path: t.output, Unmarked: true}, nil, slices.Clone(job.Steps)
	job.Settings, job.Cache = job.Settings.With(noRetries), nil
	for i := range job.Steps {
		job.Steps[i].Settings = job.Steps[i].Settings.With(noRetries)
		job.Steps[i].Write.Codec, job.Steps[i].Write.Lazy = "", false
	}
	where := local.Options{Blobs: options.Blobs, ScratchDirs: []string{dir}, Slots: 1}
	where.Log, where.Search = options.Log, true
	if t.inWorkers {
		where.Planner, where.Command = t.wrap, options.Worker
	} else {
		where.Program, where.Occupy = t.wrap, len(job.Files) > 0 || len(job.Env) > 0
	}
	if _, err := local.Run(ctx, &job, where); err != nil {
		return nil, err // the arena stays mapped: code that failed may have left goroutines that use it
	}
	t.steps = slices.DeleteFunc(t.steps, func(s *stepTrace) bool { return s.Replaced })
	entries, err := os.ReadDir(t.output)
	for _, entry := range entries {
		t.parts = append(t.parts, entry.Name())
	}
	return t, cmp.Or(err, t.engine.arena.Close())
}

// wrap is the trial's task.Program: the job's own, with its functions wrapped to keep their records and to apply the
// conditions. The trial has one slot, so no two tasks run at once.
func (t *trial) wrap(c *task.Context) (*task.Step, error) {
	code, err := t.program(c)
	if err != nil || c.Attempt.Task.Kind == spec.KindSample {
		return code, err
	}
	at := c.Attempt.Task.Step
	if c.Attempt.Task.Kind == spec.KindPlan { // Tasks may have revised the job's steps.
		t.steps = append(t.steps[:at], &stepTrace{})
		for i, trace := range t.steps {
			trace.Step = &c.Job.Steps[i]
		}
	}
	trace := t.steps[at]
	trace.code = code
	step := *code
	// A job that asks for one reducer means it to see all keys.
	trace.anyReducers = reduces(c, code) && code.Reducers == 0 && c.Tuning.Reducers != 1 && !code.OwnFormat
	if trace.anyReducers {
		step.Reducers = t.reducers
	}
	// An unsorted step keeps its fold, since without it the reducer would see a key more than once.
	if t.noCombiner && !code.Unsorted {
		step.Combiner = shuffle.Combiner{}
	}
	step.Cut = func(c *task.Context, store format.Store, files []format.File) ([]format.Split, error) {
		return t.cut(c, trace, store, files)
	}
	if code.Generate != nil {
		step.Generate = func(c *task.Context) ([]task.Rows, int64, error) { return t.generate(c, trace) }
	}
	step.Map = func(c *task.Context, in *task.Input, out *shuffle.Collector) error {
		return t.runMap(c, trace, in, out)
	}
	if code.MapOnly != nil {
		step.MapOnly = func(c *task.Context, in *task.Input, out *task.Output) error {
			return tee(out, &trace.mapOf(c).output, func() error { return code.MapOnly(c, in, out) })
		}
	}
	if code.Reduce != nil {
		step.Reduce = func(c *task.Context, in *shuffle.Stream, out *task.Output) error {
			return t.reduce(c, trace, in, out)
		}
	}
	return &step, nil
}

func (s *stepTrace) mapOf(c *task.Context) *mapTrace { return &s.maps[c.Attempt.Task.Index] }

func (t *trial) runMap(c *task.Context, trace *stepTrace, in *task.Input, out *shuffle.Collector) (err error) {
	m, code := trace.mapOf(c), trace.code
	m.emitted, err = t.engine.collectAndSort(c, shuffle.Options{Unsorted: true}, func(collector *shuffle.Collector) error {
		return code.Map(c, in, collector)
	})
	if err != nil {
		return err
	}
	records := m.emitted
	switch {
	case t.keepStages:
		err = t.recordStages(c, m, code)
	case t.probeCombiner && combines(code) && trace.combinerFault == "":
		trace.combinerFault, err = t.engine.findCombinerFault(c, code, records)
	case t.spills != nil && combines(code):
		records, err = t.engine.combineEach(c, code, t.spills(records))
	}
	return cmp.Or(err, replay(records)(out))
}

// recordStages records what the collector makes of each partition of a map's records, without and with the combiner.
func (t *trial) recordStages(c *task.Context, m *mapTrace, code *task.Step) (err error) {
	partitions := make([][]record, c.Reducers)
	for i := range m.emitted {
		r := &m.emitted[i]
		if r.partition = c.PartitionOf(r.key); r.partition < 0 || r.partition >= c.Reducers {
			return nil // the collector refuses it
		}
		partitions[r.partition] = append(partitions[r.partition], *r)
	}
	m.sorted, m.combined = make([][]record, c.Reducers), make([][]record, c.Reducers)
	for i, records := range partitions {
		if m.sorted[i], err = t.engine.collectAndSort(c, shuffle.Options{Unsorted: code.Unsorted}, replay(records)); err != nil {
			return err
		}
		if m.combined[i], err = t.engine.combineEach(c, code, [][]record{records}); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) reduce(c *task.Context, trace *stepTrace, in *shuffle.Stream, out *task.Output) error {
	merged, err := drain(in)
	if err != nil {
		return err
	}
	if trace.reducers == nil {
		trace.reducers = make([]reduceTrace, c.Reducers)
	}
	r := &trace.reducers[c.Attempt.Task.Index]
	r.merged = merged
	return attempt.Sort(c, t.engine.options(shuffle.Options{Unsorted: trace.code.Unsorted}), trace.code.Group, replay(merged),
		func(again *shuffle.Stream, _ int64) error {
			return tee(out, &r.output, func() error { return trace.code.Reduce(c, again, out) })
		})
}

// tee keeps a copy of what write puts into out.
func tee(out *task.Output, kept *[]byte, write func() error) error {
	var copied bytes.Buffer
	part := out.Writer
	defer func() { out.Writer, *kept = part, slices.Concat(out.Header(), copied.Bytes()) }()
	out.Writer = bufio.NewWriter(io.MultiWriter(part, cappedBuffer{&copied}))
	return cmp.Or(write(), out.FinishRecords(), out.Flush())
}

// cappedBuffer refuses to grow past the limit of what is kept.
type cappedBuffer struct{ buffer *bytes.Buffer }

func (c cappedBuffer) Write(data []byte) (int, error) {
	if c.buffer.Len()+len(data) > maxKept {
		return 0, sampleTooLarge()
	}
	return c.buffer.Write(data)
}
