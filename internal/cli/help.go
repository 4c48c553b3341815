package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/spec"
)

func newHelp() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Show a command's help; `help settings` lists the names that -D takes",
		RunE: func(cmd *cobra.Command, args []string) error {
			about, rest, _ := cmd.Root().Find(args)
			if len(rest) > 0 && about == cmd.Root() {
				if about, rest, _ = about.Find(append([]string{"run"}, args...)); len(rest) > 0 {
					return unknownCommand(cmd.Root(), args[0])
				}
			}
			return about.Help()
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			about, _, _ := cmd.Root().Find(args)
			return commandNames(about), cobra.ShellCompDirectiveNoFileComp
		},
	}
}

// keepFlagOrder lists flags as they were defined, which puts the most used first.
func keepFlagOrder(cmd *cobra.Command) {
	cmd.Flags().SortFlags, cmd.PersistentFlags().SortFlags = false, false
	for _, sub := range cmd.Commands() {
		keepFlagOrder(sub)
	}
}

// printUsage replaces cobra's usage text, to list each flag under the command that defines it.
func printUsage(cmd *cobra.Command) error {
	var text strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&text, "\n%s\n%s\n", title, strings.TrimSuffix(body, "\n"))
		}
	}
	fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())
	section("Examples:", cmd.Example)
	for _, group := range cmd.Groups() {
		section(group.Title, listCommands(cmd, group.ID))
	}
	if cmd.HasParent() {
		section("Commands:", listCommands(cmd, ""))
	} else {
		section("More:", listCommands(cmd, ""))
	}
	for owner := cmd; owner != nil; owner = owner.Parent() {
		switch {
		case owner == cmd:
			section("Flags:", cmd.LocalFlags().FlagUsages())
		case owner.HasParent():
			section("Flags of "+owner.Name()+":", owner.PersistentFlags().FlagUsages())
		default:
			section("Flags of every command:", owner.PersistentFlags().FlagUsages())
		}
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), text.String())
	return err
}

func listCommands(parent *cobra.Command, group string) (list string) {
	for _, cmd := range parent.Commands() {
		if cmd.GroupID == group && (cmd.IsAvailableCommand() || cmd.Name() == "help") {
			list += fmt.Sprintf("  %-*s  %s\n", cmd.NamePadding(), cmd.Name(), cmd.Short)
		}
	}
	return list
}

func newSettingsTopic() *cobra.Command {
	var text strings.Builder
	text.WriteString("Settings tune a job. Give them as -D NAME=VALUE, or as defaults in the job: section of the nodes' config file.\n")
	for _, setting := range spec.SettingsHelp() {
		name, hadoop := setting.Name, strings.Join(setting.Hadoop, ", ")
		if name == "" {
			name, hadoop = hadoop, ""
		}
		if setting.Default != "" {
			name += " (default " + setting.Default + ")"
		}
		fmt.Fprintf(&text, "\n%s\n    %s\n", name, setting.Help)
		if hadoop != "" {
			fmt.Fprintf(&text, "    in Hadoop: %s\n", hadoop)
		}
	}
	return &cobra.Command{Use: "settings", Short: "The names that -D takes", Long: text.String()}
}
