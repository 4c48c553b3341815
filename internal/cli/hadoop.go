package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/cli/fs"
	"github.com/shuffled/shuffled/internal/cli/hadoop"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

func newHadoop() *cobra.Command {
	return hadoopStyleCommand("hadoop", "Run Hadoop's own command lines: jar hadoop-streaming.jar …, fs …", runHadoop)
}

func newMapred() *cobra.Command {
	command := hadoopStyleCommand("mapred", "Run Hadoop's own command lines: streaming …", runHadoop)
	command.Hidden = true
	return command
}

func newFS() *cobra.Command {
	return hadoopStyleCommand("fs", "List, read, copy and remove files in any store: -ls, -cat, -put, -rm, …", runFS)
}

// hadoopStyleCommand makes a command whose arguments follow Hadoop's syntax, which pflag cannot parse.
func hadoopStyleCommand(name, short string, body func(ctx context.Context, config configs.Config, argv []string) int) *cobra.Command {
	return &cobra.Command{
		Use:                name + " …",
		Short:              short,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			given, args := cutConfigFlags(args)
			config, err := configs.Load(given)
			if err != nil {
				return err
			}
			return exitStatus(body(cmd.Context(), config, append([]string{name}, args...)))
		},
	}
}

// cutConfigFlags removes --cluster, --secret-file and --config FILE from the arguments. Hadoop's own options have one dash, except for its
// --config DIR, which is left in place.
func cutConfigFlags(args []string) (given map[string][]string, rest []string) {
	given = map[string][]string{}
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if info, err := os.Stat(value); value == "" || flag != "--cluster" && flag != "--secret-file" && (flag != "--config" || err == nil && info.IsDir()) {
			rest = append(rest, args[i])
			continue
		}
		given[flag[2:]] = append(given[flag[2:]], value)
		if !joined {
			i++
		}
	}
	return given, rest
}

func runHadoop(ctx context.Context, config configs.Config, argv []string) int {
	return hadoop.Main(ctx, argv, hadoop.Env{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Run:    runner(config),
		Stores: func(given spec.Settings) (*store.Client, error) { return clientStores(ctx, config, argv, given) },
	})
}

// runner runs a job on the cluster if one is named, and otherwise as `run` does.
func runner(config configs.Config) describe.Runner {
	return func(ctx context.Context, draft *describe.Draft, watch func(spec.Status)) (status spec.Status, err error) {
		ctx, release := trapSignals(ctx)
		defer release()
		var target *target
		if len(config.Cluster) > 0 {
			target, err = clusterTarget(ctx, config)
		} else {
			target, err = localTarget(config)
		}
		if err != nil {
			return status, err
		}
		defer func() { err = errors.Join(err, target.close()) }()
		if status, err = target.start(ctx, draft); err != nil {
			return status, err
		}
		return target.await(ctx, status.ID, watch, func(note string) { fmt.Fprintln(os.Stderr, note) })
	}
}

// clientStores returns a store client. It contacts the cluster only if an argument has a node:// URL, so that other paths work without a
// cluster.
func clientStores(ctx context.Context, config configs.Config, words []string, given spec.Settings) (*store.Client, error) {
	var options store.Options
	words = append(slices.Clone(words), os.Getenv(store.HDFSRootVariable))
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(word), "node://") }) {
		c, nodes, err := reach(ctx, config)
		if err != nil {
			return nil, err
		}
		options = c.storageOptions(nodes)
	}
	tuning, err := spec.Settings(config.Job).With(given).Tuning()
	if err != nil {
		return nil, err
	}
	options.S3InstanceRole = tuning.S3InstanceRole
	options.Files = tuning.Files
	return store.New(options), nil
}

func runFS(ctx context.Context, config configs.Config, argv []string) int {
	stores, err := clientStores(ctx, config, argv, nil)
	if err != nil {
		return exit(err)
	}
	defer stores.Close()
	return fs.Run(ctx, argv[1:], fs.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Stores: stores, Locate: store.Resolve})
}
