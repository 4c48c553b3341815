// Package fs is the fs command: Hadoop's file system shell, with its output, messages and exit statuses, over any store. Start with fs.go,
// which lists the commands. Run is safe for concurrent use.
package fs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// Hadoop's exit statuses.
const (
	exitFailed = 1
	exitUsage  = 255
)

// Env is a command's streams, stores and configuration.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Stores         *store.Client
	// Locate resolves a path as the user wrote it. If it is nil, store.Resolve is used. The local side of -put and -get always uses
	// store.Resolve.
	Locate func(written string) (string, error)
	// Pattern, if set, rewrites an operand before it is matched as a glob.
	Pattern func(written string) string
	// Trash says that the user's configuration enables a trash, so -rm must not delete permanently without -skipTrash.
	Trash bool
}

type command struct {
	name string
	// flags are separated by spaces. Those after a "|" are accepted for compatibility, and ignored.
	flags    string
	operands string
	// minArgs and maxArgs bound the number of operands. A maxArgs of 0 means no limit.
	minArgs, maxArgs int
	run              func(*shell, []string)
	summary          string
}

var commands = []command{
	{"-cat", "| -ignoreCrc", "<src> ...", 1, 0, (*shell).cat, "Print files as they are stored."},
	{"-copyFromLocal", "-f -p | -l -d", "<localsrc> ... <dst>", 1, 0, (*shell).put, "The same as -put."},
	{"-copyToLocal", "-f -p | -ignoreCrc", "<src> ... <localdst>", 1, 0, (*shell).get, "The same as -get."},
	{"-cp", "-f -p | -d", "<src> ... <dst>", 2, 0, (*shell).cp, "Copy files and folders, within a store or between two."},
	{"-du", "-s -h | -x", "<path> ...", 0, 0, (*shell).du, "Show the size of each thing in a folder, or with -s their sum."},
	{"-get", "-f -p | -ignoreCrc", "<src> ... <localdst>", 1, 0, (*shell).get, "Copy to this machine. -f replaces files."},
	{"-getmerge", "-nl -skip-empty-file", "<src> ... <localdst>", 2, 0, (*shell).getmerge, "Join a folder's files into one local file. CSV parts get one header."},
	{"-ls", "-C -d -h -R -t -S -r | -q", "[<path> ...]", 0, 0, (*shell).ls, "List files. -R descends, -C shows paths only, -t and -S order by time and size."},
	{"-mkdir", "-p", "<path> ...", 1, 0, (*shell).mkdir, "Make folders, with -p also those above them."},
	{"-mv", "", "<src> ... <dst>", 2, 0, (*shell).mv, "Move files and folders."},
	{"-put", "-f -p | -l -d", "<localsrc> ... <dst>", 1, 0, (*shell).put, "Copy from this machine, or from standard input (-). -f replaces files."},
	{"-rm", "-f -r -R -skipTrash -safely", "<src> ...", 1, 0, (*shell).rm, "Remove files, and with -r folders: for good, unless HDFS keeps a trash. -f passes over what is missing."},
	{"-test", "-d -e -f -s -z", "<path>", 1, 1, (*shell).test, "Exit 0 if the path is a folder, exists, is a file, has bytes or has none."},
	{"-text", "| -ignoreCrc", "<src> ...", 1, 0, (*shell).text, "Print files, unpacked. CSV parts get one header."},
	{"-touchz", "", "<path> ...", 1, 0, (*shell).touchz, "Make empty files."},
}

func (c command) synopsis() string {
	words := []string{c.name}
	for _, flag := range strings.Fields(c.flags) {
		if flag != "|" {
			words = append(words, "["+flag+"]")
		}
	}
	return strings.Join(append(words, c.operands), " ")
}

// shell is one run of a command.
type shell struct {
	Env
	ctx     context.Context
	command command
	flags   map[string]bool
	status  int
}

// Run runs the command in args, such as -ls /data, and returns its exit status.
func Run(ctx context.Context, args []string, env Env) int {
	if env.Locate == nil {
		env.Locate = store.Resolve
	}
	if len(args) == 0 {
		help(env.Stderr, nil)
		return exitUsage
	}
	if slices.Contains([]string{"-help", "--help", "-usage", "-h"}, args[0]) {
		help(env.Stdout, args[1:])
		return 0
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		fmt.Fprintf(env.Stderr, "%s: Unknown command\n", printable.Line(args[0]))
		if slices.ContainsFunc(commands, func(c command) bool { return c.name == "-"+args[0] }) {
			fmt.Fprintf(env.Stderr, "Did you mean -%s?  This command begins with a dash.\n", args[0])
		}
		help(env.Stderr, nil)
		return exitUsage
	}
	s := &shell{Env: env, ctx: ctx, command: commands[i], flags: map[string]bool{}}
	if operands, err := s.parse(args[1:]); err != nil {
		s.usageError(err)
	} else {
		s.command.run(s, operands)
	}
	return s.status
}

func help(w io.Writer, names []string) {
	fmt.Fprintln(w, "Usage: shuffled fs COMMAND, or hadoop fs [generic options] COMMAND")
	for _, c := range commands {
		if len(names) == 0 || slices.Contains(names, c.name[1:]) || slices.Contains(names, c.name) {
			fmt.Fprintf(w, "\t%s\n\t\t%s\n", c.synopsis(), c.summary)
		}
	}
}

// parse records the flags, which come first, and returns the operands.
func (s *shell) parse(args []string) ([]string, error) {
	c := s.command
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		flag := args[0]
		args = args[1:]
		if flag == "--" {
			break
		}
		if !slices.Contains(strings.Fields(c.flags), flag) {
			return nil, hadoopMessage("Illegal option " + flag)
		}
		s.flags[flag] = true
	}
	switch {
	case len(args) < c.minArgs:
		return nil, hadoopMessage(fmt.Sprintf("Not enough arguments: expected %d but got %d", c.minArgs, len(args)))
	case c.maxArgs > 0 && len(args) > c.maxArgs:
		return nil, hadoopMessage(fmt.Sprintf("Too many arguments: expected %d but got %d", c.maxArgs, len(args)))
	}
	return args, nil
}

func (s *shell) usageError(err error) {
	fmt.Fprintf(s.Stderr, "%s: %s\nUsage: hadoop fs [generic options] %s\n", s.command.name, printable.Line(err.Error()), s.command.synopsis())
	s.status = exitUsage
}

// report prints err, if it is not nil, and sets the exit status. The command continues with its next path.
func (s *shell) report(err error) {
	if err != nil {
		fmt.Fprintf(s.Stderr, "%s: %s\n", s.command.name[1:], printable.Line(err.Error()))
		s.status = exitFailed
	}
}

// hadoopMessage is an error in Hadoop's exact words, since users' scripts match them.
type hadoopMessage string

func (w hadoopMessage) Error() string { return string(w) }

const (
	errMissing      hadoopMessage = "No such file or directory"
	errExists       hadoopMessage = "File exists"
	errIsDir        hadoopMessage = "Is a directory"
	errNotDir       hadoopMessage = "Is not a directory"
	errDenied       hadoopMessage = "Permission denied"
	errNotEmpty     hadoopMessage = "Not a zero-length file"
	errNotRegular   hadoopMessage = "Is not a regular file"
	errOutputClosed hadoopMessage = "Unable to write to output stream."
)

// pathError formats an error as Hadoop does: `path': What is wrong. It returns nil for nil.
func pathError(shown string, err error) error {
	var pathErr *fs.PathError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		err = errMissing
	case errors.Is(err, fs.ErrExist):
		err = errExists
	case errors.Is(err, fs.ErrPermission):
		if errors.As(err, &pathErr) {
			err = pathErr.Err
		}
		if _, fromSystem := errors.AsType[syscall.Errno](err); !fromSystem && err.Error() != fs.ErrPermission.Error() {
			return fmt.Errorf("`%s': %w (%v)", shown, errDenied, err) //nolint:errorlint // only the store's words are wanted
		}
		err = errDenied
	case errors.As(err, &pathErr):
		err = pathErr.Err
	}
	return fmt.Errorf("`%s': %w", shown, err)
}
