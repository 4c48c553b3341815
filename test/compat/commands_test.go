package compat

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/cli"
	"github.com/shuffled/shuffled/internal/cli/hadoop"
	"github.com/shuffled/shuffled/test/clustertest"
)

func listCommands(t *testing.T) (l listing) {
	listCommand(&l, cli.Commands())
	for status := range cli.ExitStatuses() {
		l.add("exit %d", status)
	}
	// These options follow Hadoop's syntax, so only their help knows them.
	for line := range strings.Lines(clustertest.New(t).Expect(0, "fs", "-help").Stdout) {
		if words := strings.Fields(line); strings.HasPrefix(line, "\t-") {
			l.add("shuffled fs %s", words[0])
			for _, word := range words {
				if strings.HasPrefix(word, "[-") {
					l.add("shuffled fs %s %s", words[0], strings.Trim(word, "[]"))
				}
			}
		}
	}
	for _, option := range hadoop.Options() {
		l.add("shuffled hadoop %s", option)
	}
	listJobFlags(t, &l)
	return l
}

// listJobFlags lists what a Go job's binary takes when it runs by itself.
func listJobFlags(t *testing.T, l *listing) {
	command := exec.Command("go", "run", "-buildvcs=false", "./examples/wordcount", "--help")
	command.Dir, command.Env = clustertest.Root(), append(os.Environ(), "CGO_ENABLED=0")
	help, err := command.Output()
	must(t, err)
	for _, flag := range regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S)?`).FindAllStringSubmatch(string(help), -1) {
		l.add("JOB %s%s", flag[2], map[bool]string{true: " VALUE"}[flag[3] != ""])
		if flag[1] != "" {
			l.add("JOB %s is %s", flag[1], flag[2])
		}
	}
}

// listCommand writes "shuffled run ... --input" for a flag that the subcommands take too.
func listCommand(l *listing, command *cobra.Command) {
	l.add("%s", command.CommandPath())
	for _, alias := range command.Aliases {
		l.add("%s %s", command.Parent().CommandPath(), alias)
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		scope := command.CommandPath()
		if command.PersistentFlags().Lookup(flag.Name) != nil {
			scope += " ..."
		}
		l.add("%s --%s%s", scope, flag.Name, map[bool]string{true: " VALUE"}[flag.NoOptDefVal == ""])
		if flag.Shorthand != "" {
			l.add("%s -%s is --%s", scope, flag.Shorthand, flag.Name)
		}
		if value := defaultOf(flag); value != "" {
			l.add("%s --%s defaults to %s", scope, flag.Name, value)
		}
	})
	for _, sub := range command.Commands() {
		listCommand(l, sub)
	}
}

func defaultOf(flag *pflag.Flag) string {
	switch flag.DefValue {
	case "false", "0", "0s", "[]":
		return ""
	}
	return flag.DefValue
}
