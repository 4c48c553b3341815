package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/configs"
)

// configFlags gives the help of each flag that sets a key of the config file. Package configs parses the values, so that flags, environment
// variables and the file accept the same syntax.
var configFlags = map[string]string{
	"cluster":          "reach the cluster at any of `ADDR,...` (default: 127.0.0.1:7440)",
	"secret-file":      "keep the cluster's secret in `FILE` (default: shuffled/secret in your config folder)",
	"config":           "read the YAML config `FILE`",
	"name":             "call the node `NAME` (default: from the host's name)",
	"bind":             "listen on `HOST:PORT`, TCP and UDP (default: 127.0.0.1:7440)",
	"advertise":        "tell other nodes to reach this one at `HOST:PORT` (default: from --bind)",
	"data-dir":         "keep the node's identity, the replicated log and jobs' logs in `DIR`",
	"scratch-dir":      "keep spills and map output in `DIR,...`, best one on each disk",
	"join":             "join the cluster at any of `ADDR,...`; without it, a new node founds one",
	"bootstrap-expect": "found a cluster together with exactly the `N` addresses in --join",
	"slots":            "run `N` tasks at once (default: one for each core)",
	"memory":           "share `SIZE`, such as 4GiB, among all slots (default: from the machine's memory)",
	"metrics":          "serve Prometheus metrics and health checks on `HOST:PORT`, without the secret",
	"share":            "offer `DIR[:ro]` to the cluster as node://NAME/… (repeatable)",
	"log-format":       "log in `FORMAT`: text or json (default: text)",
	"log-level":        "log from `LEVEL` up: debug, info, warn or error (default: info)",
}

// configValue collects the text of each occurrence of a flag in configFlags.
type configValue []string

func (v *configValue) Set(text string) error { *v = append(*v, text); return nil }
func (*configValue) String() string          { return "" }
func (*configValue) Type() string            { return "text" }

func addConfigFlags(flags *pflag.FlagSet, names ...string) {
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
