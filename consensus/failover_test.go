package consensus

import (
	"errors"
	"testing"
	"time"
)

// grow returns that many voters, of which the first leads. All hold the whole log.
func (g *group) grow(size int) []member {
	members := []member{g.found("a", g.t.TempDir())}
	for len(members) < size {
		m := g.open(string(rune('a'+len(members))), g.t.TempDir())
		if _, err := m.Propose(g.t.Context(), nil); !errors.Is(err, ErrNotLeader) {
			g.t.Errorf("a new server answered %v", err)
		}
		must(g.t, members[0].Add(g.t.Context(), Server{ID: m.id, Voter: true}))
		members = append(members, m)
	}
	for _, m := range members {
		eventually(g.t, "all hold the log", func() bool { return m.LastIndex() == members[0].LastIndex() })
	}
	return members
}

// This rests on a side effect in the library: see forgetLeader.
func TestALeaderWhosePortRefusesIsReplacedWithoutATimeout(t *testing.T) {
	for _, size := range []int{3, 5} {
		g := &group{t: t, timeout: time.Hour}
		members := g.grow(size)
		must(t, members[0].close())
		g.commit(members[1:]...)
	}
}

func TestAVoterWhoseLogIsBehindDoesNotHoldUpTheElection(t *testing.T) {
	g := &group{t: t, timeout: time.Hour}
	members := g.grow(3)
	a, b, c := members[0], members[1], members[2]
	g.barred.Store([2]string{"a", "b"}, true)
	must(t, b.close())
	g.commit(a)
	b = g.open("b", b.dir)
	must(t, a.close())
	g.commit(c)
	if b.LostLeader() != "" || c.LostLeader() != "a" {
		t.Errorf("b has lost %q, and c %q", b.LostLeader(), c.LostLeader())
	}
}

func TestASilentLeaderIsReplaced(t *testing.T) {
	g := &group{t: t, timeout: 300 * time.Millisecond, downError: errors.New("no answer")}
	members := g.grow(3)
	must(t, members[0].close())
	g.commit(members[1:]...)
}

func TestOneFollowerThatTakesTheLeaderForDeadCausesNoElection(t *testing.T) {
	g := &group{t: t, timeout: time.Hour}
	members := g.grow(3)
	a, b := members[0], members[1]
	term := a.raft.CurrentTerm()
	g.barred.Store([2]string{"b", "a"}, true)
	for range 5 {
		eventually(t, "b gives up its leader", func() bool { b.transport.hungUp.Notify(); return b.Leader() == "" })
		g.commit(a)
		eventually(t, "b follows again", func() bool { return b.Leader() == "a" && b.lost.Load() == nil })
	}
	if b.raft.CurrentTerm() != term || !a.leads(term) {
		t.Errorf("the term has risen from %d to %d", term, b.raft.CurrentTerm())
	}
}
