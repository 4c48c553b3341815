// Package api is the HTTP client of a cluster. Start with client.go, which has a method for each request; retry.go finds a node
// that answers. A Client is safe for concurrent use.
package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/shuffled/shuffled/internal/exec/history"
	"github.com/shuffled/shuffled/internal/spec"
)

// Upload sends one of a job's blobs to the cluster. It calls open again for each retry.
func (c *Client) Upload(ctx context.Context, job string, hash spec.Hash, open func() (io.ReadCloser, error)) error {
	_, err := c.do(ctx, request{method: http.MethodPut, path: jobPath(job) + "/blobs/" + string(hash), body: open})
	return err
}

// Submit returns once the job is accepted. If it repeats an earlier job, the status is that job's.
func (c *Client) Submit(ctx context.Context, job spec.Job) (spec.Status, error) {
	return call[spec.Status](ctx, c, request{method: http.MethodPost, path: "/v1/jobs", body: jsonBody(job)})
}

// Repeated returns the status of the job that Submit would attach to, or nil if Submit would make a new job.
// Like Submit, it refuses a key that belongs to a different job.
func (c *Client) Repeated(ctx context.Context, job spec.Job) (*spec.Status, error) {
	query := url.Values{"key": {job.Key}, "fingerprint": {job.Fingerprint}}
	return call[*spec.Status](ctx, c, request{path: "/v1/repeated?" + query.Encode()})
}

// Status finds a job by its ID or its key.
func (c *Client) Status(ctx context.Context, job string) (spec.Status, error) {
	return call[spec.Status](ctx, c, request{path: jobPath(job)})
}

// Watch passes the job's status to observe a few times a second, and returns the final status once the job has ended. After the first
// answer it retries without limit, because an accepted job resumes when its cluster regains a majority.
func (c *Client) Watch(ctx context.Context, job string, observe func(spec.Status)) (spec.Status, error) {
	status, err := c.Status(ctx, job)
	for err == nil && !status.State.Ended() {
		observe(status)
		var next spec.Status
		next, err = call[spec.Status](ctx, c, request{path: jobPath(job) + "?wait=" + watchPeriod.String(), waiting: func(why error) {
			status.Waiting = why.Error()
			observe(status)
		}})
		if err == nil {
			status = next
		}
		if err == nil && !status.State.Ended() {
			c.pause(ctx, 0)
		}
	}
	if err == nil {
		observe(status)
	}
	return status, err
}

// Cancel asks for a job to stop. A job that has already committed its output goes on to succeed.
func (c *Client) Cancel(ctx context.Context, job string) (spec.Status, error) {
	return call[spec.Status](ctx, c, request{method: http.MethodPost, path: jobPath(job) + "/cancel"})
}

// Jobs lists the jobs that the cluster remembers, oldest first, without their steps and counters.
func (c *Client) Jobs(ctx context.Context) ([]spec.Status, error) {
	return call[[]spec.Status](ctx, c, request{path: "/v1/jobs"})
}

func (c *Client) Nodes(ctx context.Context) (spec.Cluster, error) {
	return call[spec.Cluster](ctx, c, request{path: "/v1/nodes"})
}

// Drain returns once a node runs no task and holds no map output that a job needs. The node then stops. Without force, the request is
// refused if the cluster would lose its majority.
func (c *Client) Drain(ctx context.Context, node string, force bool) error {
	path := nodePath(node) + "/drain"
	if force {
		path += "?force"
	}
	_, err := c.do(ctx, request{method: http.MethodPost, path: path})
	return err
}

// Forget removes a dead node from the cluster.
func (c *Client) Forget(ctx context.Context, node string) error {
	_, err := c.do(ctx, request{method: http.MethodPost, path: nodePath(node) + "/forget"})
	return err
}

// Attempts lists a job's attempts on all nodes that answer, in the order in which they started.
func (c *Client) Attempts(ctx context.Context, job string) ([]spec.Attempt, error) {
	var attempts []spec.Attempt
	_, err := c.do(ctx, request{path: jobPath(job) + "/attempts", read: func(from io.Reader) (err error) {
		attempts, err = history.ReadAttempts(from)
		return err
	}})
	if err != nil {
		return nil, err
	}
	return attempts, nil
}

// Summary sums up a job's attempts on all nodes that answer.
func (c *Client) Summary(ctx context.Context, job string) (spec.Summary, error) {
	return call[spec.Summary](ctx, c, request{path: jobPath(job) + "/summary"})
}

// Log returns an attempt's log from an offset on.
func (c *Client) Log(ctx context.Context, job string, attempt spec.Attempt, offset int64) ([]byte, error) {
	path := fmt.Sprintf("%s%s/attempts/%s/log?offset=%d", nodePath(attempt.Node), jobPath(job)[len("/v1"):], attempt.ID, offset)
	return c.do(ctx, request{path: path})
}

// Profile returns one of a node's runtime profiles, such as heap or goroutine, or its CPU profile over some time.
func (c *Client) Profile(ctx context.Context, node, name string, over time.Duration) ([]byte, error) {
	path := nodePath(node) + "/pprof/" + url.PathEscape(name)
	if over > 0 {
		path += fmt.Sprintf("?seconds=%d", max(1, int(over.Seconds())))
	}
	return c.do(ctx, request{path: path, quietFor: over})
}

func jobPath(job string) string   { return "/v1/jobs/" + url.PathEscape(job) }
func nodePath(node string) string { return "/v1/nodes/" + url.PathEscape(node) }
