package inline

import (
	"context"
	"os"
	"path/filepath"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/internal/spec"
)

// slot is a worker.Worker or a attempt.Runner, or nil until it is needed.
type slot interface {
	Run(context.Context, attempt.Request, attempt.Hooks) (spec.Result, spec.Profile)
	Alive() bool
	Close()
}

func (r *run) fill(s *slot) error {
	if *s != nil {
		if (*s).Alive() {
			return nil
		}
		(*s).Close()
		*s = nil
	}
	if r.Worker != nil {
		worker, err := worker.Start(r.Worker)
		if err == nil {
			*s = worker
		}
		return err
	}
	runner, err := attempt.NewRunner(r.Program, r.Occupy)
	if err == nil {
		*s = runner
	}
	return err
}

func (r *run) closeSlots() {
	for _, s := range r.slots {
		if s != nil {
			s.Close()
		}
	}
}

func (r *run) attemptDir(id spec.AttemptID) string { return filepath.Join(r.dir, id.String()) }

func (r *run) attempt(ctx context.Context, s *slot, order spec.Assignment, sources []spec.Source) (spec.Result, error) {
	if err := ctx.Err(); err != nil {
		return spec.Result{}, err
	}
	if order.Attempt.Task.Kind == spec.KindPlan && r.Planner != nil {
		planner, err := attempt.NewRunner(r.Planner, false)
		if err != nil {
			return spec.Result{}, err
		}
		defer planner.Close()
		s = new(slot(planner))
	}
	if err := r.fill(s); err != nil {
		return spec.Result{}, err
	}
	request := attempt.Request{
		Assignment: order, Node: nodeName, Blobs: r.Blobs, JobDir: r.dir, Dir: r.attemptDir(order.Attempt),
		Memory: r.Memory / int64(r.Slots), Sole: true, Search: r.Search,
	}
	if err := os.Mkdir(request.Dir, 0o700); err != nil {
		return spec.Result{}, spec.Failf(spec.CauseDisk, "cannot use the scratch folder: %v", err)
	}
	if order.Attempt.Task.Kind != spec.KindMap {
		defer os.RemoveAll(request.Dir)
	}

	// No map runs again here, so a reducer that has lost one would wait for ever.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	complain := func(complaint spec.FetchFailure) {
		fail(spec.Failf(spec.CauseDisk, "the output of %s is lost from %s: %s", complaint.Attempt, r.dir, complaint.Reason))
	}
	news := make(chan []spec.Source, 1)
	if sources != nil {
		news <- sources
	}
	result, _ := (*s).Run(ctx, request, attempt.Hooks{Log: logWriter{r}, Sources: news, Complain: complain})
	switch {
	case result.Failure == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	}
	return result, result.Failure
}

// logWriter lets the attempts share the run's log.
type logWriter struct{ *run }

func (w logWriter) Write(data []byte) (int, error) {
	if w.Log == nil {
		return len(data), nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Log.Write(data)
}
