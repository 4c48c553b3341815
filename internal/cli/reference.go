package cli

import "github.com/spf13/cobra"

// Commands returns the tree of all commands, from which the reference, the man pages and the completions are made.
func Commands() *cobra.Command {
	root := newRoot()
	root.InitDefaultCompletionCmd()
	return root
}

// ExitStatuses says what each exit status means.
func ExitStatuses() map[int]string {
	return map[int]string{
		0:             "Done",
		exitFailed:    "The job failed or was cancelled",
		exitRequest:   "The request was wrong, and nothing was changed",
		exitNoCluster: "No cluster answered",
	}
}
