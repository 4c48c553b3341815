package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/sys/nearest"
)

// group makes a command that has only subcommands fail on an unknown one. Cobra would print the help and exit 0.
func group(command *cobra.Command) *cobra.Command {
	command.Args = cobra.ArbitraryArgs
	// Ignore unknown flags: they belong to the mistyped command, and an error about them would hide the real mistake.
	command.FParseErrWhitelist.UnknownFlags = true
	command.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			cmd.SetOut(cmd.ErrOrStderr())
			return errors.Join(cmd.Help(), exitStatus(exitRequest))
		}
		return unknownCommand(cmd, args[0])
	}
	return command
}

func unknownCommand(parent *cobra.Command, name string) error {
	if isJob(name) && !parent.HasParent() {
		return refuse("%s is a job, not a command: try `shuffled run %[1]s`", name)
	}
	return refuse("unknown command %q: %s`%s --help` lists the commands", name, suggest(name, commandNames(parent)), parent.CommandPath())
}

func commandNames(parent *cobra.Command) (names []string) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() || cmd.IsAdditionalHelpTopicCommand() {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// exactArgs requires n arguments. Its errors quote the command's usage line.
func exactArgs(n int) cobra.PositionalArgs {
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

func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return refuse("%v; `%s --help` describes the flags", err, cmd.CommandPath())
	}
	// If the job's name is mistyped, its flags are unknown too. Report the job.
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 && !isJob(args[0]) {
		return unknownJob(args[0])
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	typed := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		typed = letters
	}
	hint := suggest("--"+typed, names)
	if owners := flagOwners(cmd.Root(), typed); hint == "" && len(owners) > 0 {
		hint = "it belongs to `" + strings.Join(owners, "`, `") + "`. "
	}
	return refuse("%v: %s`%s --help` lists the flags", err, hint, cmd.CommandPath())
}

// flagOwners lists the commands that define a flag. If the flag belongs to a job, it lists only the first command that takes that job.
func flagOwners(parent *cobra.Command, flag string) (owners []string) {
	for _, cmd := range parent.Commands() {
		if cmd.Flag(flag) != nil {
			owners = append(owners, cmd.CommandPath())
		} else if len(owners) == 0 {
			owners = flagOwners(cmd, flag)
		}
	}
	return owners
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

// suggest returns "did you mean NAME? " for the name that is nearest to what was typed, or "" if none is near.
func suggest(typed string, names []string) string {
	if near := nearest.Names(typed, names); near != nil {
		return "did you mean " + near[0] + "? "
	}
	return ""
}
