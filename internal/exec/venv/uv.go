package venv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// maxMessage is how much of uv's output an error quotes.
const maxMessage = 2000

// build makes the environment from nothing. uv gets a cache of its own, which is removed afterwards, since a shared one would
// grow without limit.
func (e *Env) build(ctx context.Context, c *task.Context, s Spec) error {
	program := findUV(c.Env)
	if program == "" {
		return spec.Failf(spec.CauseRequest, "the job requires Python packages, but %s has no uv to install them with: "+
			"put uv in its PATH, or beside the shuffled binary", machine(c))
	}
	scratch, venv := filepath.Join(e.dir, buildFolder), filepath.Join(e.dir, venvFolder)
	if err := errors.Join(e.empty(), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := os.WriteFile(filepath.Join(scratch, "requirements.txt"), []byte(strings.Join(s.Requirements, "\n")), 0o600); err != nil {
		return err
	}
	uv := func(args ...string) (string, error) { return runUV(ctx, c, program, scratch, args) }

	python := cmp.Or(s.Python, "3")
	// Given only a version, `uv venv` would pass over a Python that is in the PATH through a virtual environment.
	output, err := uv("python", "find", "--no-project", "--no-python-downloads", python)
	if err == nil {
		interpreter := output[strings.LastIndexByte(output, '\n')+1:] // Warnings may come before it.
		output, err = uv("venv", "--no-project", "--python="+interpreter, venv)
	}
	if _, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
		return spec.Failf(spec.CauseRequest, "the job needs Python %s, and uv cannot make an environment with it on %s:\n%s", python, machine(c), output)
	} else if err != nil {
		return err
	}
	output, err = uv("pip", "install", "--python="+e.Python(), "--requirements=requirements.txt")
	if _, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
		cause := spec.CauseTask // A download may succeed at the next attempt.
		if strings.Contains(output, "No solution found") {
			cause = spec.CauseRequest
		}
		return spec.Failf(cause, "uv cannot install the job's Python packages on %s:\n%s", machine(c), output)
	}
	return err
}

// SearchPath returns the folders of the PATH, and then this binary's own. If the binary came in a wheel, that has uv and a Python.
func SearchPath(env []string) []string {
	dirs := command.SearchPath(env)
	if own, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Dir(own))
	}
	return dirs
}

// findUV returns "" if there is no uv.
func findUV(env []string) string {
	for _, dir := range SearchPath(env) {
		if path, err := exec.LookPath(filepath.Join(dir, "uv")); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// runUV runs uv in a scratch folder, and returns the start of its output. If uv fails, the task's log gets all of it.
func runUV(ctx context.Context, c *task.Context, program, scratch string, args []string) (string, error) {
	var output strings.Builder
	process := exec.CommandContext(ctx, program, append(args, "--cache-dir=cache", "--color=never")...)
	process.Dir, process.Env = scratch, slices.Concat(c.Env, []string{
		"PWD=" + scratch, "TMPDIR=" + scratch, "PATH=" + strings.Join(SearchPath(c.Env), ":"), "UV_LINK_MODE=hardlink",
	})
	process.Stdout, process.Stderr = &output, &output
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	process.WaitDelay = time.Second
	if err := process.Start(); err != nil {
		return "", err
	}
	defer c.Adopt(process.Process.Pid)()
	err := process.Wait()
	if err != nil {
		fmt.Fprint(c.Log, output.String())
	}
	return printable.Clip(strings.TrimSpace(output.String()), maxMessage), err
}
