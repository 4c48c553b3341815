package commit

import (
	"context"
	"io/fs"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// A job may have a second output folder, spec.Job.Aside. It has a claim and a staging folder of its own, but no
// decision of its own: the main output's commit lists the parts of both, and whoever ends the main claim ends this one first.

// asideClaim is what the main output's claim records of the second output's.
type asideClaim struct {
	Path  string `json:"path"`
	Nonce string `json:"nonce"`
}

// Aside returns the job's second output, or nil if it has none. Tasks stage parts in it; all else goes through the main output.
func (o *Output) Aside() *Output {
	if o.job.Aside == nil {
		return nil
	}
	job, main := *o.job, o.job.Output
	job.Output, job.Aside = *job.Aside, nil
	job.Output.Overwrite, job.Output.Cluster = job.Output.Overwrite || main.Overwrite, main.Cluster
	aside := New(o.client, &job)
	aside.main, aside.Recorder = o.path, o.Recorder
	return aside
}

func splitAside(parts []File) (main, aside []File) {
	for _, part := range parts {
		if part.Aside {
			aside = append(aside, part)
		} else {
			main = append(main, part)
		}
	}
	return main, aside
}

// checkAside fails if the job has a second output that it could not claim.
func (o *Output) checkAside(ctx context.Context) error {
	aside := o.Aside()
	if aside == nil {
		return nil
	}
	real := realPaths{}
	if a, b := real.of(o.job.Output.Path), real.of(aside.path); store.Inside(a, b) || store.Inside(b, a) {
		return spec.Failf(spec.CauseRequest, "the job's two outputs, %s and %s, must lie apart: neither may be or hold the other", o.job.Output.Path, aside.path)
	}
	return aside.Check(ctx)
}

// claimAside claims the job's second output, if it has one.
func (o *Output) claimAside(ctx context.Context, run *process) (*asideClaim, error) {
	aside := o.Aside()
	if aside == nil {
		return nil, nil
	}
	cm, err := aside.committer()
	if err == nil {
		err = aside.claim(ctx, cm, run)
	}
	if err != nil {
		return nil, writeFailure(aside.path, err)
	}
	c, err := cm.claimOf(ctx, o.job.ID)
	if err == nil && c == nil {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, aside.stageFailure(err)
	}
	return &asideClaim{aside.path, c.Nonce}, nil
}

// openAside returns the second output that a main claim names. The returned claim is nil once it has been released.
func (o *Output) openAside(ctx context.Context, main *claim) (*Output, committer, *claim, error) {
	aside := New(o.client, &spec.Job{ID: main.Job, Output: spec.Output{Path: main.Aside.Path}})
	cm, err := aside.committer()
	if err != nil {
		return aside, nil, nil, err
	}
	c, err := cm.claimOf(ctx, main.Job)
	if c != nil && c.Nonce != main.Aside.Nonce {
		c = nil
	}
	return aside, cm, c, err
}

// prepareAside is prepare for the second output.
func (o *Output) prepareAside(ctx context.Context, main *claim, step int, parts []File) error {
	aside, cm, c, err := o.openAside(ctx, main)
	if err == nil && c == nil {
		err = fs.ErrNotExist
	}
	if err == nil {
		_, err = aside.prepare(ctx, cm, c, step, asMain(parts))
	}
	return aside.stageFailure(err)
}

// endAside gives the second output, if there is one, the main output's outcome, carries that out and releases its claim.
func (o *Output) endAside(ctx context.Context, main *claim, want outcome, parts []File) error {
	if main.Aside == nil {
		return nil
	}
	aside, cm, c, err := o.openAside(ctx, main)
	switch {
	case c != nil && want == committed:
		err = aside.commitAside(ctx, cm, c, asMain(parts))
	case c != nil:
		err = aside.endClaim(ctx, cm, c)
	case err == nil:
		err = cm.removeLeftovers(ctx, main.Job)
	}
	if err != nil && c != nil && claimEnded(ctx, cm, c) {
		err = nil
	}
	return writeFailure(aside.path, err)
}

func (o *Output) commitAside(ctx context.Context, cm committer, c *claim, parts []File) error {
	result, err := decide(ctx, cm, c, func() error { return cm.commit(ctx, c, parts) })
	if err == nil && result == committed {
		err = o.publishCommitted(ctx, cm, c, parts)
	}
	if err != nil {
		return err
	}
	return cm.release(ctx, c, result)
}

// asMain returns the second output's parts as its own commit records them, without the Aside mark.
func asMain(parts []File) (own []File) {
	for _, part := range parts {
		part.Aside = false
		own = append(own, part)
	}
	return own
}
