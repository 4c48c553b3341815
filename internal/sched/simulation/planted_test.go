package simulation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// The scheduler seldom proposes a stale win, so the state's guards against one are rarely needed. This test shows that the default seeds
// need each of them, several times. It disarms a guard by rewriting wins so that they pass it.
func TestTheDefaultSeedsCatchAStateThatAcceptsStaleWins(t *testing.T) {
	const enough = 3
	for name, bug := range map[string]struct {
		disarm  func(*state.Step, *state.Win)
		symptom string
	}{
		"a reducer of an earlier epoch": {func(step *state.Step, win *state.Win) { win.Epoch = step.Epoch }, "read other records"},
		"a map that has a winner":       {replaceTheWinner, "won twice"},
		"a rerun of an earlier winner": {func(step *state.Step, win *state.Win) {
			if win.Replaces != nil {
				replaceTheWinner(step, win)
			}
		}, "won twice"},
	} {
		t.Run(name, func(t *testing.T) {
			var caught []uint64
			for seed := uint64(1); seed <= defaultSeeds && len(caught) < enough; seed++ {
				if strings.Contains(failureWith(t, seed, bug.disarm), bug.symptom) {
					caught = append(caught, seed)
				}
			}
			if t.Logf("caught by the seeds %v", caught); len(caught) < enough {
				t.Errorf("fewer than %d seeds fail with %q", enough, bug.symptom)
			}
		})
	}
}

func replaceTheWinner(step *state.Step, win *state.Win) {
	if task := win.Attempt.Task; task.Kind == spec.KindMap {
		win.Replaces = new(step.Maps.Get(task.Index).Attempt)
	}
}

// failureWith runs a seed in which every win is rewritten, and returns the message that it fails with, if any.
func failureWith(t *testing.T, seed uint64, rewrite func(*state.Step, *state.Win)) (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	w := seededWorld(panicking{t}, seed)
	w.tamper = func(known *state.Job, fact *state.Fact) {
		if fact.Won != nil {
			fact.Won = new(*fact.Won)
			rewrite(known.Step(), fact.Won)
		}
	}
	w.runFaults()
	return ""
}

// panicking turns a test's failure into a panic with its message.
type panicking struct{ testing.TB }

func (panicking) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
