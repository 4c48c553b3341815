package cli

import (
	"context"
	"fmt"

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
