package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/printable"
	"github.com/shuffled/shuffled/internal/transport"
)

func newNodes() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "nodes",
		Short: "List a cluster's nodes, and say how many it can lose",
		Args:  takes(0),
		RunE: withCluster(func(ctx context.Context, c cluster, _ []string) error {
			members, err := c.Nodes(ctx)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(members)
			}
			return printNodes(members)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func printNodes(members api.Cluster) error {
	table := newTable("NAME", "ADDRESS", "STATE", "ROLE", "BUSY", "MEMORY", "SCRATCH", "PLATFORM")
	for _, node := range members.Nodes {
		role := "non-voter"
		if node.Leader {
			role = "leader"
		} else if node.Voter {
			role = "voter"
		}
		table.row(node.Name, node.Addr, string(node.State), role, fmt.Sprintf("%d/%d", node.Running, node.Slots),
			api.Size(node.Memory).String(), api.Size(node.ScratchFree).String(), node.Platform)
	}
	if err := table.print(); err != nil {
		return err
	}
	if members.Tolerates == 0 {
		fmt.Println("\nThe cluster tolerates the loss of no voter: that takes three live nodes.")
	} else {
		fmt.Printf("\nThe cluster tolerates the loss of %s.\n", printable.Count(members.Tolerates, "voter"))
	}
	return nil
}

func newDrain() *cobra.Command {
	return &cobra.Command{
		Use:               "drain NODE",
		Short:             "Stop a node once no job needs it",
		Long:              "Stop a node without losing work: it takes no new task, hands over leadership, and exits once no job needs its map output.\nSIGTERM does the same.",
		Args:              takes(1),
		ValidArgsFunction: completeNodes(),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			if err := c.Drain(ctx, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Node %s is drained, and stops.\n", printable.Line(args[0]))
			return nil
		}),
	}
}

func newSecret() *cobra.Command {
	secret := group(&cobra.Command{Use: "secret", Short: "Make a cluster's secret"})
	secret.AddCommand(&cobra.Command{
		Use:   "new",
		Short: "Write a new secret to --secret-file, and print that file's path",
		Args:  takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if _, err := transport.CreateSecret(config.SecretFile); errors.Is(err, fs.ErrExist) {
				return refuse("%s holds a secret already, which a cluster may depend on: remove it, or name another --secret-file", config.SecretFile)
			} else if err != nil {
				return refuse("%v", err)
			}
			fmt.Println(config.SecretFile)
			fmt.Fprintln(os.Stderr, "Copy this file to every node and client. Whoever holds it can run any command on the nodes.")
			return nil
		},
	})
	return secret
}
