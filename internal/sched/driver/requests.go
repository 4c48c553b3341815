package driver

import (
	"context"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// Leading reports whether this node is in a term.
func (l *Leader) Leading() bool { return l.current.Load() != nil }

// Outline checks a description, and extracts what the scheduler needs from it.
func Outline(job *spec.Job) (state.Spec, error) {
	const longest = 256
	outline := state.Spec{
		Protocol: spec.Protocol, Key: job.Key, Fingerprint: job.Fingerprint,
		Name: job.Name, Output: job.Output.Path, Blobs: job.Blobs(),
	}
	slices.Sort(outline.Blobs)
	outline.Blobs = slices.Compact(outline.Blobs)
	switch err := spec.CheckJobID(job.ID); {
	case err != nil:
		return outline, err
	case len(job.Steps) == 0 || job.Output.Path == "":
		return outline, spec.Failf(spec.CauseRequest, "a job needs a step and an output")
	case len(job.Name) > longest || len(job.Key) > longest:
		return outline, spec.Failf(spec.CauseRequest, "the limit for a job's --name and --id is %d bytes", longest)
	}
	var err error
	outline.Steps, err = job.Rules()
	return outline, err
}

// Accept records a new job, together with any warnings about it, and returns its status.
// The job's description and blobs must be stored already.
func (l *Leader) Accept(ctx context.Context, id string, outline state.Spec, warnings ...state.Fact) (spec.Status, error) {
	facts := append([]state.Fact{{Job: id, Accepted: &outline}}, warnings...)
	l.Machine.With(func(st *state.State) {
		if len(st.Active) == 0 { // Nobody is ahead of the job, so it need not wait for an entry of the scheduler's.
			facts = append(facts, state.Fact{Job: id, Started: true})
		}
	})
	refusal, err := l.record(ctx, facts...)
	if err != nil {
		return spec.Status{}, err
	} else if refusal != "" {
		return spec.Status{}, spec.Failf(spec.CauseRequest, "%s", refusal)
	}
	name := id
	l.Machine.With(func(st *state.State) {
		if _, accepted := st.Status(id); !accepted { // The same job came in meanwhile under the same key.
			name = outline.Key
		}
	})
	return l.Status(ctx, name, 0)
}

// Status finds a job by its ID or key. If the job has not ended, it first waits up to wait for that.
func (l *Leader) Status(ctx context.Context, name string, wait time.Duration) (spec.Status, error) {
	t := l.current.Load()
	if t == nil {
		return spec.Status{}, ErrNotLeading
	}
	waiting, stop := context.WithTimeout(ctx, wait)
	defer stop()
	for {
		var status spec.Status
		var found bool
		var ended <-chan struct{}
		leads := l.inTerm(t, func() {
			status, found = t.scheduler.Status(name)
			ended = t.jobEnded.Next()
		})
		switch {
		// A leader that was frozen or cut off may not know yet that another has accepted the job.
		case !leads || !found && l.Log.VerifyLeader(ctx) != nil:
			return spec.Status{}, ErrNotLeading
		case !found:
			return status, spec.Failf(spec.CauseRequest, "no job has the ID %q: `shuffled jobs` lists them, and the cluster remembers the last %d", name, spec.MaxFinishedJobs)
		case status.State.Ended() || waiting.Err() != nil:
			return status, nil
		}
		select {
		case <-ended:
		case <-t.ctx.Done():
		case <-waiting.Done():
		}
	}
}

// Cancel stops a job, unless it has committed or ended.
func (l *Leader) Cancel(ctx context.Context, name string) (spec.Status, error) {
	status, err := l.Status(ctx, name, 0)
	if err != nil || status.State.Ended() {
		return status, err
	}
	if _, err := l.record(ctx, state.Fact{Job: status.ID, Stopped: &state.Stop{}}); err != nil {
		return status, err
	}
	return l.Status(ctx, status.ID, 0)
}

// Linked reports whether a node has a link to this leader.
func (l *Leader) Linked(id string) (linked bool) {
	if t := l.current.Load(); t != nil {
		l.inTerm(t, func() { linked = t.links[id] != nil })
	}
	return linked
}

// Reported returns, by ID, what the nodes have reported of themselves in this term.
func (l *Leader) Reported() (nodes map[string]spec.Node) {
	if t := l.current.Load(); t != nil {
		l.inTerm(t, func() { nodes = t.scheduler.Nodes() })
	}
	return nodes
}
