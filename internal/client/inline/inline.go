// Package inline runs a job from start to end inside the calling program, over the same tasks that a node runs.
// It has no scheduler: a step's tasks go through a few slots in order, and the first failure ends the job.
// Run is safe for concurrent use, unless it is told to occupy the process.
package inline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/plan"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
)

// Options say how to run a job. One of Program and Worker is required.
type Options struct {
	// Program runs in this process, where no time-out or memory limit can stop it.
	Program task.Program
	// Occupy lets Program's attempts change this process's current folder and environment. It allows one slot only.
	Occupy bool
	// Worker is the command line of worker processes, which take Program's place.
	Worker []string
	// Planner, if set, plans the steps in this process, whichever runs the other tasks.
	Planner task.Program

	// Blobs is the folder that holds the blobs that the job names, if it names any. The run adds its own.
	Blobs string
	// ScratchDir is where the run makes a folder for itself. The default is the system's temporary folder.
	ScratchDir string
	// Slots is the number of attempts at once. The default is the number of processors.
	Slots int
	// Memory is for the buffers of all slots together. The default is 256 MiB for each.
	Memory int64
	// Search makes a task that fails look for the line or the key that is to blame. It slows the tasks that succeed.
	Search bool
	// Log gets what the attempts log, one write at a time.
	Log io.Writer
}

const (
	nodeName   = "local"
	slotMemory = 256 << 20
)

// run is one job's run.
type run struct {
	Options
	job         *spec.Job
	dir         string
	description spec.Hash
	slots       []slot

	mu     sync.Mutex // guards Log too
	status spec.Status
	serial uint64
}

// Run validates a job, runs it, and leaves nothing behind but its output. If the job fails or ctx ends before
// publishing has begun, the output is as it was, and the error is the status's *spec.Failure.
func Run(ctx context.Context, job *spec.Job, options Options) (spec.Status, error) {
	r := newRun(*job, options)
	err := r.execute(ctx)
	r.status.State, r.status.Ended = spec.Succeeded, time.Now()
	if err == nil {
		return r.status, nil
	}
	failure, ok := errors.AsType[*spec.Failure](err)
	if !ok {
		failure = spec.Failf(spec.CauseTask, "%v", err)
	}
	r.status.State = spec.Failed
	if ctx.Err() != nil {
		r.status.State, failure = spec.Cancelled, spec.Failf(spec.CauseTask, "the job was cancelled")
	}
	for i := range r.status.Steps {
		if step := &r.status.Steps[i]; step.State == spec.Running {
			step.State = r.status.State
		}
	}
	r.status.Failure, r.status.Error = failure, failure.Error()
	return r.status, failure
}

func newRun(job spec.Job, options Options) *run {
	job.ID = cmp.Or(job.ID, spec.NewJobID())
	options.Slots = cmp.Or(options.Slots, runtime.GOMAXPROCS(0))
	if options.Occupy {
		options.Slots = 1
	}
	options.Memory = cmp.Or(options.Memory, int64(options.Slots)*slotMemory)
	now := time.Now()
	r := &run{Options: options, job: &job, slots: make([]slot, options.Slots), status: spec.Status{
		ID: job.ID, Name: job.Name, Output: job.Output.Path, Submitted: now, Started: now, Totals: noTotals(),
	}}
	for _, step := range job.Steps {
		r.status.Steps = append(r.status.Steps, spec.StepStatus{Name: step.Name, Builtin: step.Program.Builtin, State: spec.Queued, Totals: noTotals()})
	}
	return r
}

func noTotals() spec.Totals {
	return spec.Totals{Counters: spec.NewCounters(), UserCounters: spec.UserCounters{}}
}

func (r *run) execute(ctx context.Context) (err error) {
	if r.job.Output.Path == "" {
		return spec.Failf(spec.CauseRequest, "the job has no output folder")
	}
	tuning, err := r.job.Settings.Tuning()
	if err != nil {
		return spec.Failf(spec.CauseRequest, "%v", err)
	}
	stores := store.New(store.Options{S3InstanceRole: tuning.S3InstanceRole, Files: tuning.Files})
	defer stores.Close()
	if err := plan.Validate(ctx, stores, r.job); err != nil {
		return err
	}
	scratch, err := tempdir.Make(cmp.Or(r.ScratchDir, os.TempDir()))
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Remove() }() // what stays is removed by the next run
	if err := r.prepare(scratch.Path); err != nil {
		return spec.Failf(spec.CauseDisk, "cannot use the scratch folder: %v", err)
	}

	release, err := commit.New(stores, r.job).Hold(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, release()) }()
	defer r.closeSlots()
	for i := range r.job.Steps {
		if err := r.runStep(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

// prepare makes the run's paths absolute, since attempts change folder, and puts the description among the blobs.
func (r *run) prepare(dir string) (err error) {
	if r.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if r.Blobs, err = filepath.Abs(cmp.Or(r.Blobs, r.dir)); err != nil {
		return err
	}
	r.description, err = attempt.WriteBlob(r.Blobs, false, func(w io.Writer) error { return json.NewEncoder(w).Encode(r.job) })
	if err != nil {
		return fmt.Errorf("writing the job's description: %w", err)
	}
	return nil
}
