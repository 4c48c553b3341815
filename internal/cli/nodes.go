package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

func newNodes() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "nodes",
		Short: "List a cluster's nodes, and say how many it can lose",
		Args:  exactArgs(0),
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

func printNodes(members spec.Cluster) error {
	table := newTable("NAME", "ADDRESS", "STATE", "ROLE", "BUSY", "MEMORY", "SCRATCH", "PLATFORM")
	for _, node := range members.Nodes {
		role := "non-voter"
		if node.Leader {
			role = "leader"
		} else if node.Voter {
			role = "voter"
		}
		busy, memory, scratch := "-", "-", "-"
		if node.Slots > 0 { // It has reported to the leader.
			busy, memory, scratch = fmt.Sprintf("%d/%d", node.Running, node.Slots), spec.Size(node.Memory).String(), spec.Size(node.ScratchFree).String()
		}
		table.row(node.Name, node.Addr, string(node.State), role, busy, memory, scratch, node.Platform)
	}
	if err := table.print(); err != nil {
		return err
	}
	if trouble := members.Trouble(); trouble != "" {
		fmt.Println("\n" + printable.Line(trouble))
	} else if members.Tolerates == 0 {
		fmt.Println("\nThe cluster tolerates the loss of no voter: that takes three live nodes.")
	} else {
		fmt.Printf("\nThe cluster tolerates the loss of %s.\n", printable.Count(members.Tolerates, "voter"))
	}
	return nil
}

func newDrain() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:   "drain NODE",
		Short: "Stop a node once no job needs it",
		Long: "Stop a node without losing work: it takes no new task, hands over leadership, and exits once no job needs its map output.\n" +
			"It is refused if the cluster would lose its majority. SIGTERM drains a node too, and is never refused.",
		Args:              exactArgs(1),
		ValidArgsFunction: completeNodes(),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			if err := c.Drain(ctx, args[0], force); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Node %s is drained, and stops.\n", printable.Line(args[0]))
			return nil
		}),
	}
	command.Flags().BoolVar(&force, "force", false, "stop the node even if the cluster loses its majority, and jobs wait")
	return command
}

func newForget() *cobra.Command {
	return &cobra.Command{
		Use:   "forget NODE",
		Short: "Remove a node that is gone for good",
		Long: "Remove a stopped node from the cluster. It no longer counts as a voter, and node://* no longer waits for its files.\n" +
			"If it starts again, it is taken back.",
		Args:              exactArgs(1),
		ValidArgsFunction: completeNodes(),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			if err := c.Forget(ctx, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Node %s is forgotten.\n", printable.Line(args[0]))
			return nil
		}),
	}
}
