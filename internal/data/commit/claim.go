package commit

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// claimTries limits how often a claim is retried while other jobs make and remove the same folders.
const claimTries = 16

// releaseTimeout bounds how long a command that is ending waits for a store that hangs.
const releaseTimeout = 10 * time.Second

// Check returns a CauseRequest failure if the job could not claim its output: because it exists, another job has claimed it, or it
// overlaps an input. It first finishes or undoes any job that died there. A job that has the claim already passes.
func (o *Output) Check(ctx context.Context) error {
	return o.do(ctx, func(ctx context.Context, cm committer) error {
		_, err := o.check(ctx, cm)
		return err
	})
}

// Claim does what Check does, and then reserves the output and makes the staging folder, unless the job has done so already.
//
// The store keeps no record of jobs that have ended, so it cannot refuse a Claim from a plan task that runs late. Such a claim changes
// no part, and no Publish of the ended job can use it. Whoever ran the late task must call Abort afterwards.
func (o *Output) Claim(ctx context.Context) error {
	return o.do(ctx, func(ctx context.Context, cm committer) error { return o.claim(ctx, cm, nil) })
}

// ClaimForProcess is Claim for a command that runs the job by itself. Call it before the job starts. The claim then names this
// process, so if the process dies, the next job on that output can finish or undo this one. Call release when the job has ended: it
// aborts the job unless it was committed.
func (o *Output) ClaimForProcess(ctx context.Context) (release func() error, err error) {
	self := thisProcess()
	claimed := make(chan struct{})
	release = func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		select {
		case <-claimed:
			// The lock is closed first, because NFS cannot remove a file that is open.
			self.unlock()
		case <-ctx.Done():
		}
		return o.Abort(ctx)
	}
	if _, err := o.committer(); err != nil {
		return nil, err
	}
	err = o.do(ctx, func(ctx context.Context, cm committer) error {
		defer close(claimed)
		return o.claim(ctx, cm, self)
	})
	if err != nil {
		_ = release()
		return nil, err
	}
	return release, nil
}

// recover cleans up after an earlier job on this output: one that died without releasing its claim, or one that has committed or
// aborted but not finished. It leaves alone a job that may still be running.
func (o *Output) recover(ctx context.Context, cm committer) error {
	c, result, err := claimAndOutcome(ctx, cm)
	if err != nil {
		return err
	}
	if c != nil && (result != pending || o.orphaned(ctx, c)) {
		if c.Main != "" && result == pending {
			// The job's main output decides whether its second one is published.
			main := outputAt(o.client, c.Main)
			if err := main.do(ctx, func(ctx context.Context, cm committer) error { return main.endClaimOf(ctx, cm, c.Job) }); err != nil {
				return err
			}
		}
		if err := o.endClaim(ctx, cm, c); err != nil {
			return err
		}
	}
	return cm.removeLeftovers(ctx, "")
}

// orphaned reports whether the job that holds a claim has certainly ended.
func (o *Output) orphaned(ctx context.Context, c *claim) bool {
	if c.Run != nil {
		return c.Run.dead(store.Join(stagingDir(o.path, c.Job), ownerName))
	}
	ended := o.client.Options().JobEnded
	return ended != nil && ended(ctx, c.Cluster, c.Job)
}

// FinishInterrupted finishes the publishing of dir, if that is the output of a job which committed and then stopped, and reports
// whether it did. A job calls it before it reads a folder, which could otherwise hold old parts or only some of the new.
func FinishInterrupted(ctx context.Context, c *store.Client, dir string) (bool, error) {
	o := outputAt(c, dir)
	cm, err := o.committer()
	if err != nil {
		return false, err
	}
	holder, result, err := claimAndOutcome(ctx, cm)
	if errors.Is(err, fs.ErrPermission) || err == nil && result != committed {
		return false, nil
	} else if err != nil {
		return false, store.PathError("list", dir, err)
	}
	return true, writeFailure(dir, o.endClaim(ctx, cm, holder))
}

// claimAndOutcome returns the claim on an output and its outcome. The claim is nil if there is none, or if it cannot be read.
func claimAndOutcome(ctx context.Context, cm committer) (*claim, outcome, error) {
	c, err := cm.readClaim(ctx)
	if err != nil || c == nil || c.Job == "" {
		return nil, "", err
	}
	result, err := cm.readOutcome(ctx, c)
	if err != nil && claimEnded(ctx, cm, c) {
		return nil, "", nil
	}
	return c, result, err
}

// claim takes the claim, first on the second output if the job has one. Run is nil for a job of a cluster.
func (o *Output) claim(ctx context.Context, cm committer, run *process) error {
	if !validName(o.job.ID) {
		return spec.Failf(spec.CauseRequest, "%q cannot be a job's ID", o.job.ID)
	}
	held, err := o.check(ctx, cm)
	if held || err != nil {
		return err
	}
	output := o.job.Output
	c := claim{Job: o.job.ID, Unmarked: output.Unmarked || output.File, Run: run, Cluster: output.Cluster, Main: o.main}
	if c.KeepOtherFolders = output.KeepOtherFolders; output.File {
		c.File = store.Base(output.Path)
	}
	c.Aside, err = o.claimAside(ctx, run)
	for try := 1; !held && err == nil; try++ {
		c.Nonce = store.NewID()
		if err := cm.acquire(ctx, &c, output.Overwrite || output.File); !errors.Is(err, errTaken) || try == claimTries {
			return err
		}
		held, err = o.checkVacant(ctx, cm)
	}
	return err
}

// check reports whether the job has the claim already. If it does not, check fails unless the job may take it.
func (o *Output) check(ctx context.Context, cm committer) (held bool, err error) {
	if within(o.job.Output.Path) == "/" {
		return false, spec.Failf(spec.CauseRequest, "the output %s must be a folder within the store, not its root", o.job.Output.Path)
	}
	if c, err := cm.claimOf(ctx, o.job.ID); c != nil || err != nil {
		return c != nil, err
	}
	if err := o.recover(ctx, cm); err != nil {
		return false, err
	}
	if err := o.checkOverlap(ctx); err != nil {
		return false, err
	}
	if held, err := o.checkVacant(ctx, cm); held || err != nil {
		return held, err
	}
	if o.job.Output.File {
		if _, err := o.checkFileReplaceable(ctx); err != nil {
			return false, err
		}
	}
	return false, o.checkAside(ctx)
}

// checkVacant fails if the folder is claimed by another job, or exists and may not be overwritten. It looks at the folder before the
// claim. In the other order, a folder that another attempt of this job has just made would seem to be in the way.
func (o *Output) checkVacant(ctx context.Context, cm committer) (held bool, err error) {
	dir, exists, err := o.client.Exists(ctx, o.path)
	if err != nil || !exists {
		return false, err
	}
	if !dir.Dir {
		return false, spec.Failf(spec.CauseRequest, "the output %s already exists and is not a folder", o.path)
	}
	c, err := cm.readClaim(ctx)
	switch {
	case err != nil:
		return false, err
	case c != nil && c.Job != "" && c.Job == o.job.ID:
		return true, nil
	case c != nil:
		return false, o.inUseError(c)
	case o.job.Output.File:
		return false, nil
	case !o.job.Output.Overwrite:
		return false, spec.Failf(spec.CauseRequest, "the output %s already exists: choose another, or add --overwrite to replace its parts", o.path)
	}
	return false, o.checkReplaceable(ctx, func(string) bool { return true })
}

func (o *Output) inUseError(c *claim) error {
	free := "shuffled fs -rm -r " + store.Join(o.path, store.TemporaryName)
	switch {
	case c.Job == "":
		return spec.Failf(spec.CauseRequest, "the output %s already exists and another program may be writing it: if none is, free it with: %s", o.job.Output.Path, free)
	case c.Run != nil:
		return spec.Failf(spec.CauseRequest, "the output %s is in use by job %s, run by process %d on %s: wait for it, or if that is gone, free the output with: %s",
			o.job.Output.Path, c.Job, c.Run.PID, c.Run.Host, free)
	}
	return spec.Failf(spec.CauseRequest, "the output %s is in use by job %s of a cluster: wait for it or cancel it. If it has ended, a submit to its cluster frees the output. If that cluster is gone for good, free the output with: %s",
		o.job.Output.Path, c.Job, free)
}
