package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

// ErrNoCluster is wrapped by the error for a request that no node could serve.
var ErrNoCluster = errors.New("no cluster answered")

// ErrPermanent is wrapped by a transport error that a retry cannot fix, such as a node that holds another secret.
var ErrPermanent = errors.New("not tried again")

const (
	connectTimeout  = 3 * time.Second        // for any node to answer at all
	failoverTimeout = 12 * time.Second       // for a cluster that has answered to find a leader
	idleTimeout     = 5 * time.Second        // for a node that has taken a request to send anything
	watchPeriod     = 250 * time.Millisecond // how long a node holds a status request open, in case the job ends
	overloadPause   = time.Second            // the least pause between requests to a node that has too many clients
	retryPause      = 100 * time.Millisecond
)

// Client talks to a cluster through whichever of its nodes answers. Every request is safe to repeat.
type Client struct {
	http      *http.Client
	transport clusterTransport
	addrs     []string

	current   atomic.Int64 // the index in addrs of the node to ask first
	mu        sync.Mutex
	connected bool
}

// NewClient returns a client of the cluster that has nodes at addrs.
func NewClient(addrs []string, transport http.RoundTripper) *Client {
	c := &Client{transport: clusterTransport{next: transport}, addrs: addrs}
	c.http = &http.Client{Transport: &c.transport}
	return c
}

// clusterTransport adds the cluster and protocol headers to each request, once the cluster is known. It also records whether the last node
// to answer was overloaded, which a node signals with Retry-After.
type clusterTransport struct {
	next       http.RoundTripper
	cluster    atomic.Pointer[string]
	overloaded atomic.Bool
}

func (p *clusterTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if cluster := p.cluster.Load(); cluster != nil {
		r = r.Clone(r.Context())
		r.Header.Set(rpc.ClusterHeader, *cluster)
		r.Header.Set(rpc.ProtocolHeader, strconv.Itoa(spec.Protocol))
	}
	response, err := p.next.RoundTrip(r)
	if err == nil {
		p.overloaded.Store(response.Header.Get("Retry-After") != "")
	}
	return response, err
}

type request struct {
	method, path string
	body         func() (io.ReadCloser, error)
	// read, if set, streams each try's response body, which is then not returned to the caller.
	read func(io.Reader) error
	// quietFor is how long the node is expected to send nothing. It is added to idleTimeout.
	quietFor time.Duration
	// waiting, if set, is told of each failed try, and the request is then repeated without limit.
	waiting func(why error)
}

func jsonBody[T any](value T) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		text, err := json.Marshal(value)
		return io.NopCloser(bytes.NewReader(text)), err
	}
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var answer T
	body, err := c.do(ctx, r)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer, err
}

// do tries the nodes in turn until one serves the request or refuses it.
func (c *Client) do(ctx context.Context, r request) ([]byte, error) {
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	var deadline time.Time
	var best error
	otherCluster := map[int64]bool{}
	for {
		at := c.current.Load()
		body, err := c.try(ctx, c.addrs[at], r)
		failure, answered := errors.AsType[*spec.Failure](err)
		if answered && failure.Cause == spec.CauseUnseen {
			if otherCluster[at], answered = true, false; len(otherCluster) == len(c.addrs) {
				c.disconnect()
				return nil, fmt.Errorf("%w: %s", ErrNoCluster, err.Error())
			}
		} else if err == nil || ctx.Err() != nil || answered && failure.Cause != spec.CauseUnavailable {
			return body, cmp.Or(ctx.Err(), err)
		}
		// Prefer an error that a node sent: it says more than a refused connection to another node.
		if answered || best == nil {
			best = err
		}
		c.current.CompareAndSwap(at, (at+1)%int64(len(c.addrs)))
		switch {
		case r.waiting != nil:
			r.waiting(best)
		case deadline.IsZero():
			deadline = time.Now().Add(failoverTimeout)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("%w: %s", ErrNoCluster, best.Error())
		}
		c.pause(ctx, retryPause)
	}
}

// pause sleeps between requests. It sleeps longer if the node is overloaded: such a node closes the connection after each answer, and the
// new TLS handshakes would add to its load.
func (c *Client) pause(ctx context.Context, duration time.Duration) {
	if c.transport.overloaded.Load() {
		duration = overloadPause + rand.N(overloadPause)
	}
	wake.Sleep(ctx, duration)
}

// try asks one node.
func (c *Client) try(ctx context.Context, addr string, r request) (answer []byte, err error) {
	var body io.ReadCloser = http.NoBody
	if r.body != nil {
		if body, err = r.body(); err != nil {
			return nil, spec.Failf(spec.CauseRequest, "%v", err)
		}
		defer body.Close()
	}
	err = rpc.Exchange(ctx, c.http, r.method, "https://"+addr+r.path, body, r.quietFor+idleTimeout, func(from io.Reader) (err error) {
		if r.read != nil {
			return r.read(from)
		}
		answer, err = io.ReadAll(from)
		return err
	})
	if _, answered := errors.AsType[*spec.Failure](err); err != nil && !answered {
		err = fmt.Errorf("%s: %w", addr, err)
	}
	return answer, err
}

// connect asks every address for its identity, before the first request. It asks them in parallel, so that unreachable addresses cost one
// time-out together. It refuses a list of addresses that belong to two clusters.
func (c *Client) connect(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for deadline := time.Now().Add(connectTimeout); !c.connected; c.pause(ctx, retryPause) {
		identities, errs := c.identify(ctx)
		member := -1
		for i, identity := range identities {
			switch {
			case errs[i] != nil:
			case identity.Protocol != spec.Protocol:
				return spec.ClientMismatch(spec.Protocol, identity.Name+" at "+c.addrs[i], identity.Protocol)
			case member < 0 || identities[member].Cluster == "":
				member = i
			case identity.Cluster != "" && identity.Cluster != identities[member].Cluster:
				return spec.Failf(spec.CauseRequest, "%s and %s are nodes of two different clusters: name only one cluster's nodes in --cluster",
					c.addrs[member], c.addrs[i])
			}
		}
		if member >= 0 {
			c.current.Store(int64(member))
			c.transport.cluster.Store(&identities[member].Cluster)
			c.connected = true
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Now().After(deadline) || !slices.ContainsFunc(errs, retryable) {
			why := strings.ReplaceAll(fmt.Sprint(errors.Join(errs...)), "\n", "; ")
			return fmt.Errorf("%w (%s): start a node with `shuffled start-node`, or name one with --cluster", ErrNoCluster, why)
		}
	}
	return nil
}

func retryable(err error) bool { return !errors.Is(err, ErrPermanent) }

// disconnect makes the next request connect anew, to whichever cluster is then at the addresses.
func (c *Client) disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.connected = false
	c.transport.cluster.Store(nil)
}

func (c *Client) identify(ctx context.Context) ([]rpc.Identity, []error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	identities, errs := make([]rpc.Identity, len(c.addrs)), make([]error, len(c.addrs))
	var asking sync.WaitGroup
	for i, addr := range c.addrs {
		asking.Go(func() {
			var body []byte
			if body, errs[i] = c.try(ctx, addr, request{path: "/v1/identity"}); errs[i] == nil {
				errs[i] = json.Unmarshal(body, &identities[i])
				time.AfterFunc(time.Second/2, cancel) // Once one node has answered, wait only briefly for the others.
			}
		})
	}
	asking.Wait()
	return identities, errs
}
