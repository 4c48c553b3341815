package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/api"
)

// group makes a command that only holds others refuse what it does not know, where cobra would print help and succeed.
func group(command *cobra.Command) *cobra.Command {
	command.Args = cobra.ArbitraryArgs
	// The mistyped command's flags are unknown here, and would hide the real mistake.
	command.FParseErrWhitelist.UnknownFlags = true
	command.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			cmd.SetOut(cmd.ErrOrStderr())
			return errors.Join(cmd.Help(), exitStatus(exitRequest))
		}
		if isJob(args[0]) && !cmd.HasParent() {
			return refuse("%s is a job, not a command: try `shuffled run %[1]s`", args[0])
		}
		var names []string
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				names = append(names, sub.Name())
			}
		}
		return refuse("unknown command %q: %s`%s --help` lists the commands", args[0], suggest(args[0], names), cmd.CommandPath())
	}
	return command
}

// takes checks a command's arguments against the words of its Use line.
func takes(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > n {
			return refuse("unexpected argument %q: the usage is `%s`", args[n], cmd.UseLine())
		}
		if len(args) < n || n > 0 && args[0] == "" {
			return refuse("an argument is missing: the usage is `%s`", cmd.UseLine())
		}
		return nil
	}
}

func refuseFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return refuse("%v", err)
	}
	// A mistyped job makes its own flags unknown.
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 && !isJob(args[0]) {
		return unknownJob(args[0])
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	typed := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		typed = letters
	}
	return refuse("%v: %s`%s --help` lists the flags", err, suggest("--"+typed, names), cmd.CommandPath())
}

// checkDashes refuses a long flag with one dash, as Hadoop and Go write them: -output would be read as -o utput.
func checkDashes(root *cobra.Command, args []string) error {
	cmd, args, err := root.Find(args)
	if err != nil || cmd.DisableFlagParsing || cmd == root {
		return nil
	}
	for _, arg := range args {
		if arg == "--" {
			break
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
		if strings.HasPrefix(arg, "-") && cmd.Flag(name) != nil {
			return refuse("long flags take two dashes: write --%s. For Hadoop's own options, use `shuffled hadoop jar …`", name)
		}
	}
	return nil
}

// suggest starts a message with the name that was likely meant, if there is one.
func suggest(typed string, names []string) string {
	// Cobra measures likeness only among commands.
	likeness := &cobra.Command{SuggestionsMinimumDistance: 1}
	for _, name := range names {
		likeness.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	for ; likeness.SuggestionsMinimumDistance <= min(2, len(strings.TrimLeft(typed, "-"))/2); likeness.SuggestionsMinimumDistance++ {
		if similar := likeness.SuggestionsFor(typed); len(similar) > 0 {
			return "did you mean " + similar[0] + "? "
		}
	}
	return ""
}

func newSettingsTopic() *cobra.Command {
	var text strings.Builder
	text.WriteString("Settings tune a job. Give them as -D NAME=VALUE, or as defaults in the job: section of the nodes' config file.\n")
	for _, setting := range api.SettingsHelp() {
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
