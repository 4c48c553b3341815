// Package commit publishes a job's output, all or nothing. Read commit.go first: it stages parts, publishes them and
// aborts. claim.go reserves the output before the job starts. The steps for stores that can rename are in rename_*.go,
// and those for S3 in s3.go.
//
// An Output is safe for concurrent use, and a Part is not. Errors are *spec.Failure.
package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// Output is a job's output folder, from Claim through Stage to Publish or Abort. It keeps no state: any process
// may make one from the job's description. Every method may be repeated, cut off, or called by several at once.
type Output struct {
	client *store.Client
	job    *spec.Job
	path   string
}

// New returns a job's output. It does no I/O.
func New(c *store.Client, job *spec.Job) *Output {
	return &Output{client: c, job: job, path: job.Output.Path}
}

// outputAt returns the output at path, for no job.
func outputAt(c *store.Client, path string) *Output {
	return New(c, &spec.Job{Output: spec.Output{Path: path}})
}

func (o *Output) committer() (committer, error) {
	s, within, err := o.client.Locate(o.path)
	if err != nil {
		return nil, err
	}
	if o.job.Output.Transient {
		s = store.WithoutSync(s)
	}
	if files, ok := s.(store.FileSystem); ok {
		return &renameCommitter{files: files, dir: within, plain: store.IsPlain(o.path)}, nil
	}
	return &s3Committer{bucket: s.(*store.Bucket), dir: within}, nil
}

// do runs one operation on the output, and puts its error in the user's terms.
func (o *Output) do(ctx context.Context, operation func(context.Context, committer) error) error {
	_, err := store.Interruptible(ctx, func() (struct{}, error) {
		cm, err := o.committer()
		if err == nil {
			err = operation(ctx, cm)
		}
		return struct{}{}, err
	})
	return writeFailure(o.path, err)
}

// StepDir returns the folder that holds a step's parts once it is published. The last step's is the output itself.
// The others lie in the staging folder, and go with it.
func (o *Output) StepDir(step int) string {
	if o.last(step) {
		return o.path
	}
	return store.Join(stagingDir(o.path, o.job.ID), fmt.Sprintf("step-%d", step))
}

func (o *Output) last(step int) bool { return step >= len(o.job.Steps)-1 }

func (o *Output) stepDirWithin(step int) string {
	_, within := store.SplitRoot(o.StepDir(step))
	return within
}

func (o *Output) unseenError() error {
	return spec.Failf(spec.CauseUnseen,
		"this node does not see the job's staging folder %s: it was removed, or the nodes do not share that path",
		stagingDir(o.path, o.job.ID))
}

// Part is a part that an attempt is writing. Writes go straight to the store, so they should be large.
type Part struct {
	output *Output
	writer partWriter
}

// Stage starts a step's part, which will be published under name, a plain file name. Any number of attempts may
// stage one name. Without the staging folder it fails with CauseUnseen, and makes nothing.
func (o *Output) Stage(ctx context.Context, step int, name string) (*Part, error) {
	if !validName(name) {
		return nil, spec.Failf(spec.CauseData, "%q cannot be the name of a part: it must be a plain file name", name)
	}
	cm, err := o.committer()
	if err != nil {
		return nil, err
	}
	writer, err := cm.stage(ctx, o.job.ID, o.stepDirWithin(step), name)
	if err != nil {
		return nil, o.stageFailure(err)
	}
	return &Part{o, writer}, nil
}

// Forgo returns the receipt of a task that has no part. It ties the publishing to the claim as a part does, so that
// a late Publish of nothing cannot clear a later job's output under a claim that a late Claim has made.
func (o *Output) Forgo(ctx context.Context) (string, error) {
	cm, err := o.committer()
	if err != nil {
		return "", err
	}
	c, err := cm.claimOf(ctx, o.job.ID)
	if err != nil {
		return "", o.stageFailure(err)
	} else if c == nil {
		return "", o.unseenError()
	}
	return noPart + c.Nonce, nil
}

func (o *Output) stageFailure(err error) error {
	if store.IsMissing(err) {
		return o.unseenError()
	}
	return writeFailure(o.path, err)
}

func (p *Part) Write(data []byte) (int, error) {
	if p.writer == nil {
		return 0, fs.ErrClosed
	}
	n, err := p.writer.Write(data)
	return n, p.output.stageFailure(err)
}

// Finish makes the part durable, and returns the receipt that publishes it.
func (p *Part) Finish() (string, error) {
	if p.writer == nil {
		return "", fs.ErrClosed
	}
	part, err := p.writer.finish()
	p.writer = nil
	if err != nil {
		return "", p.output.stageFailure(err)
	}
	return part.String(), nil
}

// Discard drops the part. After Finish it does nothing.
func (p *Part) Discard() {
	if p.writer != nil {
		p.writer.Discard()
		p.writer = nil
	}
}

// Publish puts the parts that have these receipts in the step's folder; empty receipts are passed over. For the
// last step it marks the commit, replaces the earlier output, writes _SUCCESS, and ends the claim. Once that is
// done, a further call changes nothing, and succeeds as long as the parts are there.
func (o *Output) Publish(ctx context.Context, step int, receipts []string) error {
	parts, err := parseReceipts(receipts)
	if err != nil {
		return spec.Failf(spec.CauseData, "cannot publish %s: %v", o.path, err)
	}
	return o.do(ctx, func(ctx context.Context, cm committer) error {
		if !o.last(step) {
			return o.stageFailure(cm.publishStep(ctx, o.job.ID, o.stepDirWithin(step), parts))
		}
		c, err := cm.claimOf(ctx, o.job.ID)
		if err != nil {
			return err
		}
		if c != nil && ranUnder(c, receipts) {
			if err := o.publish(ctx, cm, c, parts); err == nil || !claimEnded(ctx, cm, c) {
				return err
			}
		}
		return o.confirmPublished(ctx, cm, parts)
	})
}

func (o *Output) publish(ctx context.Context, cm committer, c *claim, parts []receipt) error {
	v, err := decide(ctx, cm, c, func() error { return cm.commit(ctx, c, parts) })
	if err != nil {
		return err
	}
	if v != committed {
		return spec.Failf(spec.CauseData, "cannot publish %s: the job has been aborted", o.path)
	}
	if err := cm.replace(ctx, c, parts); err != nil {
		return o.afterCommitError(err)
	}
	return cm.release(ctx, c, committed)
}

// unfinished explains a failure after the commit, from which on the parts are kept.
func (o *Output) afterCommitError(err error) error {
	failure, ok := errors.AsType[*spec.Failure](writeFailure(o.path, err))
	if !ok {
		return err
	}
	return spec.Failf(failure.Cause, "the job's parts are complete and kept, but publishing them stopped: %s; "+
		"once that is mended, the next job that writes or reads %s finishes the publishing", failure.Message, o.path)
}

// confirm answers a Publish that finds no claim: either an earlier one finished, or this is the wrong place.
func (o *Output) confirmPublished(ctx context.Context, cm committer, parts []receipt) error {
	_, within := store.SplitRoot(o.path)
	err := store.ForEach(parts, func(part receipt) error {
		if ok, err := cm.isPublished(ctx, within, part); ok || err != nil {
			return err
		}
		return o.unseenError()
	})
	if err != nil {
		return err
	}
	witness := store.Join(o.path, store.SuccessName)
	if o.job.Output.Unmarked {
		witness = o.path
	}
	if _, err := o.client.Stat(ctx, witness); err != nil {
		return o.stageFailure(err)
	}
	return cm.removeLeftovers(ctx, o.job.ID)
}

// Abort ends the job's claim, if it has one, and leaves the output as it was before. It never touches another
// job's claim or parts. If Publish has marked the commit there is no way back, and Abort finishes publishing.
func (o *Output) Abort(ctx context.Context) error {
	return o.do(ctx, func(ctx context.Context, cm committer) error {
		c, err := cm.claimOf(ctx, o.job.ID)
		if err == nil && c != nil {
			err = endClaim(ctx, cm, c)
		}
		if err != nil {
			return err
		}
		return cm.removeLeftovers(ctx, o.job.ID)
	})
}

// end aborts a claim, unless it is committed, and carries out the verdict.
func endClaim(ctx context.Context, cm committer, c *claim) error {
	v, err := decide(ctx, cm, c, func() error { return cm.abort(ctx, c) })
	if v == committed {
		var parts []receipt
		if parts, err = cm.committedParts(ctx, c); err == nil {
			err = cm.replace(ctx, c, parts)
		}
	}
	if err == nil {
		err = cm.release(ctx, c, v)
	}
	if err != nil && claimEnded(ctx, cm, c) {
		return nil
	}
	return err
}

// decide returns a claim's outcome, after proposing one if it had none. The proposal's error matters only if there
// still is none, since a twin that got there first makes it fail.
func decide(ctx context.Context, cm committer, c *claim, propose func() error) (outcome, error) {
	v, err := cm.readOutcome(ctx, c)
	if err != nil || v != pending {
		return v, err
	}
	proposalErr := propose()
	if v, err = cm.readOutcome(ctx, c); err == nil && v == pending {
		if err = proposalErr; err == nil {
			err = errors.New("the store does not show the verdict that it accepted")
		}
	}
	return v, err
}

// gone reports whether a claim has certainly ended, which explains any error of a step that came too late.
func claimEnded(ctx context.Context, cm committer, c *claim) bool {
	now, err := cm.claimOf(ctx, c.Job)
	return err == nil && (now == nil || now.Nonce != c.Nonce)
}

func writeFailure(output string, err error) error {
	switch {
	case store.IsExplained(err):
		return err
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return spec.Failf(spec.CauseTask, "the disk that holds the output %s is full (%v): free some space, or write elsewhere", output, store.Reason(err))
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR),
		errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, fs.ErrNotExist):
		return spec.Failf(spec.CauseRequest, "cannot write the output %s: %v", output, store.Reason(err))
	}
	return spec.Failf(spec.CauseTask, "cannot write the output %s: %v", output, err)
}
