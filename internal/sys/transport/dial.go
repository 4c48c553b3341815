package transport

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Protocol is what a connection speaks. The two ends agree on it by ALPN.
type Protocol string

// The protocols of a node's port.
const (
	// HTTP is the API, the shuffle and the shares. It is the only protocol that a job's credential may use.
	HTTP Protocol = "http/1.1"
	// Link joins a node to the leader.
	Link Protocol = "shuffled-link"
	// Hello asks a node who it is.
	Hello Protocol = "shuffled-hello"
	// Raft carries elections and the replicated log.
	Raft Protocol = "shuffled-raft"
	// Gossip carries what does not fit in a gossip packet.
	Gossip Protocol = "shuffled-gossip"
)

// The time allowed for connecting and shaking hands.
const (
	clientDialTimeout = time.Second
	peerDialTimeout   = 10 * time.Second
)

// ErrAnotherSecret is wrapped by the error of a dial or a request whose peer does not hold this secret.
var ErrAnotherSecret = errors.New("another secret")

func (s *Secret) Dial(ctx context.Context, addr string, protocol Protocol) (net.Conn, error) {
	return dial(ctx, s.tls, addr, protocol, peerDialTimeout)
}

// RoundTripper returns a client's transport for https://ADDR/…, which gives up on an unreachable address after one second. Like the other
// round trippers it is a new *http.Transport, whose idle connections the caller must close.
func (s *Secret) RoundTripper() http.RoundTripper { return roundTripper(s.tls, clientDialTimeout) }

// PeerRoundTripper is RoundTripper for a node's requests to other nodes, which waits longer for a busy one.
func (s *Secret) PeerRoundTripper() http.RoundTripper { return roundTripper(s.tls, peerDialTimeout) }

// JobRoundTripper returns a worker's transport for https://ADDR/…, given the result of JobCredential.
func JobRoundTripper(issued []byte) (http.RoundTripper, error) {
	var job credential
	if err := json.Unmarshal(issued, &job); err != nil {
		return nil, fmt.Errorf("read the job's credential: %w", err)
	}
	config, err := job.tlsConfig()
	if err != nil {
		return nil, fmt.Errorf("read the job's credential: %w", err)
	}
	return roundTripper(config, peerDialTimeout), nil
}

func roundTripper(config *tls.Config, timeout time.Duration) *http.Transport {
	return &http.Transport{
		DialTLSContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
			return dial(ctx, config, addr, HTTP, timeout)
		},
		DisableCompression:    true,
		MaxIdleConnsPerHost:   8,
		IdleConnTimeout:       30 * time.Second,
		ExpectContinueTimeout: peerDialTimeout,
	}
}

func dial(ctx context.Context, config *tls.Config, addr string, protocol Protocol, timeout time.Duration) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: timeout}, Config: config.Clone()}
	dialer.Config.NextProtos = []string{string(protocol)}
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("%s holds %w: the nodes and clients of a cluster need copies of one secret file", addr, ErrAnotherSecret)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, fmt.Errorf("%s is not a node's port: %w", addr, err)
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		// Not wrapped: callers would take it for the end of their own context.
		return nil, fmt.Errorf("%s did not answer within %s", addr, timeout)
	}
	return conn, err
}
