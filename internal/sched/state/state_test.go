package state

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

func apply(t *testing.T, m *Machine, facts ...Fact) (refusal string) {
	t.Helper()
	entry, err := Encode(Batch{Time: time.Unix(1e9, 0).UTC(), Facts: facts})
	if err != nil {
		t.Fatal(err)
	}
	return string(m.Apply(entry))
}

func accepted(id, key, output string) Fact {
	return Fact{Job: id, Accepted: &Spec{Key: key, Output: output, Steps: []spec.StepRules{{}}}}
}

func won(kind spec.Kind, serial uint64, result spec.Result) Fact {
	return Fact{Job: "a", Won: &Win{Attempt: spec.AttemptID{Task: spec.TaskID{Kind: kind}, Serial: serial}, Result: result}}
}

func statusOf(m *Machine, name string) (status spec.Status) {
	m.With(func(st *State) { status, _ = st.Status(name) })
	return status
}

func TestAnOutputPathBelongsToOneJobAtATime(t *testing.T) {
	m := NewMachine()
	apply(t, m, accepted("a", "", "/data/out"))
	for output, taken := range map[string]bool{"/data/out": true, "/data/out/inner": true, "/data": true, "/data/outer": false} {
		if refusal := apply(t, m, accepted("for"+output, "", output)); strings.Contains(refusal, "is taken") != taken {
			t.Errorf("%s: the answer is %q", output, refusal)
		}
	}
	if refusal := apply(t, m, Fact{Job: "a", Stopped: &Stop{}}, accepted("b", "", "/data/out")); refusal != "" {
		t.Errorf("after the job's end: %s", refusal)
	}
}

func TestASecondSubmissionWithOneKey(t *testing.T) {
	keyed := func(id, fingerprint string) Fact {
		fact := accepted(id, "nightly", "/"+id)
		fact.Accepted.Fingerprint = fingerprint
		return fact
	}
	cancelled := Fact{Job: "a", Stopped: &Stop{}}
	for name, story := range map[string]struct {
		facts            []Fact
		leadsTo, refusal string
	}{
		"attaches":                       {[]Fact{keyed("a", "2-x"), keyed("b", "2-x")}, "a", ""},
		"is another job":                 {[]Fact{keyed("a", "2-x"), keyed("b", "2-y")}, "a", "differ"},
		"runs a cancelled job anew":      {[]Fact{keyed("a", "2-x"), cancelled, keyed("b", "2-x")}, "b", ""},
		"finds the latest that ended":    {[]Fact{keyed("a", "2-x"), cancelled, keyed("b", "2-x"), {Job: "b", Stopped: &Stop{}}}, "b", ""},
		"is another than one cancelled":  {[]Fact{keyed("a", "2-x"), cancelled, keyed("b", "2-y")}, "a", "differ"},
		"is a repeated request":          {[]Fact{keyed("a", "2-x"), cancelled, keyed("a", "2-x")}, "a", ""},
		"follows an upgrade":             {[]Fact{keyed("a", ""), keyed("b", "2-x")}, "a", "another release"},
		"replays as in the first format": {[]Fact{keyed("a", ""), cancelled, keyed("b", "")}, "a", ""},
	} {
		m, refusal := NewMachine(), ""
		for _, fact := range story.facts {
			snapshot, err := m.Snapshot()
			if err != nil || m.Restore(snapshot) != nil {
				t.Fatalf("the snapshot does not come back (%v): %s", err, snapshot)
			}
			refusal = apply(t, m, fact)
		}
		if id := statusOf(m, "nightly").ID; id != story.leadsTo || (refusal == "") != (story.refusal == "") || !strings.Contains(refusal, story.refusal) {
			t.Errorf("%s: the key leads to job %q, and the refusal is %q", name, id, refusal)
		}
	}
}

func TestTheQueueAndTheMemoryOfJobsAreBounded(t *testing.T) {
	st := New()
	for i := range spec.MaxQueuedJobs {
		job := &Job{ID: fmt.Sprint(i), Spec: Spec{Output: fmt.Sprint("/", i)}}
		st.Active, st.byID[job.ID] = append(st.Active, job), job
	}
	if refusal := st.Apply(Batch{Facts: []Fact{accepted("late", "", "/late")}}); refusal == nil || !strings.Contains(refusal.Message, "limit is 10000 jobs") {
		t.Fatalf("one past the limit: %v", refusal)
	}
	for i := range spec.MaxFinishedJobs + 1 {
		_ = st.Apply(Batch{Facts: []Fact{{Job: fmt.Sprint(i), Stopped: &Stop{}}}})
	}
	_, oldest := st.Status("0")
	if _, next := st.Status("1"); oldest || !next {
		t.Fatalf("the oldest job is remembered: %v; the next: %v", oldest, next)
	}
}

func TestASnapshotHoldsEverything(t *testing.T) {
	first := won(spec.KindMap, 2, spec.Result{Output: spec.MapOutput{Digest: 1<<64 - 1}, UserCounters: spec.UserCounters{"g": {"n": -5}}})
	again := won(spec.KindMap, 4, spec.Result{Output: spec.MapOutput{Digest: 7}, UserCounters: spec.UserCounters{"g": {"n": 3}}})
	again.Won.Replaces = &first.Won.Attempt
	reducer := won(spec.KindReduce, 5, spec.Result{Receipt: "part"})
	reducer.Won.Epoch = 1
	life := []Fact{
		accepted("a", "key", "/a"), {Job: "a", Started: true}, won(spec.KindPlan, 1, spec.Result{Plan: spec.Plan{Blob: "p", Maps: 1, Reducers: 1}}),
		first, {Elected: "n2"}, again, reducer, {Job: "a", Committed: true}, won(spec.KindPublish, 6, spec.Result{}),
	}
	straight, restored := NewMachine(), NewMachine()
	for _, fact := range life {
		apply(t, straight, fact)
		apply(t, restored, fact)
		snapshot, err := restored.Snapshot()
		if restored = NewMachine(); err != nil || restored.Restore(snapshot) != nil {
			t.Fatalf("the snapshot does not come back (%v): %s", err, snapshot)
		}
		if got, want := statusOf(restored, "a"), statusOf(straight, "a"); !reflect.DeepEqual(got, want) {
			t.Fatalf("through snapshots the job is\n%+v\nand otherwise\n%+v", got, want)
		}
	}
	if status := statusOf(restored, "key"); status.State != spec.Succeeded || status.UserCounters["g"]["n"] != 3 {
		t.Fatalf("the job is %s, with the counters %v", status.State, status.UserCounters)
	}
}

// A reducer's win may reach the log after that of a map which starts a new epoch.
func TestAReducerOfAnEarlierEpochCannotWin(t *testing.T) {
	first, again := won(spec.KindMap, 2, spec.Result{}), won(spec.KindMap, 3, spec.Result{Output: spec.MapOutput{Digest: 1}})
	again.Won.Replaces = &first.Won.Attempt
	m := NewMachine()
	apply(t, m, accepted("a", "", "/a"), Fact{Job: "a", Started: true}, won(spec.KindPlan, 1, spec.Result{Plan: spec.Plan{Maps: 1, Reducers: 1}}),
		first, again, won(spec.KindReduce, 4, spec.Result{}))
	if status := statusOf(m, "a"); status.Maps.Done != 1 || status.Reduces.Done != 0 {
		t.Fatalf("maps %+v, reducers %+v", status.Maps, status.Reduces)
	}
}

func TestAMapsWinnerYieldsOnlyToAWinThatNamesIt(t *testing.T) {
	first, twin, again, late := won(spec.KindMap, 2, spec.Result{}), won(spec.KindMap, 3, spec.Result{}), won(spec.KindMap, 4, spec.Result{}), won(spec.KindMap, 5, spec.Result{})
	again.Won.Replaces, late.Won.Replaces = &first.Won.Attempt, &first.Won.Attempt
	m := NewMachine()
	apply(t, m, accepted("a", "", "/a"), Fact{Job: "a", Started: true}, won(spec.KindPlan, 1, spec.Result{Plan: spec.Plan{Maps: 1, Reducers: 1}}))
	var winners []uint64
	for _, fact := range []Fact{first, twin, again, late} {
		apply(t, m, fact)
		m.With(func(st *State) { winners = append(winners, st.Active[0].Step().Maps.Get(0).Attempt.Serial) })
	}
	if want := []uint64{2, 2, 4, 4}; !reflect.DeepEqual(winners, want) {
		t.Errorf("the winners were %v, want %v", winners, want)
	}
}

func TestJobsAreListedOldestFirstWhateverTheOrderOfTheirEnds(t *testing.T) {
	m := NewMachine()
	for i, fact := range []Fact{
		accepted("a", "", "/a"), accepted("b", "", "/b"), accepted("c", "", "/c"), accepted("d", "", "/d"),
		{Job: "c", Stopped: &Stop{}}, {Job: "a", Stopped: &Stop{}},
	} {
		m.With(func(st *State) { _ = st.Apply(Batch{Time: time.Unix(int64(i+1), 0), Facts: []Fact{fact}}) })
	}
	var listed []string
	for status := range m.List {
		listed = append(listed, status.ID+" "+string(status.State))
	}
	if got, want := strings.Join(listed, ", "), "a cancelled, b queued, c cancelled, d queued"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestAnUpgradeKeepsOnlyWhatAnotherVersionCanUse(t *testing.T) {
	started, stopped := Fact{Job: "a", Started: true}, Fact{Job: "a", Stopped: &Stop{}}
	planned, mapped := won(spec.KindPlan, 1, spec.Result{Plan: spec.Plan{Maps: 1}}), won(spec.KindMap, 2, spec.Result{})
	committed, aborted := Fact{Job: "a", Committed: true}, won(spec.KindAbort, 3, spec.Result{})
	abandoned, upgraded := Fact{Job: "a", Abandoned: spec.Failf(spec.CauseTask, "the store is gone")}, Fact{Upgraded: spec.Protocol}
	for name, story := range map[string]struct {
		binary bool
		facts  []Fact
		want   string // the stage of a job that goes on, or else its state and error
	}{
		"queued":                       {false, []Fact{upgraded}, "plan"},
		"running":                      {false, []Fact{started, planned, mapped, upgraded}, "abort"},
		"running, and cleared":         {false, []Fact{started, planned, mapped, upgraded, aborted}, "plan"},
		"restarted only once":          {false, []Fact{started, planned, upgraded, aborted, planned, upgraded}, "map"},
		"cancelled while it restarts":  {false, []Fact{started, planned, upgraded, stopped, aborted}, "cancelled"},
		"cannot be cleared":            {false, []Fact{started, planned, upgraded, abandoned}, "failed: the store is gone"},
		"cancelled before the upgrade": {false, []Fact{started, planned, stopped, upgraded, aborted}, "cancelled"},
		"committed":                    {false, []Fact{started, planned, mapped, committed, upgraded}, "publish"},
		"a queued Go job":              {true, []Fact{upgraded}, "failed: .*rebuild it"},
		"a running Go job":             {true, []Fact{started, planned, upgraded, aborted}, "failed: .*rebuild it"},
		"a committed Go job":           {true, []Fact{started, planned, mapped, committed, upgraded}, "publish"},
	} {
		m, first := NewMachine(), accepted("a", "", "/a")
		if story.binary {
			first.Accepted.Steps[0].Platforms = []string{"linux/amd64"}
		}
		apply(t, m, append([]Fact{first}, story.facts...)...)
		status := statusOf(m, "a")
		got := fmt.Sprintf("%s: %s", status.State, status.Error)
		m.With(func(st *State) {
			if job := st.Job("a"); job != nil && !st.Outdated() {
				got = string(job.Stage())
			}
		})
		if !regexp.MustCompile("^" + story.want).MatchString(got) {
			t.Errorf("%s: got %q, want %q", name, got, story.want)
		}
	}
}

func TestAnUpgradeUndoesRevisions(t *testing.T) {
	m, first := NewMachine(), accepted("a", "", "/a")
	first.Accepted.Description = "submitted"
	revision := &spec.Revision{Description: "revised", Steps: make([]spec.StepRules, 3)}
	apply(t, m, first, Fact{Job: "a", Started: true}, won(spec.KindPlan, 1, spec.Result{Plan: spec.Plan{Blob: "plan", Maps: 1}, Revision: revision}))
	check := func(steps int, blobs ...spec.Hash) {
		t.Helper()
		if got, needed := len(statusOf(m, "a").Steps), maps.Collect(m.RequiredBlobs)["a"]; got != steps || !slices.Equal(needed, blobs) {
			t.Fatalf("the job has %d steps and needs %v, want %d and %v", got, needed, steps, blobs)
		}
	}
	check(3, "revised", "submitted", "plan")
	apply(t, m, Fact{Upgraded: spec.Protocol})
	check(1, "submitted")
}
