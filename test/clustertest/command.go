package clustertest

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

func (c *Cluster) command(wrap, args []string) *exec.Cmd {
	argv := slices.Concat(wrap, []string{c.binary}, args)
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = c.Dir
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SHUFFLED_") || strings.HasPrefix(variable, "HADOOP_")
	})
	// The race detector otherwise sleeps for a second at each exit.
	command.Env = append(command.Env, "SHUFFLED_SECRET_FILE="+c.Path("secret"), "TMPDIR="+c.Path("tmp"), "GORACE=atexit_sleep_ms=0")
	command.Env = append(command.Env, c.Env...)
	return command
}

// Command returns a client's command line, not yet started, that knows the cluster's nodes and secret.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	command := c.command(c.ClientWrap, args)
	if len(c.Nodes) > 0 {
		command.Env = append(command.Env, "SHUFFLED_CLUSTER="+strings.Join(c.addrs(), ","))
	}
	return command
}

// Begin starts a command. The function that it returns waits for the command's end, and kills one that hangs.
func (c *Cluster) Begin(command *exec.Cmd) (wait func() Result) {
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Start(); err != nil {
		return func() Result { return Result{Stderr: err.Error(), Exit: -1} }
	}
	c.t.Cleanup(func() { _ = command.Process.Kill() })
	return func() Result {
		defer time.AfterFunc(patience, func() { _ = command.Process.Kill() }).Stop()
		_ = command.Wait()
		return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
	}
}

// Run runs a client to its end.
func (c *Cluster) Run(args ...string) Result { return c.Begin(c.Command(args...))() }

// Expect runs a client, which must end with that exit status.
func (c *Cluster) Expect(exit int, args ...string) Result {
	c.t.Helper()
	result := c.Run(args...)
	if result.Exit != exit {
		c.t.Fatalf("shuffled %s: exit status %d, want %d\n%s", strings.Join(args, " "), result.Exit, exit, result.Stderr)
	}
	return result
}

// Job runs a client, such as run, submit or wait, with --json. It must succeed.
func (c *Cluster) Job(args ...string) spec.Status {
	c.t.Helper()
	status, err := decode[spec.Status](c.Expect(0, append(slices.Clone(args), "--json")...))
	c.must(err)
	return status
}

// Detach submits a job, and returns its ID.
func (c *Cluster) Detach(args ...string) string {
	c.t.Helper()
	return strings.TrimSuffix(c.Expect(0, slices.Concat([]string{"submit"}, args, []string{"--detach"})...).Stdout, "\n")
}

func decode[T any](result Result) (value T, err error) {
	return value, json.Unmarshal([]byte(result.Stdout), &value)
}
