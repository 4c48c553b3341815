package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/node/internal/blobs"
)

// kit is what preparing one attempt leaves for the slot's next, which is most often of the same job, step and kind.
type kit struct {
	job        string
	credential []byte
	// shared says that the job names a node's share, so that its workers need all nodes' addresses.
	shared bool

	// The blobs for this step and kind of task are here.
	stage spec.TaskID
	argv  []string
}

// prepare fetches the blobs that an attempt needs, and returns its request and its worker's command line.
func (a *Agent) prepare(ctx context.Context, order spec.Assignment, k *kit) (attempt.Request, []string, error) {
	if stage := (spec.TaskID{Step: order.Attempt.Task.Step, Kind: order.Attempt.Task.Kind}); k.job != order.Job || k.stage != stage {
		if err := a.pack(ctx, order, k); err != nil {
			*k = kit{}
			return attempt.Request{}, nil, err
		}
		k.job, k.stage = order.Job, stage
	}
	request := attempt.Request{Assignment: order, Node: a.name, Blobs: a.Blobs.Dir(order.Job), Memory: a.attemptMemory, Credential: k.credential}
	if k.shared && k.credential != nil {
		request.Peers, request.Shares = a.peers(), a.Shares
	}
	return request, k.argv, nil
}

func (a *Agent) pack(ctx context.Context, order spec.Assignment, k *kit) (err error) {
	if k.job != order.Job {
		if k.credential, err = a.Cluster.JobCredential(order.Job); err != nil {
			return err
		}
	}
	if err := a.fetch(ctx, order.Job, order.Description); err != nil {
		return err
	}
	var job spec.Job
	text, err := os.ReadFile(a.Blobs.Path(order.Job, order.Description))
	if err == nil {
		err = json.Unmarshal(text, &job)
	}
	if err != nil {
		return fmt.Errorf("reading the job's description: %w", err)
	}
	if k.shared, k.argv = bytes.Contains(text, []byte("node://")), a.Worker; isChore(order.Attempt) {
		return nil
	}

	step := job.Steps[order.Attempt.Task.Step]
	binary := step.Program.Binaries[runtime.GOOS+"/"+runtime.GOARCH]
	needs := []spec.Hash{order.Plan, order.Ranges, binary}
	for _, file := range job.Files {
		needs = append(needs, file.Blob)
	}
	for _, input := range step.Inputs {
		if order.Attempt.Task.Kind != spec.KindReduce {
			needs = append(needs, input.Blob)
		}
	}
	if err := a.fetch(ctx, order.Job, needs...); err != nil || binary == "" {
		k.argv = append(slices.Clip(a.Worker), step.Program.Builtin)
		return err
	}
	k.argv = []string{a.Blobs.Path(order.Job, binary)}
	return os.Chmod(k.argv[0], 0o700)
}

func (a *Agent) fetch(ctx context.Context, job string, hashes ...spec.Hash) error {
	leader, _ := a.Cluster.Leader()
	hashes = slices.DeleteFunc(hashes, func(hash spec.Hash) bool { return hash == "" })
	return a.Blobs.Fetch(ctx, job, blobs.Pull{Hashes: hashes, From: leader.ID})
}

// peers gives each name's address. Of two members with one name, the living one has it.
func (a *Agent) peers() map[string]string {
	peers := map[string]string{}
	for _, member := range a.Cluster.Members() {
		if _, taken := peers[member.Name]; member.Addr != "" && (member.Alive || !taken) {
			peers[member.Name] = member.Addr
		}
	}
	return peers
}
