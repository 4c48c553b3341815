package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/shuffled/shuffled/internal/exec/agent"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// generator runs a map-only job of two steps with four maps each, and returns what it left in its output and scratch.
func generator(ctx context.Context, t *testing.T, options Options, job spec.Job, run func(*task.Context, *task.Output) error) (spec.Status, []string) {
	t.Helper()
	dir := t.TempDir()
	job.Steps, job.Output.Path = []spec.Step{{Name: "first"}, {Name: "second"}}, filepath.Join(dir, "out")
	options.ScratchDirs = []string{dir}
	options.Program = func(*task.Context) (*task.Step, error) {
		return &task.Step{
			Generate: func(*task.Context) ([]task.Rows, int64, error) { return make([]task.Rows, 4), 0, nil },
			MapOnly:  func(c *task.Context, _ *task.Input, out *task.Output) error { return run(c, out) },
		}, nil
	}
	status, err := Run(ctx, &job, options)
	if failure, _ := errors.AsType[*spec.Failure](err); failure != status.Failure || (err == nil) != (status.State == spec.Succeeded) {
		t.Errorf("the error %v is not that of the status %+v", err, status)
	}
	left, _ := filepath.Glob(filepath.Join(dir, "*"))
	inside, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	return status, append(left, inside...)
}

func TestTheStatusSumsItsSteps(t *testing.T) {
	var log strings.Builder
	status, left := generator(t.Context(), t, Options{Workers: agent.Workers{Log: &log}, Slots: 3}, spec.Job{}, func(c *task.Context, out *task.Output) error {
		c.Counter("maps", fmt.Sprint("last: ", out.Last)).Add(1)
		_, err := fmt.Fprint(c.Log, ".")
		return err
	})
	counts := status.UserCounters["maps"]
	if status.Maps != (spec.Tasks{Total: 8, Done: 8}) || status.Steps[1].Maps.Done != 4 || counts["last: true"] != 4 || counts["last: false"] != 4 {
		t.Errorf("status %+v", status)
	}
	if log.String() != "........" || len(left) != 6 {
		t.Errorf("logged %q and left %q, want eight dots, and a folder with four parts and its marker", log.String(), left)
	}
}

func TestAFailedAttemptIsRetried(t *testing.T) {
	status, _ := generator(t.Context(), t, Options{}, spec.Job{}, func(c *task.Context, _ *task.Output) error {
		if c.Try == 0 && c.Attempt.Task.Index == 2 {
			return errors.New("not yet")
		}
		return nil
	})
	if status.State != spec.Succeeded || status.Counters[spec.NumFailedMaps] != 2 {
		t.Errorf("want success after one failed map in each step: %+v", status)
	}
}

func TestAJobThatStopsLeavesNothing(t *testing.T) {
	for state, stop := range map[spec.State]func(*task.Context, context.CancelFunc) error{
		spec.Failed: func(*task.Context, context.CancelFunc) error { return errors.New("no good") },
		spec.Cancelled: func(c *task.Context, cancel context.CancelFunc) error {
			cancel()
			<-c.Done()
			return nil
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		status, left := generator(ctx, t, Options{}, spec.Job{}, func(c *task.Context, out *task.Output) error {
			if out.Last && c.Attempt.Task.Index == 3 {
				return stop(c, cancel)
			}
			return nil
		})
		cancel()
		if status.State != state || status.Steps[0].State != spec.Succeeded || status.Steps[1].State != state || len(left) > 0 {
			t.Errorf("want the job %s and nothing left: %+v, %q", state, status, left)
		}
	}
}

func TestCountersAreLimitedAcrossTasks(t *testing.T) {
	status, _ := generator(t.Context(), t, Options{}, spec.Job{}, func(c *task.Context, _ *task.Output) error {
		for i := range spec.MaxUserCounters / 2 {
			c.Counter(c.Attempt.String(), fmt.Sprint(i))
		}
		return nil
	})
	if !strings.Contains(status.Error, "too many counters: the limit is 1000") {
		t.Errorf("the job ended with %q", status.Error)
	}
}

func TestOnlyAnOccupiedProcessChangesFolderAndVariables(t *testing.T) {
	t.Setenv("GREETING", "")
	home, _ := os.Getwd()
	for _, occupy := range []bool{false, true} {
		status, _ := generator(t.Context(), t, Options{Workers: agent.Workers{Occupy: occupy}}, spec.Job{Env: []string{"GREETING=hi"}}, func(*task.Context, *task.Output) error {
			if dir, _ := os.Getwd(); (dir != home) != occupy || (os.Getenv("GREETING") == "hi") != occupy {
				return fmt.Errorf("ran in %s with GREETING=%s", dir, os.Getenv("GREETING"))
			}
			return nil
		})
		if dir, _ := os.Getwd(); status.Error != "" || dir != home {
			t.Errorf("occupy %v: %s; ended in %s", occupy, status.Error, dir)
		}
	}
}
