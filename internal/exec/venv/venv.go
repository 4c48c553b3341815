// Package venv gives a task a Python virtual environment with the packages that its job requires. uv builds each
// environment once on a machine, and later tasks and jobs find it by the hash of its requirements. Read venv.go first. spec.go
// reads requirements from a user's file, uv.go builds an environment, and cache.go has the locks and the cleanup.
//
// Open is safe for concurrent use, also by several processes.
package venv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// buildTimeout ends a build that hangs. The task's own time-out does not apply, since large packages take longer than it allows.
const buildTimeout = time.Hour

// Env is a built environment. It is not removed until it is closed, or its process has exited.
type Env struct {
	dir   string // its folder in the cache
	inUse *flock.Flock
}

// Bin returns the folder of the environment's programs, which belongs first in PATH.
func (e *Env) Bin() string { return filepath.Join(e.dir, venvFolder, "bin") }

// Python returns the path of the environment's interpreter.
func (e *Env) Python() string { return filepath.Join(e.Bin(), "python") }

// Close lets the environment be cleaned up.
func (e *Env) Close() { _ = e.inUse.Close() }

// Open returns the environment for a Spec. If this machine lacks it, Open builds it, or waits for the task that is building it.
func Open(c *task.Context, s Spec) (*Env, error) {
	if err := s.Check(); err != nil {
		return nil, spec.Failf(spec.CauseRequest, "%v", err)
	}
	home, err := os.UserCacheDir()
	if err != nil {
		return nil, spec.Failf(spec.CauseRequest, "%s has no folder for Python environments: %v", machine(c), err)
	}
	return cache{dir: filepath.Join(home, "shuffled", "python"), maxAge: maxAge, maxBytes: maxBytes}.open(c, s.withoutShuffled())
}

func (k cache) open(c *task.Context, s Spec) (*Env, error) {
	ctx, stop := context.WithTimeoutCause(c, buildTimeout, fmt.Errorf("it was not built within %v", buildTimeout))
	var reporting sync.WaitGroup
	reporting.Go(func() { reportProgress(ctx, c) })
	defer reporting.Wait()
	defer stop()

	env, err := k.use(ctx, s.hash(c.Env))
	if err == nil {
		if err = env.buildOnce(ctx, c, s); err != nil {
			env.Close()
		}
		k.clean()
	}
	if _, explained := errors.AsType[*spec.Failure](err); explained {
		return nil, err
	} else if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, fmt.Errorf("preparing the Python environment on %s: %w", machine(c), err)
	}
	return env, nil
}

func (e *Env) buildOnce(ctx context.Context, c *task.Context, s Spec) error {
	if e.isBuilt() {
		return nil
	}
	c.SetStatus("installing Python packages")
	defer c.SetStatus("")
	building := flock.New(filepath.Join(e.dir, buildLock))
	if _, err := building.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	defer building.Close()
	if e.isBuilt() {
		return nil
	}
	if err := e.build(ctx, c, s); err != nil {
		return err
	}
	return e.markBuilt()
}

// reportProgress keeps the task from timing out, until ctx ends.
func reportProgress(ctx context.Context, c *task.Context) {
	ticks := time.NewTicker(100 * time.Millisecond)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			c.ReportProgress()
		case <-ctx.Done():
			return
		}
	}
}

// machine says, for an error, where the task runs.
func machine(c *task.Context) string { return "node " + c.Node }
