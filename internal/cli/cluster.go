package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/client/api"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
)

// cluster is a client of a cluster. Creating one sends no request.
type cluster struct {
	*api.Client
	transport *secretCheckingTransport
	id        string // set by reach
}

// secretCheckingTransport records the error of a node that holds another secret. The API client would report such a node only as one that
// does not answer.
type secretCheckingTransport struct {
	http.RoundTripper
	wrongSecret atomic.Pointer[error]
}

func (t *secretCheckingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if errors.Is(err, transport.ErrAnotherSecret) {
		t.wrongSecret.Store(&err)
		return nil, fmt.Errorf("%w (%w)", err, api.ErrPermanent)
	}
	return response, err
}

// explainError replaces api.ErrNoCluster by the wrong secret that caused it, if there was one.
func (c cluster) explainError(err error) error {
	if wrongSecret := c.transport.wrongSecret.Load(); wrongSecret != nil && errors.Is(err, api.ErrNoCluster) {
		return refuse("%v; name the cluster's with --secret-file", *wrongSecret)
	}
	return err
}

func dial(config configs.Config) (cluster, error) {
	secret, err := transport.LoadSecret(config.SecretFile)
	if errors.Is(err, transport.ErrNoSecret) && len(config.Cluster) == 0 {
		return cluster{}, refuse("%v. If there is no cluster yet, `shuffled start-node` founds one, and `shuffled run` needs none", err)
	} else if err != nil {
		return cluster{}, refuse("%v", err)
	}
	roundTripper := &secretCheckingTransport{RoundTripper: secret.RoundTripper()}
	return cluster{Client: api.NewClient(config.Endpoints(), roundTripper), transport: roundTripper}, nil
}

func reach(ctx context.Context, config configs.Config) (cluster, []spec.Node, error) {
	c, err := dial(config)
	if err != nil {
		return c, nil, err
	}
	members, err := c.Nodes(ctx)
	c.id = members.ID
	return c, members.Nodes, c.explainError(err)
}

func connect(cmd *cobra.Command) (cluster, error) {
	config, err := loadConfig(cmd)
	if err != nil {
		return cluster{}, err
	}
	return dial(config)
}

// withCluster adapts a function that talks to a cluster to cobra's RunE.
func withCluster(body func(ctx context.Context, c cluster, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		return c.explainError(body(cmd.Context(), c, args))
	}
}

// storageOptions let a client reach the folders that the nodes share.
func (c cluster) storageOptions(nodes []spec.Node) store.Options {
	peers := map[string]string{}
	for _, node := range nodes {
		if node.State != spec.Dead || peers[node.Name] == "" {
			peers[node.Name] = node.Addr
		}
	}
	return store.Options{Peers: peers, Transport: c.transport, JobEnded: c.jobEnded}
}

// jobEnded reports whether the job that has claimed an output has ended. If this cluster does not know the job, it has ended if it was
// submitted here, and may still be running if it belongs to another cluster.
func (c cluster) jobEnded(ctx context.Context, clusterID, job string) bool {
	status, err := c.Status(ctx, job)
	if failure, ok := errors.AsType[*spec.Failure](err); ok && failure.Cause == spec.CauseRequest {
		return clusterID != "" && clusterID == c.id
	}
	return err == nil && status.ID == job && status.State.Ended()
}
