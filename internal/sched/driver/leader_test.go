package driver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// alone is a cluster whose log is a function call.
type alone struct {
	machine *state.Machine
	deposed error
}

func (c *alone) VerifyLeader(context.Context) error { return c.deposed }

func (c *alone) Propose(_ context.Context, entry []byte) ([]byte, error) {
	return c.machine.Apply(entry), nil
}

// lead starts a term, in a synctest bubble.
func lead(t *testing.T, deposed error) (l *Leader, end func()) {
	t.Helper()
	machine := state.NewMachine()
	l = &Leader{Name: "a", Log: &alone{machine, deposed}, Machine: machine, Logger: slog.New(slog.DiscardHandler)}
	ctx, end := context.WithCancel(t.Context())
	go l.Lead(ctx, 1)
	synctest.Wait()
	return l, end
}

func record(t *testing.T, l *Leader, facts ...state.Fact) {
	t.Helper()
	if _, err := l.record(t.Context(), facts...); err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
}

func win(kind spec.Kind, result spec.Result) state.Fact {
	return state.Fact{Job: "job", Won: &state.Win{Attempt: spec.AttemptID{Task: spec.TaskID{Kind: kind}}, Node: "a", Result: result}}
}

func TestAWatcherOutlivesTheTermAndTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, end := lead(t, nil)
		record(t, l, state.Fact{Job: "job", Accepted: &state.Spec{Output: "/out", Steps: make([]spec.StepRules, 1)}})
		watched := make(chan error, 1)
		go func() {
			_, err := l.Status(t.Context(), "job", time.Minute)
			watched <- err
		}()
		synctest.Wait()
		old := l.current.Load()
		end()
		synctest.Wait()

		// The next leader finishes the job, and this node follows.
		record(t, l, win(spec.KindPlan, spec.Result{Plan: spec.Plan{Maps: 1}}), win(spec.KindMap, spec.Result{}),
			state.Fact{Job: "job", Committed: true}, win(spec.KindPublish, spec.Result{}))
		if err := <-watched; !errors.Is(err, ErrNotLeading) {
			t.Errorf("the watcher got %v", err)
		}
		l.handleEvent(old, func(time.Time) { t.Error("a late report reached the old term's scheduler") })
	})
}

func TestOnlyATrueLeaderSaysThatThereIsNoSuchJob(t *testing.T) {
	for deposed, want := range map[error]spec.Cause{nil: spec.CauseRequest, errors.New("deposed"): spec.CauseUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			l, _ := lead(t, deposed)
			_, err := l.Status(t.Context(), "job", 0)
			if failure, ok := errors.AsType[*spec.Failure](err); !ok || failure.Cause != want {
				t.Errorf("got %v, want a failure with the cause %s", err, want)
			}
		})
	}
}

func TestANodesOldLinkDoesNotSilenceItsNewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := lead(t, nil)
		dial := func() net.Conn {
			ours, theirs := net.Pipe()
			go l.Serve(theirs)
			go func() { _, _ = io.Copy(io.Discard, ours) }()
			return ours
		}
		report := func(conn net.Conn, serial uint64, slots int) {
			node := link.Node{ID: "a", Boot: "1", Resources: spec.Resources{Slots: slots}}
			if err := json.NewEncoder(conn).Encode(link.Report{Node: node, Serial: serial}); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		old, fresh := dial(), dial()
		report(fresh, 2, 1)
		report(old, 1, 1)
		_ = old.Close()
		synctest.Wait()
		report(fresh, 3, 7)
		if got := l.Reported()["a"].Slots; got != 7 {
			t.Errorf("the leader knows of %d slots, not of the last report's 7", got)
		}
	})
}
