// Package rpc is what clients and nodes share of the cluster's HTTP protocol. It is this one file, and is safe for concurrent use.
package rpc

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Exchange makes one request of a node, and passes the response body to read. An error response is returned as a *spec.Failure.
//
// A request may take any time, but fails when the node is silent for the limit. A node that is still at work
// sends 102 Processing now and then, so silence means that it is frozen or cut off.
func Exchange(ctx context.Context, client *http.Client, method, url string, body io.Reader, limit time.Duration, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	alive := watchdog{limit, time.AfterFunc(limit, func() { cancel(fmt.Errorf("no answer for %s", limit)) })}
	defer alive.timer.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(int, textproto.MIMEHeader) error {
		_, err := alive.Write(nil)
		return err
	}})

	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return spec.Failf(spec.CauseRequest, "%v: write a node's address as HOST:PORT", err)
	}
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = io.NopCloser(io.TeeReader(body, alive))
	}
	resp, err := client.Do(req)
	if err != nil {
		return cmp.Or(context.Cause(ctx), errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return parseFailure(resp)
	}
	return read(watchedBody{resp.Body, alive})
}

// EachLine calls take with each line of r, which is valid only during the call. It skips a last line that has no line feed.
func EachLine(r io.Reader, take func(line []byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, math.MaxInt)
	lines.Split(func(text []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexByte(text, '\n') + 1; end > 0 {
			return end, text[:end], nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		if err := take(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

func parseFailure(resp *http.Response) *spec.Failure {
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	var failure spec.Failure
	if json.Unmarshal(text, &failure) != nil || failure.Cause == "" {
		return spec.Failf(spec.CauseTask, "the node answered %s: %s", resp.Status, bytes.TrimSpace(text))
	}
	return &failure
}

type watchdog struct {
	limit time.Duration
	timer *time.Timer
}

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(w.limit)
	return len(p), nil
}

// watchedBody is a response body whose watchdog runs only during a Read, so that a slow consumer is not taken for a silent node.
type watchedBody struct {
	body     io.Reader
	watchdog watchdog
}

func (w watchedBody) Read(p []byte) (int, error) {
	w.watchdog.timer.Reset(w.watchdog.limit)
	defer w.watchdog.timer.Stop()
	return w.body.Read(p)
}

// The headers that a client adds to each request.
const (
	// ClusterHeader names the cluster that the client first reached. A node of another cluster answers with spec.CauseUnseen.
	ClusterHeader = "Shuffled-Cluster"
	// ProtocolHeader gives the client's spec.Protocol.
	ProtocolHeader = "Shuffled-Protocol"
)

// Identity is a node's answer to a client's first request. The node gives it without asking the leader.
type Identity struct {
	Name     string `json:"name"`
	Cluster  string `json:"cluster"` // "" until the node has joined one
	Protocol int    `json:"protocol"`
}
