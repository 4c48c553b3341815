package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/cli/web"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/client/local"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/agent"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
)

// jobClient follows a job that has started: on a cluster, or on this machine.
type jobClient interface {
	web.ReportSource
	Watch(ctx context.Context, job string, observe func(spec.Status)) (spec.Status, error)
	Cancel(ctx context.Context, job string) (spec.Status, error)
	Attempts(ctx context.Context, job string) ([]spec.Attempt, error)
	Summary(ctx context.Context, job string) (spec.Summary, error)
}

// target is where a job runs: on a cluster, or on this machine. It must be closed.
type target struct {
	cluster                  // unset on this machine
	local     *local.Options // nil on a cluster
	job       jobClient      // on this machine, set by start
	dir       string         // for the command's temporary files
	platforms []string
	storage   store.Options
	defaults  spec.Settings // this machine's default settings, applied before the job is checked
	closers   []func() error
}

func localTarget(config configs.Config) (*target, error) {
	worker, err := workerArgv()
	if err != nil {
		return nil, err
	}
	if config.LogLevel == slog.LevelInfo { // The progress display and the summary already say what the info log would.
		config.LogLevel = slog.LevelError
	}
	dir, err := tempdir.Make(disk.RunScratch(config.ScratchDirs)[0])
	if err != nil {
		return nil, err
	}
	options := &local.Options{
		Workers: agent.Workers{Command: worker}, Blobs: dir.Path,
		ScratchDirs: config.ScratchDirs, Slots: config.Slots, Memory: config.Memory, Logger: newLogger(config),
	}
	return &target{local: options, dir: dir.Path, platforms: []string{gojob.OwnPlatform}, defaults: config.Job, closers: []func() error{dir.Remove}}, nil
}

func clusterTarget(ctx context.Context, config configs.Config) (*target, error) {
	c, nodes, err := reach(ctx, config)
	if err != nil {
		return nil, err
	}
	dir, err := tempdir.Make(disk.RunScratch(config.ScratchDirs)[0])
	if err != nil {
		return nil, err
	}
	return &target{
		cluster: c, job: c, dir: dir.Path, platforms: platformsOf(nodes), storage: c.storageOptions(nodes),
		closers: []func() error{dir.Remove},
	}, nil
}

// draft builds the description of a job for this target. It checks the output before it reads any pipe.
func (s *target) draft(ctx context.Context, r *jobRequest) (*describe.Draft, error) {
	return r.draft(ctx, s.dir, s.platforms, func(job *spec.Job) error {
		job.Settings = s.defaults.With(job.Settings)
		return describe.CheckingOutput(ctx, s.storage)(job)
	})
}

// start checks a job and starts it. On a cluster, the job no longer depends on this process once start returns.
func (s *target) start(ctx context.Context, draft *describe.Draft) (spec.Status, error) {
	draft.Job.Settings = s.defaults.With(draft.Job.Settings)
	draft.Job.Output.Cluster = s.id
	stores := describe.Stores(&draft.Job, s.storage)
	s.closers = append(s.closers, stores.Close)
	checking := ctx
	if s.local != nil {
		checking = s.local.LimitLists(ctx)
	}
	if err := draft.Check(checking, stores); err != nil {
		return spec.Status{}, cmp.Or(ctx.Err(), err)
	}
	if s.local != nil {
		if err := draft.WriteBlobs(s.dir); err != nil {
			return spec.Status{}, err
		}
		tuneGC(goGCPercent)
		job, err := local.Start(ctx, draft.Job, stores, *s.local)
		if err != nil {
			return spec.Status{}, err
		}
		s.job, s.closers = job, append(s.closers, job.Close)
		return spec.Status{ID: job.ID}, nil
	}
	if err := s.upload(ctx, draft); err != nil {
		return spec.Status{}, err
	}
	removeProbe := draft.AddPathChecks(ctx, stores)
	defer removeProbe()
	if ctx.Err() != nil {
		return spec.Status{}, ctx.Err()
	}
	// Do not interrupt the request: the job might have been accepted anyway, and then nobody would cancel it.
	return s.Submit(context.WithoutCancel(ctx), draft.Job)
}

func (s *target) close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

func (s *target) upload(ctx context.Context, draft *describe.Draft) error {
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(4)
	sent := map[spec.Hash]bool{}
	for _, hash := range draft.Job.Blobs() {
		if !sent[hash] {
			sent[hash] = true
			uploads.Go(func() error {
				return s.Upload(ctx, draft.Job.ID, hash, func() (io.ReadCloser, error) { return draft.Open(hash) })
			})
		}
	}
	return uploads.Wait()
}

// await follows a job to its end. If ctx ends first, it cancels the job, and waits until the job has been aborted or published. On a
// cluster only Ctrl-C cancels: the job keeps running if the client is killed or loses its terminal.
func (s *target) await(ctx context.Context, id string, watch func(spec.Status), note func(string)) (spec.Status, error) {
	status, err := s.job.Watch(ctx, id, watch)
	if err == nil || ctx.Err() == nil {
		return status, err
	}
	if s.local == nil && !endedBy(ctx, os.Interrupt) {
		return status, spec.Failf(spec.CauseTask, "%v. The job goes on: `shuffled wait %s` follows it", context.Cause(ctx), id)
	}
	note("Cancelling the job. Another Ctrl-C stops waiting for that.")
	ctx = context.WithoutCancel(ctx)
	if _, err := s.job.Cancel(ctx, id); err != nil {
		return status, err
	}
	return s.job.Watch(ctx, id, watch)
}
