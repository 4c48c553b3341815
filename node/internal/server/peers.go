package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
	"github.com/shuffled/shuffled/node/internal/blobs"
)

// broadcastTimeout is how long a request to all nodes waits for one that does not answer.
const broadcastTimeout = 2 * time.Second

func (s *Server) blob(w http.ResponseWriter, r *http.Request) {
	http.ServeFile(w, r, s.Blobs.Path(r.PathValue("job"), spec.Hash(r.PathValue("hash"))))
}

func (s *Server) pull(r *http.Request, pull blobs.Pull) (struct{}, error) {
	return struct{}{}, s.Blobs.FetchAndSync(r.Context(), r.PathValue("job"), pull)
}

func (s *Server) ownAttempts(r *http.Request) (jsonLines, error) {
	return func(w io.Writer) {
		_ = s.Agent.CopyAttempts(w, r.PathValue("job")) // The list is of what can be had.
	}, nil
}

func (s *Server) ownSummary(r *http.Request) (spec.Summary, error) {
	return s.Agent.Summary(r.PathValue("job"))
}

// comparePaths describes the first file that this node does not see as the client does, or returns "".
func comparePaths(_ *http.Request, checks []spec.PathCheck) (difference string, _ error) {
	for _, check := range checks {
		switch info, err := os.Stat(check.Path); {
		case err != nil && check.Probe:
			return fmt.Sprintf("cannot see the client's folder %s, where the output would be", filepath.Dir(check.Path)), nil
		case err != nil:
			return "cannot see " + check.Path, nil
		case info.Size() != check.Size || !info.ModTime().Equal(check.Modified):
			return fmt.Sprintf("sees another file at %s than the client does", check.Path), nil
		}
	}
	return "", nil
}

// CheckPaths asks every node whether it sees the files as the client does. It asks this node over HTTP too, so that the
// time-out also covers a mount that hangs here. It returns the difference, or "", by the ID of each node that answers.
func (s *Server) CheckPaths(ctx context.Context, checks []spec.PathCheck) map[string]string {
	ctx, cancel := context.WithTimeout(ctx, broadcastTimeout)
	defer cancel()
	body, _ := json.Marshal(checks)
	return gather[string](ctx, s, http.MethodPost, "/witness", body)
}

// gather broadcasts a request, and returns the JSON answers by the ID of each node that gave one.
func gather[T any](ctx context.Context, s *Server, method, path string, body []byte) map[string]T {
	answers := map[string]T{}
	var mu sync.Mutex
	s.broadcast(ctx, method, path, body, func(node string, text io.Reader) error {
		var answer T
		if err := json.NewDecoder(text).Decode(&answer); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		answers[node] = answer
		return nil
	})
	return answers
}

// broadcast sends a request to all living nodes at once, and passes each answer to read, with the node's ID.
func (s *Server) broadcast(ctx context.Context, method, path string, body []byte, read func(node string, answer io.Reader) error) {
	var asking sync.WaitGroup
	for _, member := range s.Cluster.Members() {
		if !member.Alive {
			continue
		}
		asking.Go(func() {
			url := fmt.Sprintf("https://%s/v1/peers/%s%s", member.Addr, member.ID, path)
			_ = rpc.Exchange(ctx, s.Client, method, url, bytes.NewReader(body), broadcastTimeout, func(answer io.Reader) error { return read(member.ID, answer) })
		})
	}
	asking.Wait()
}
