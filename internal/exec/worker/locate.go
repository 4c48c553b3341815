package worker

import (
	"context"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/spec"
)

// locateInNewWorker adds the line or the key to the failure of this worker, which has died or been killed. Another worker
// reads the input for that; it does not run the step's code on it.
func (w *Worker) locateInNewWorker(ctx context.Context, request attempt.Request, tuning spec.Tuning, hooks attempt.Hooks, failure *spec.Failure) *spec.Failure {
	s := w.position.Location()
	s.SetOffset(failure)
	worthAsking := s.File != "" && !s.Reading || s.Key != nil
	if !worthAsking || !request.IsLast(tuning) || request.Locate != nil || ctx.Err() != nil {
		return failure
	}
	other, err := Start(w.process.Args)
	if err != nil {
		return failure
	}
	defer other.Close()
	request.Locate = &attempt.LocateRequest{Failure: failure, Location: s}
	result, _ := other.Run(ctx, request, attempt.Hooks{Progress: hooks.Progress})
	if result.Failure == nil || result.Failure.Message != failure.Message {
		return failure // the new worker has met trouble of its own
	}
	result.Failure.Log = ""
	return result.Failure
}
