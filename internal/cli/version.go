package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/cli/gojob"
)

// builtFrom is the commit, as set by the Makefile. Go's own version stamp is missing in a Git worktree, and if -buildvcs is off.
var builtFrom string

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the commit that this binary was built from",
		Args:  exactArgs(0),
		Run:   func(*cobra.Command, []string) { fmt.Println("shuffled version", version()) },
	}
}

// version falls back on the module's version, which for `go install` is a tag or ends in the commit.
func version() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s", cmp.Or(builtFrom, module, "(unknown)"), runtime.Version(), gojob.OwnPlatform)
}
