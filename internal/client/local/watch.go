package local

import (
	"bytes"
	"context"
	"time"

	"github.com/shuffled/shuffled/internal/exec/history"
	"github.com/shuffled/shuffled/internal/spec"
)

// The methods in this file match those of a cluster's HTTP client, so that commands follow both kinds of job alike.

const watchPeriod = 250 * time.Millisecond

// Watch passes the job's status to observe a few times a second, and returns the last once the job or ctx has ended.
func (j *Job) Watch(ctx context.Context, id string, observe func(spec.Status)) (spec.Status, error) {
	for wait := time.Duration(0); ; wait = watchPeriod {
		status, err := j.leader.Status(ctx, id, wait)
		if err != nil {
			return status, err
		}
		if observe(status); status.State.Ended() {
			return status, nil
		}
		if err := ctx.Err(); err != nil {
			return status, err
		}
	}
}

// Cancel asks for the job to end. One that has committed goes on to succeed.
func (j *Job) Cancel(ctx context.Context, id string) (spec.Status, error) {
	return j.leader.Cancel(ctx, id)
}

// Attempts lists the job's attempts in the order in which they started.
func (j *Job) Attempts(_ context.Context, id string) ([]spec.Attempt, error) {
	var lines bytes.Buffer
	if err := j.agent.CopyAttempts(&lines, id); err != nil {
		return nil, err
	}
	return history.ReadAttempts(&lines)
}

// Log returns an attempt's log from an offset on.
func (j *Job) Log(_ context.Context, id string, attempt spec.Attempt, offset int64) ([]byte, error) {
	var log bytes.Buffer
	err := j.agent.History.CopyLog(&log, id, attempt.ID, offset)
	return log.Bytes(), err
}

// Nodes describes a cluster without members.
func (*Job) Nodes(context.Context) (spec.Cluster, error) { return spec.Cluster{}, nil }
