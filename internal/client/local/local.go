// Package local runs one job on this machine, for `shuffled run`, for a Go job that is run by itself, and for explain
// and check. It uses a cluster's scheduler and agent, so retries, limits and failures are the same as there.
// The scheduler's log is a function call and its link to the agent a pipe: there is no Raft, gossip or port.
//
// Read local.go first. A Job is safe for concurrent use. So is Run, unless Options.Occupy is set.
package local

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/agent"
	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/history"
	"github.com/shuffled/shuffled/internal/exec/plan"
	"github.com/shuffled/shuffled/internal/sched/driver"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
)

type Options struct {
	// Workers says where the job's code runs. Its Log need not be safe for concurrent use.
	agent.Workers
	// Blobs is the folder that holds the blobs that the job names, if it names any. The job's tasks add theirs.
	Blobs string
	// ScratchDirs are where the job makes folders for itself. The default is a temporary folder on a disk.
	ScratchDirs []string
	// Slots is the number of attempts at once. The default is the number of processors.
	Slots int
	// Memory is for all slots together. The default is 256 MiB for each.
	Memory int64
	// Logger, if set, gets the scheduler's and the agent's own messages.
	Logger *slog.Logger
}

const (
	nodeName   = "local"
	slotMemory = 256 << 20
)

func (o *Options) slots() int {
	if o.Occupy {
		return 1
	}
	return cmp.Or(o.Slots, runtime.GOMAXPROCS(0))
}

func (o *Options) memory() int64 { return cmp.Or(o.Memory, int64(o.slots())*slotMemory) }

// LimitLists returns a context for checking a job, in which a list of files may take the most memory that its plan task can get.
func (o *Options) LimitLists(ctx context.Context) context.Context {
	return store.WithListRoom(ctx, o.memory()+spec.MinBuffers)
}

// Job is a job that has been started on this machine. It must be closed.
type Job struct {
	ID      string
	leader  *driver.Leader
	agent   *agent.Agent
	closers []func() error
}

// Run validates a job, runs it to its end, and leaves nothing behind but its output. If ctx ends, the job is cancelled.
// The error is a *spec.Failure if the job was refused, failed or was cancelled.
func Run(ctx context.Context, job *spec.Job, options Options) (status spec.Status, err error) {
	stores := describe.Stores(job, store.Options{})
	defer stores.Close()
	if err := plan.Validate(options.LimitLists(ctx), stores, job); err != nil {
		return status, err
	}
	j, err := Start(ctx, *job, stores, options)
	if err != nil {
		return status, err
	}
	defer func() { err = cmp.Or(err, j.Close()) }()
	if status, err = j.Watch(ctx, j.ID, func(spec.Status) {}); err != nil {
		ctx = context.WithoutCancel(ctx)
		if _, err = j.Cancel(ctx, j.ID); err == nil {
			status, err = j.Watch(ctx, j.ID, func(spec.Status) {})
		}
	}
	if err != nil || status.State == spec.Succeeded {
		return status, err
	}
	status.Failure = cmp.Or(status.Failure, spec.Failf(spec.CauseTask, "the job was %s", status.State))
	return status, status.Failure
}

// Start claims the output of a job that has been validated, and starts it. Ctx bounds only the start.
// Stores must stay open until the job is closed.
func Start(ctx context.Context, job spec.Job, stores *store.Client, options Options) (*Job, error) {
	job.ID, job.Output.Local = cmp.Or(job.ID, spec.NewJobID()), true
	j := &Job{ID: job.ID}
	if err := j.start(ctx, &job, stores, options); err != nil {
		_ = j.Close() // err is the one to report
		return nil, err
	}
	return j, nil
}

func (j *Job) start(ctx context.Context, job *spec.Job, stores *store.Client, options Options) error {
	outline, err := driver.Outline(job)
	if err != nil {
		return err
	}
	if j.agent, err = j.newAgent(options); err != nil {
		return err
	}
	outline.Description, err = attempt.WriteBlob(j.agent.BlobDir(j.ID), false, func(w io.Writer) error { return json.NewEncoder(w).Encode(job) })
	if err != nil {
		return spec.Failf(spec.CauseDisk, "cannot write the job's description in the scratch folder: %v", err)
	}
	// The claim is tied to this process, so that the next command can clean up if this one is killed.
	release, err := commit.New(stores, job).ClaimForProcess(ctx)
	if err != nil {
		return err
	}
	j.closers = append(j.closers, release)
	if err := ctx.Err(); err != nil {
		return err
	}
	j.startScheduler()
	_, err = j.leader.Accept(ctx, j.ID, outline)
	return err
}

// newAgent makes the job's folders, and an agent that uses them. Their paths are absolute, since attempts change folder.
func (j *Job) newAgent(options Options) (*agent.Agent, error) {
	var dirs, scratchDirs []string
	for _, parent := range disk.RunScratch(options.ScratchDirs) {
		dir, err := tempdir.Make(parent)
		if err != nil {
			return nil, err
		}
		j.closers = append(j.closers, dir.Remove)
		dirs, scratchDirs = append(dirs, dir.Path), append(scratchDirs, filepath.Join(dir.Path, "scratch"))
	}
	blobs, err := filepath.Abs(cmp.Or(options.Blobs, dirs[0]))
	if err != nil {
		return nil, err
	}
	scratch, err := agent.NewScratch(scratchDirs, "")
	if err != nil {
		return nil, err
	}
	if options.Log != nil {
		options.Log = &lockedWriter{to: options.Log}
	}
	return agent.New(agent.Options{
		Name: nodeName, BlobDir: func(string) string { return blobs }, History: history.History{Root: filepath.Join(dirs[0], "logs")},
		Scratch: scratch, Workers: options.Workers, Slots: options.slots(), Memory: options.memory(),
		Logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
	}), nil
}

// startScheduler starts a leader whose term lasts until Close, and links the agent to it.
func (j *Job) startScheduler() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	j.closers = append(j.closers, func() error {
		stop()
		running.Wait()
		return nil
	})
	machine := state.NewMachine()
	j.leader = &driver.Leader{Name: nodeName, Log: directLog{machine}, Machine: machine, Logger: j.agent.Logger}
	running.Go(func() { j.leader.Lead(ctx, 1) })
	for !j.leader.Leading() {
		runtime.Gosched() // With an empty state, the term begins at once.
	}
	node := driver.NewNode(nodeName, nodeName, j.agent)
	running.Go(func() {
		node.Run(ctx, func() {
			ours, theirs := net.Pipe()
			running.Go(func() { j.leader.Serve(theirs) })
			_ = node.Follow(ctx, ours) // The link times out if the process is suspended, and Run then makes a new one.
		})
	})
}

// Close stops the job's workers, undoes an output that was not published, and removes the job's folders.
func (j *Job) Close() (err error) {
	for _, closer := range slices.Backward(j.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// directLog applies each entry at once, and keeps none.
type directLog struct{ machine *state.Machine }

func (l directLog) Propose(_ context.Context, entry []byte) ([]byte, error) {
	return l.machine.Apply(entry), nil
}

func (directLog) VerifyLeader(context.Context) error { return nil }

type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(data)
}

// The methods below match those of a cluster's HTTP client, so that commands follow both kinds of job alike.

const watchPeriod = 250 * time.Millisecond

// Watch passes the job's status to observe a few times a second, and returns the last once the job or ctx has ended.
func (j *Job) Watch(ctx context.Context, id string, observe func(spec.Status)) (spec.Status, error) {
	for wait := time.Duration(0); ; wait = watchPeriod {
		status, err := j.leader.Status(ctx, id, wait)
		if err != nil {
			return status, err
		}
		if observe(status); status.State.Ended() {
			return status, nil
		}
		if err := ctx.Err(); err != nil {
			return status, err
		}
	}
}

// Cancel asks for the job to end. One that has committed goes on to succeed.
func (j *Job) Cancel(ctx context.Context, id string) (spec.Status, error) {
	return j.leader.Cancel(ctx, id)
}

// Attempts lists the job's attempts in the order in which they started.
func (j *Job) Attempts(_ context.Context, id string) ([]spec.Attempt, error) {
	var lines bytes.Buffer
	if err := j.agent.CopyAttempts(&lines, id); err != nil {
		return nil, err
	}
	return history.ReadAttempts(&lines)
}

// Summary sums up the job's attempts.
func (j *Job) Summary(_ context.Context, id string) (spec.Summary, error) { return j.agent.Summary(id) }

// Log returns an attempt's log from an offset on.
func (j *Job) Log(_ context.Context, id string, attempt spec.Attempt, offset int64) ([]byte, error) {
	var log bytes.Buffer
	err := j.agent.History.CopyLog(&log, id, attempt.ID, offset)
	return log.Bytes(), err
}

// Nodes describes a cluster without members.
func (*Job) Nodes(context.Context) (spec.Cluster, error) { return spec.Cluster{}, nil }
