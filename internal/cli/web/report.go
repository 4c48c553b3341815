package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// reportedLogs is how many logs a report holds.
const reportedLogs = 8

// ReportSource gives what a report shows besides the job's status and attempts.
type ReportSource interface {
	Nodes(ctx context.Context) (spec.Cluster, error)
	Log(ctx context.Context, job string, attempt spec.Attempt, offset int64) ([]byte, error)
}

// IsReport reports whether a file begins as a report does.
func IsReport(file io.Reader) bool {
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return bytes.HasPrefix(head, []byte("<!doctype html>")) && bytes.Contains(head, []byte(" · shuffled</title>"))
}

// Report writes a job's page as one self-contained file without script. It includes the logs of the last failed attempts, as far as they
// can be fetched before ctx ends.
func Report(ctx context.Context, w io.Writer, client ReportSource, status spec.Status, attempts []spec.Attempt) error {
	var cluster spec.Cluster
	if missing(status.Counters, attempts) > 0 {
		cluster, _ = client.Nodes(ctx) // Without an answer the report names no dead node.
	}
	view := newJobView(status, attempts, cluster.Nodes, "", nil)
	for _, a := range slices.Backward(attempts) {
		if a.State == spec.Failed && len(view.Logs) < reportedLogs {
			view.Logs = append(view.Logs, newAttemptView(ctx, client, status, a))
		}
	}
	return (&page{Title: fmt.Sprintf("%s (%s)", status.Name, status.State), Job: view}).render(w)
}
