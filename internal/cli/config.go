package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/storage"
	"github.com/shuffled/shuffled/internal/transport"
)

// configFlags are the flags that stand for a key of the config file. Package configs parses them, in all three sources alike.
var configFlags = map[string]string{
	"config":           "read settings from this YAML `FILE`",
	"cluster":          "some of the cluster's nodes (`ADDR,...`; default 127.0.0.1:7440)",
	"secret-file":      "the `FILE` that holds the cluster's secret (default: in your config folder)",
	"name":             "the node's `NAME` (default: from the host's)",
	"bind":             "listen on `HOST:PORT`, TCP and UDP (default 127.0.0.1:7440)",
	"advertise":        "the `HOST:PORT` at which other nodes reach this one (default: from --bind)",
	"data-dir":         "the `DIR` that holds the node's identity, the replicated log and jobs' logs",
	"scratch-dir":      "folders for spills and map output, best one on each disk (`DIR,...`)",
	"join":             "nodes of the cluster to join (`ADDR,...`); without it a new node founds a cluster",
	"bootstrap-expect": "found a cluster together with exactly the `N` addresses in --join",
	"slots":            "run `N` tasks at once (default: one for each core)",
	"memory":           "the `SIZE` that all slots' buffers share, such as 4GiB (default: from the machine's)",
	"metrics":          "serve Prometheus metrics and health checks on `HOST:PORT`, without the secret",
	"share":            "offer a folder to the cluster as node://NAME/… (`DIR[:ro]`, repeatable)",
	"log-format":       "the log's `FORMAT`: text or json",
	"log-level":        "the least `LEVEL` that is logged: debug, info, warn or error",
}

// configValue holds the text of each occurrence of such a flag.
type configValue []string

func (v *configValue) Set(text string) error { *v = append(*v, text); return nil }
func (*configValue) String() string          { return "" }
func (*configValue) Type() string            { return "text" }

func addConfigFlags(flags *pflag.FlagSet, names ...string) {
	flags.SortFlags = false
	for _, name := range names {
		flags.Var(new(configValue), name, configFlags[name])
	}
}

func loadConfig(cmd *cobra.Command) (configs.Config, error) {
	given := map[string][]string{}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*configValue); ok {
			given[flag.Name] = *value
		}
	})
	return configs.Load(given)
}

func newLogger(config configs.Config) *slog.Logger {
	options := &slog.HandlerOptions{Level: config.LogLevel}
	if config.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// cluster is a client's way to a cluster. Making one sends nothing.
type cluster struct {
	*api.Client
	transport *watchfulTransport
}

// watchfulTransport remembers a node that holds another secret, which to the client is just one that does not answer.
type watchfulTransport struct {
	http.RoundTripper
	stranger atomic.Pointer[error]
}

func (t *watchfulTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if errors.Is(err, transport.ErrAnotherSecret) {
		t.stranger.Store(&err)
		return nil, fmt.Errorf("%w (%w)", err, api.ErrFinal)
	}
	return response, err
}

// blame gives the real cause of a request that no node answered.
func (c cluster) blame(err error) error {
	if stranger := c.transport.stranger.Load(); stranger != nil && errors.Is(err, api.ErrNoCluster) {
		return refuse("%v; name the cluster's with --secret-file", *stranger)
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
	roundTripper := &watchfulTransport{RoundTripper: secret.RoundTripper()}
	return cluster{api.NewClient(config.Endpoints(), roundTripper), roundTripper}, nil
}

func connect(cmd *cobra.Command) (cluster, error) {
	config, err := loadConfig(cmd)
	if err != nil {
		return cluster{}, err
	}
	return dial(config)
}

// withCluster makes the body of a command that talks to a cluster.
func withCluster(body func(ctx context.Context, c cluster, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		return c.blame(body(cmd.Context(), c, args))
	}
}

// storageOptions let a client reach the folders that the nodes share.
func (c cluster) storageOptions(nodes []api.Node) storage.Options {
	peers := map[string]string{}
	for _, node := range nodes {
		if node.State != api.Dead || peers[node.Name] == "" {
			peers[node.Name] = node.Addr
		}
	}
	return storage.Options{Peers: peers, Transport: c.transport}
}
