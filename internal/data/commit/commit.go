// Package commit publishes a job's output, all or nothing. A job claims its output (claim.go), its tasks stage parts
// that no reader can see (stage.go) and return manifests of them (manifest.go), and one last task commits and publishes
// the winners' parts, or aborts. Read commit.go first: it has that last task. committer.go lists the operations that
// differ between stores; rename_*.go implements them for disks, shares and HDFS, and s3.go for S3.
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

// Output is a job's output, from Claim through Stage to Publish or Abort. All its state is in the store, so any
// process can make one from the job's description. Every method may be repeated, interrupted, or run by several
// attempts at once.
type Output struct {
	// OnProgress, if set, is called now and then while Publish joins parts into an output file, which can take long.
	OnProgress func()
	// Recorder, if set, is told all that is written to parts.
	Recorder Recorder

	client *store.Client
	job    *spec.Job
	// path is the folder that the job claims: the output itself, or a hidden folder beside an output file.
	path string
	// main is set if this is a job's second output. It is the path of the main one.
	main string
	// unsynced says that nothing need be made durable.
	unsynced bool
}

// New returns a job's output. It does no I/O.
func New(c *store.Client, job *spec.Job) *Output {
	o := &Output{OnProgress: func() {}, client: c, job: job, path: job.Output.Path, unsynced: job.Output.Transient}
	if job.Output.File {
		o.path = workFolderOf(o.path)
	}
	return o
}

// outputAt returns the output at path, to deal with a claim that another job has left there.
func outputAt(c *store.Client, path string) *Output {
	return New(c, &spec.Job{Output: spec.Output{Path: path}})
}

// forStep returns the output with which to stage and publish a step's parts.
func (o *Output) forStep(step int) *Output {
	own := *o
	own.unsynced = o.unsynced || o.job.Output.Local && !o.isLast(step)
	return &own
}

func (o *Output) committer() (committer, error) {
	s, within, err := o.client.Locate(o.path)
	if err != nil {
		return nil, err
	}
	if o.unsynced {
		s = store.WithoutSync(s)
	}
	if files, ok := s.(store.FileSystem); ok {
		return &renameCommitter{files: files, dir: within, plain: store.IsPlain(o.path)}, nil
	}
	return &s3Committer{bucket: s.(*store.Bucket), dir: within}, nil
}

// do runs an operation with the output's committer, and turns its error into a failure that users can read.
func (o *Output) do(ctx context.Context, operation func(context.Context, committer) error) error {
	_, err := store.Interruptible(ctx, func() (struct{}, error) {
		cm, err := o.committer()
		if err == nil {
			err = operation(ctx, cm)
		}
		return struct{}{}, err
	})
	return writeFailure(o.job.Output.Path, err)
}

// StepDir returns the folder that holds a step's parts once the step is published. For the last step that is the
// output folder. Other steps' folders, and the parts of an output file, are in the staging folder and go with it.
func (o *Output) StepDir(step int) string {
	if o.isLast(step) && !o.job.Output.File {
		return o.path
	}
	return store.Join(stagingDir(o.path, o.job.ID), stepName(step))
}

func stepName(step int) string { return fmt.Sprintf("step-%d", step) }

func (o *Output) isLast(step int) bool { return step >= len(o.job.Steps)-1 }

// within returns a path without its store's root.
func within(path string) string {
	_, path = store.SplitRoot(path)
	return path
}

// Publish moves the parts that the winners' receipts stand for into the step's folder. For the last step it first
// commits the job, and then replaces the old output, writes _SUCCESS and releases the claim. Once that is done, another
// call changes nothing, and succeeds as long as the parts are there.
func (o *Output) Publish(ctx context.Context, step int, texts []string) error {
	receipts, err := parseReceipts(texts)
	if err != nil {
		return spec.Failf(spec.CauseData, "cannot publish %s: %v", o.job.Output.Path, err)
	}
	return o.forStep(step).do(ctx, func(ctx context.Context, cm committer) error {
		if !o.isLast(step) {
			return o.stageFailure(o.publishStep(ctx, cm, step, receipts))
		}
		c, err := cm.claimOf(ctx, o.job.ID)
		if err != nil {
			return err
		}
		if c != nil && ranUnder(c, receipts) {
			if err := o.commitAndPublish(ctx, cm, c, step, receipts); err == nil || !claimEnded(ctx, cm, c) {
				return err
			}
		}
		return o.confirmPublished(ctx, cm, receipts)
	})
}

// publishStep publishes a step that is not the last, and writes the manifest by which later steps find its parts.
func (o *Output) publishStep(ctx context.Context, cm committer, step int, receipts []receipt) error {
	parts, err := o.readManifests(ctx, cm, receipts)
	if err != nil {
		return err
	}
	if err := cm.publishStep(ctx, o.job.ID, within(o.StepDir(step)), parts); err != nil {
		return err
	}
	return cm.writeManifest(ctx, o.job.ID, stepName(step), parts)
}

// commitAndPublish is where a job's output is committed. Up to cm.commit, the old output is untouched and the job can
// be aborted. After it, whoever finds the claim finishes the publishing.
func (o *Output) commitAndPublish(ctx context.Context, cm committer, c *claim, step int, receipts []receipt) error {
	parts, err := o.readManifests(ctx, cm, receipts)
	if store.IsMissing(err) {
		return lostPartError(File{Name: "manifest"})
	} else if err != nil {
		return err
	}
	result, err := decide(ctx, cm, c, func() error {
		ready, err := o.prepare(ctx, cm, c, step, parts)
		if err != nil {
			return err
		}
		return cm.commit(ctx, c, ready)
	})
	if err != nil {
		return err
	}
	if result != committed {
		return spec.Failf(spec.CauseData, "cannot publish %s: the job has been aborted", o.job.Output.Path)
	}
	if c.File != "" {
		// Another attempt may have committed first, with its own copy of the joined file.
		parts, err = cm.committedParts(ctx, c)
	}
	if err == nil {
		err = o.publishCommitted(ctx, cm, c, parts)
	}
	if err != nil {
		return o.afterCommitError(err)
	}
	return cm.release(ctx, c, committed)
}

// prepare does all that could refuse the job's parts, while the job can still be aborted. It returns the files to commit.
func (o *Output) prepare(ctx context.Context, cm committer, c *claim, step int, parts []File) ([]File, error) {
	parts, asideParts := splitAside(parts)
	if c.Aside != nil {
		if err := o.prepareAside(ctx, c, step, asideParts); err != nil {
			return nil, err
		}
	}
	var err error
	if c.File != "" {
		parts, err = o.prepareFile(ctx, cm, c, step, parts)
	} else if err = o.checkPartitions(ctx, parts); err == nil {
		err = o.checkSubfoldersFree(ctx, parts)
	}
	if err != nil {
		return nil, err
	}
	return append(parts, asideParts...), cm.checkParts(ctx, c, parts)
}

// publishCommitted replaces the old output. The second output goes first, so that _SUCCESS in the main one vouches for both.
func (o *Output) publishCommitted(ctx context.Context, cm committer, c *claim, parts []File) error {
	// No reader may see a change that a power cut could leave without its commit.
	if err := cm.syncOutcome(ctx, c); err != nil {
		return err
	}
	parts, asideParts := splitAside(parts)
	if err := o.endAside(ctx, c, committed, asideParts); err != nil {
		return err
	}
	return cm.replace(ctx, c, parts)
}

// afterCommitError explains a failure after the commit: the parts are kept, and a later job can finish the publishing.
func (o *Output) afterCommitError(err error) error {
	failure, ok := errors.AsType[*spec.Failure](writeFailure(o.job.Output.Path, err))
	if !ok {
		return err
	}
	uses := "writes or reads"
	if o.job.Output.File {
		uses = "writes"
	}
	return spec.Failf(failure.Cause, "the job's parts are complete and kept, but publishing them stopped: %s; "+
		"once that is mended, the next job that %s %s finishes the publishing", failure.Message, uses, o.job.Output.Path)
}

// confirmPublished answers a Publish that finds no claim. Either an earlier attempt has finished, or this node sees
// other files at that path. The manifests are gone by now, so it looks for the one part that each receipt names.
func (o *Output) confirmPublished(ctx context.Context, cm committer, receipts []receipt) error {
	confirm := o.confirmFolder
	if o.job.Output.File {
		confirm = o.confirmFile
	}
	if err := confirm(ctx, cm, firstParts(receipts)); err != nil {
		return o.stageFailure(err)
	}
	return cm.removeLeftovers(ctx, o.job.ID)
}

// confirmFolder fails with fs.ErrNotExist unless the output folder is complete and holds these parts.
func (o *Output) confirmFolder(ctx context.Context, cm committer, parts []File) error {
	err := store.ForEach(parts, func(part File) error {
		if ok, err := cm.isPublished(ctx, within(o.path), part); ok || err != nil {
			return err
		}
		return fs.ErrNotExist
	})
	if err != nil {
		return err
	}
	marker := store.Join(o.path, store.SuccessName)
	if o.job.Output.Unmarked {
		marker = o.path
	}
	_, err = o.client.Stat(ctx, marker)
	return err
}

// Abort releases the job's claim, if it has one, and leaves the output as it was before the job. It never touches
// another job's claim or parts. If the job has been committed there is no way back, and Abort finishes the publishing.
func (o *Output) Abort(ctx context.Context) error {
	err := o.do(ctx, func(ctx context.Context, cm committer) error {
		if err := o.endClaimOf(ctx, cm, o.job.ID); err != nil {
			return err
		}
		return cm.removeLeftovers(ctx, o.job.ID)
	})
	// The second output is claimed first, so a plan that failed may have claimed only that.
	if aside := o.Aside(); aside != nil && err == nil {
		err = aside.Abort(ctx)
	}
	return err
}

func (o *Output) endClaimOf(ctx context.Context, cm committer, job string) error {
	c, err := cm.claimOf(ctx, job)
	if c == nil {
		return err
	}
	return o.endClaim(ctx, cm, c)
}

// endClaim finishes publishing if the claim's job is committed, and otherwise aborts the job. Then it releases the claim.
func (o *Output) endClaim(ctx context.Context, cm committer, c *claim) error {
	result, err := decide(ctx, cm, c, func() error { return cm.abort(ctx, c) })
	switch result {
	case committed:
		var parts []File
		if parts, err = cm.committedParts(ctx, c); err == nil {
			err = o.publishCommitted(ctx, cm, c, parts)
		}
	case aborted:
		err = o.endAside(ctx, c, aborted, nil)
	}
	if err == nil {
		err = cm.release(ctx, c, result)
	}
	if err != nil && claimEnded(ctx, cm, c) {
		return nil
	}
	return err
}

// decide returns a claim's outcome. If that is still pending, it first calls propose, which commits or aborts.
// Propose fails when another attempt decides first, so its error is returned only if the outcome stays pending.
func decide(ctx context.Context, cm committer, c *claim, propose func() error) (outcome, error) {
	result, err := cm.readOutcome(ctx, c)
	if err != nil || result != pending {
		return result, err
	}
	proposalErr := propose()
	if result, err = cm.readOutcome(ctx, c); err == nil && result == pending {
		if err = proposalErr; err == nil {
			err = errors.New("the store does not show the commit or abort that it accepted")
		}
	}
	return result, err
}

// claimEnded reports whether a claim has certainly been released. If so, an error only means that another attempt was faster.
func claimEnded(ctx context.Context, cm committer, c *claim) bool {
	now, err := cm.claimOf(ctx, c.Job)
	return err == nil && (now == nil || now.Nonce != c.Nonce)
}

// writeFailure turns a store's error into a failure that names the output, and whose cause says if a retry can help.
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
