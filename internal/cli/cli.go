// Package cli is the shuffled command: it reads flags, wires the parts together, and prints. Start with cli.go, which lists the commands;
// each has a file of its name. The package owns the process's signals and standard streams, so call Main only once.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/client/api"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// The exit statuses.
const (
	exitFailed    = 1
	exitRequest   = 2
	exitNoCluster = 3
)

// exitStatus is an error that sets the exit status and prints nothing, for a command that has already printed its own message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs a command line, program name included, and returns the exit status.
func Main(argv []string) int {
	args := argv[1:]
	if len(args) > 0 && args[0] == workerCommand {
		return exit(runWorker())
	}
	if len(args) > 0 && args[0] == "start-node" {
		relaxTimers(argv)
	}
	if name := filepath.Base(argv[0]); name == "hadoop" || name == "mapred" {
		args = append([]string{name}, args...)
	}
	root := newRoot()
	if err := checkDashes(root, args); err != nil {
		return exit(err)
	}
	root.SetArgs(args)
	return exit(root.Execute())
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := group(&cobra.Command{
		Use:   "shuffled COMMAND",
		Short: "MapReduce in one binary, on one machine or on a cluster",
		Example: `  shuffled run wordcount -i book.txt
  shuffled run stream --mapper map.py --reducer reduce.py --file map.py --file reduce.py -i logs -o out
  shuffled start-node
  shuffled submit sort -i /shared/lines -o /shared/sorted`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	addConfigFlags(root.PersistentFlags(), "cluster", "secret-file", "config")
	root.PersistentFlags().BoolP("help", "h", false, "show this help")
	root.Flags().Bool("version", false, "print the version")
	root.SetFlagErrorFunc(flagError)
	root.SetUsageFunc(printUsage)
	root.SetHelpCommand(newHelp())
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run a job:", []*cobra.Command{newRun(), newSubmit(), newExplain(), newCheck(), newCache()}},
		{"Follow a cluster's jobs:", []*cobra.Command{newJobs(), newStatus(), newWait(), newLogs(), newCancel(), newUI()}},
		{"Run a cluster:", []*cobra.Command{newStartNode(), newNodes(), newDrain(), newForget(), newProfile(), newSecret(), newRecover()}},
		{"Files, and Hadoop's command line:", []*cobra.Command{newFS(), newHadoop()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(newMapred(), newVersion(), newSettingsTopic())
	keepFlagOrder(root)
	return root
}

// exit prints an error, and returns the exit status that goes with it.
func exit(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "shuffled:", printable.Text(err.Error()))
	if errors.Is(err, api.ErrNoCluster) {
		return exitNoCluster
	}
	if failure, ok := errors.AsType[*spec.Failure](err); ok && failure.Cause == spec.CauseRequest {
		return exitRequest
	}
	return exitFailed
}

func refuse(format string, args ...any) error { return spec.Failf(spec.CauseRequest, format, args...) }

func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "warning:", printable.Line(fmt.Sprintf(format, args...)))
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Commands returns the tree of all commands, from which the reference, the man pages and the completions are made.
func Commands() *cobra.Command {
	root := newRoot()
	root.InitDefaultCompletionCmd()
	return root
}

func ExitStatuses() map[int]string {
	return map[int]string{
		0:             "Done",
		exitFailed:    "The job failed or was cancelled",
		exitRequest:   "The request was wrong, and nothing was changed",
		exitNoCluster: "No cluster answered",
	}
}
