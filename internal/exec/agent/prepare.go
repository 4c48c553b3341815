package agent

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/spec"
)

// preparedJob caches what prepare found for a slot's last attempt. The next is usually of the same job, step and kind, and can
// reuse it.
type preparedJob struct {
	job        string
	credential []byte

	// stage is the step and kind of task whose blobs have been fetched, and argv starts a worker for it.
	stage spec.TaskID
	argv  []string
}

// prepare fetches the blobs that an attempt needs, and returns its request and its worker's command line.
func (a *Agent) prepare(ctx context.Context, order spec.Assignment, prepared *preparedJob) (attempt.Request, []string, error) {
	if stage := (spec.TaskID{Step: order.Attempt.Task.Step, Kind: order.Attempt.Task.Kind}); prepared.job != order.Job || prepared.stage != stage {
		if err := a.fetchJob(ctx, order, prepared); err != nil {
			*prepared = preparedJob{}
			return attempt.Request{}, nil, err
		}
		prepared.job, prepared.stage = order.Job, stage
	}
	request := attempt.Request{
		Assignment: order, Node: a.Name, Blobs: a.BlobDir(order.Job), Search: a.Workers.Search,
	}
	if a.Cluster != nil {
		request.Credential, request.Peers, request.Shares = prepared.credential, a.Cluster.Peers(), a.Shares
	}
	return request, prepared.argv, nil
}

func (a *Agent) fetchJob(ctx context.Context, order spec.Assignment, prepared *preparedJob) (err error) {
	if prepared.job != order.Job && a.Cluster != nil {
		if prepared.credential, err = a.Cluster.Credential(order.Job); err != nil {
			return err
		}
	}
	if err := a.fetch(ctx, order.Job, order.Description); err != nil {
		return err
	}
	if prepared.argv = a.Workers.Command; isPublishOrAbort(order.Attempt) {
		return nil
	}
	request := attempt.Request{Assignment: order, Blobs: a.BlobDir(order.Job)}
	job, _, err := request.Load()
	if err != nil {
		return err
	}

	step := job.Steps[order.Attempt.Task.Step]
	binary := step.Program.Binaries[platform]
	needs := []spec.Hash{order.Plan, order.Ranges, binary}
	for _, file := range job.Files {
		needs = append(needs, file.Blob)
	}
	for _, input := range step.Inputs { // Reducers need these too, since they may read their step's input again.
		needs = append(needs, input.Blob)
	}
	if err := a.fetch(ctx, order.Job, needs...); err != nil {
		return err
	}
	if binary == "" {
		if step.Program.Builtin != "" {
			prepared.argv = append(slices.Clip(prepared.argv), step.Program.Builtin)
		}
		return nil
	}
	prepared.argv = []string{filepath.Join(request.Blobs, string(binary))}
	return os.Chmod(prepared.argv[0], 0o700)
}

func (a *Agent) fetch(ctx context.Context, job string, hashes ...spec.Hash) error {
	if a.Cluster == nil {
		return nil
	}
	return a.Cluster.Fetch(ctx, job, slices.DeleteFunc(hashes, func(hash spec.Hash) bool { return hash == "" })...)
}
