package leader

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/sched/driver"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/node/internal/blobs"
)

// Submit accepts a job once its description and files are on a majority of the voters. If the job repeats an earlier one, it
// returns that job's status instead.
func (l *Leader) Submit(ctx context.Context, job spec.Job) (spec.Status, error) {
	job.Settings = l.Defaults.With(job.Settings)
	outline, err := driver.Outline(&job)
	if err != nil {
		return spec.Status{}, err
	}
	// Check for room before looking for an earlier submission. In the other order, an identical job that is accepted between
	// the two checks would make this one fail because its output is in use.
	noRoom := l.checkRoom(&job)
	if earlier, err := l.Repeated(ctx, &job); err != nil {
		return spec.Status{}, err
	} else if earlier != nil {
		return *earlier, nil
	}
	if err := cmp.Or(noRoom, l.checkPlatforms(outline)); err != nil {
		return spec.Status{}, err
	}
	var differences map[string]string
	var checking sync.WaitGroup
	if len(job.PathChecks) > 0 {
		checking.Go(func() { differences = l.CheckPaths(ctx, job.PathChecks) })
	}
	replicateErr := l.replicate(ctx, &job, &outline)
	checking.Wait()
	warnings, err := l.excludeNodesWithoutPaths(&job, &outline, differences)
	if err := cmp.Or(err, replicateErr); err != nil {
		return spec.Status{}, err
	}

	return l.Accept(ctx, job.ID, outline, warnings...)
}

// Repeated returns the status of the job that a submission would attach to, or nil if it would make a new job.
func (l *Leader) Repeated(ctx context.Context, job *spec.Job) (*spec.Status, error) {
	var id string
	var refusal *spec.Failure
	l.Machine.With(func(st *state.State) { id, refusal = st.Repeated(job.ID, job.Key, job.Fingerprint) })
	if refusal != nil {
		return nil, refusal
	} else if id == "" {
		return nil, nil
	}
	status, err := l.Status(ctx, id, 0)
	return &status, err
}

// checkRoom refuses a job if the queue is full or another job has its output path. This spares copying its files to the voters.
func (l *Leader) checkRoom(job *spec.Job) (err error) {
	l.Machine.With(func(st *state.State) {
		if refusal := st.Refusal(job.Output.Path); refusal != nil {
			err = refusal
		}
	})
	return err
}

func (l *Leader) checkPlatforms(outline state.Spec) error {
	var offered []string
	for _, node := range l.Nodes() {
		if node.Platform != "" && !slices.Contains(offered, node.Platform) {
			offered = append(offered, node.Platform)
		}
	}
	for _, step := range outline.Steps {
		runs := func(platform string) bool { return slices.Contains(offered, platform) }
		if len(offered) > 0 && len(step.Platforms) > 0 && !slices.ContainsFunc(step.Platforms, runs) {
			return spec.Failf(spec.CauseRequest, "the job's binary is built for %s, but the nodes are %s: build it with their GOOS and GOARCH",
				strings.Join(step.Platforms, ", "), strings.Join(offered, ", "))
		}
	}
	return nil
}

// excludeNodesWithoutPaths keeps the job from the nodes that do not see its paths, and returns a warning for each.
// It refuses the job if that is all of them.
func (l *Leader) excludeNodesWithoutPaths(job *spec.Job, outline *state.Spec, differences map[string]string) ([]state.Fact, error) {
	const ways = "put the data on a file system that every node mounts at that path, in s3:// or hdfs://, " +
		"or in a folder that a node offers with --share, as node://NAME/path"
	if len(job.PathChecks) == 0 {
		return nil, nil
	}
	var reasons []string
	var warnings []state.Fact
	anyWithPaths := false
	for _, member := range l.Cluster.Members() {
		reason, answered := differences[member.ID]
		if reason == "" {
			if anyWithPaths = anyWithPaths || member.Alive; answered {
				outline.WithPaths = append(outline.WithPaths, member.ID)
			}
			continue
		}
		outline.WithoutPaths = append(outline.WithoutPaths, member.ID)
		reasons = append(reasons, fmt.Sprintf("node %s %s", member.Name, reason))
		warnings = append(warnings, state.Fact{Job: job.ID, Warned: fmt.Sprintf("node %s %s, and gets no task of this job: %s", member.Name, reason, ways)})
	}
	if !anyWithPaths {
		return nil, spec.Failf(spec.CauseRequest, "%s: %s", strings.Join(reasons[:min(3, len(reasons))], "; "), ways)
	}
	return warnings, nil
}

// replicate puts the job's description and files on a majority of the voters.
func (l *Leader) replicate(ctx context.Context, job *spec.Job, outline *state.Spec) error {
	description, err := json.Marshal(job)
	if err != nil {
		return err
	}
	if outline.Description, err = l.Blobs.Add(job.ID, bytes.NewReader(description)); err != nil {
		l.handOverOnDiskError(ctx, err)
		return err
	}
	if err := l.Blobs.Fetch(ctx, job.ID, blobs.Pull{Hashes: outline.Blobs}); err != nil {
		return err
	}
	return l.Blobs.Replicate(ctx, job.ID, append([]spec.Hash{outline.Description}, outline.Blobs...)...)
}

// handOverOnDiskError hands leadership to another node, because this node's disk cannot store a job. Raft would not notice the
// problem, since its log has reserved space. A node does this at most every 10 seconds, or else a cluster of full disks would
// do nothing but hold elections.
func (l *Leader) handOverOnDiskError(ctx context.Context, why error) {
	now, last := time.Now(), l.lastHandOver.Load()
	if last != nil && now.Sub(*last) < 10*time.Second || !l.lastHandOver.CompareAndSwap(last, &now) {
		return
	}
	if err := l.Cluster.HandOver(ctx); err == nil {
		l.Logger.Warn("handed over leadership", "error", why)
	}
}
