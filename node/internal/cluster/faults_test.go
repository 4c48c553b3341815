package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestVotersGrowToThreeThenFiveOnceTheyArePrepared(t *testing.T) {
	s := newSite(t)
	var prepared sync.Map
	s.prepare = func(_ context.Context, m Member) error {
		if _, again := prepared.LoadOrStore(m.ID, true); !again {
			if m.Voter {
				t.Errorf("%s voted before it was prepared", m.Name)
			}
			return errors.New("the first try fails")
		}
		return nil
	}
	nodes := s.grow(3)
	for _, name := range []string{"n4", "n5"} {
		nodes = append(nodes, s.start(s.config(name, nodes[len(nodes)-1].addr)))
		s.settle(nodes...)
	}
	for _, n := range nodes[1:] {
		if _, ok := prepared.Load(n.nodeID); !ok {
			t.Errorf("%s was never prepared", n.name)
		}
	}
	s.eventually("two losses are tolerated", func() bool { return nodes[0].Tolerates() == 2 })
}

func TestLeaderDiesAndComesBackOnAnotherAddress(t *testing.T) {
	s := newSite(t)
	nodes := s.grow(3)
	old := s.commit("before", nodes...)
	must(t, old.Close())
	survivors := without(nodes, old)
	leader := s.commit("after", survivors...)
	s.eventually("the dead voter is listed, and still counts", func() bool {
		m, _ := find(leader.Members(), old.nodeID)
		return m == Member{ID: old.nodeID, Name: old.name, Addr: old.addr, Voter: true} && leader.Tolerates() == 0
	})

	old.config.Bind, old.config.Join = clustertest.FreeAddr(), nil // its log says where the others are
	moved := s.start(old.config)
	s.settle(append(survivors, moved)...)
	s.hold("before", moved)
	s.hold("after", moved)
}

func TestAllVotersMoveAtOnceAndRememberWhere(t *testing.T) {
	s := newSite(t)
	nodes := s.grow(3)
	s.commit("before", nodes...)
	for _, n := range nodes {
		must(t, n.Close())
		n.config.Bind = clustertest.FreeAddr()
	}
	for i, n := range nodes {
		n.config.Join = []string{nodes[0].config.Bind}
		nodes[i] = s.start(n.config)
	}
	s.commit("after", nodes...)
	s.hold("before", nodes...)

	for _, n := range nodes {
		s.eventually(n.name+" has saved the new addresses", func() bool {
			text, _ := os.ReadFile(filepath.Join(n.config.DataDir, peersFile))
			return !slices.ContainsFunc(without(nodes, n), func(other *node) bool { return !strings.Contains(string(text), other.addr) })
		})
	}
	for _, n := range nodes {
		must(t, n.Close())
		n.config.Join = nil
	}
	for i, n := range nodes {
		nodes[i] = s.start(n.config)
	}
	s.commit("without seeds", nodes...)
}

func TestSpareReplacesADeadVoterWhichIsThenForgotten(t *testing.T) {
	s := newSite(t)
	s.timing.forget = time.Second
	nodes := s.grow(4)
	dead := nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.Self().Voter })]
	must(t, dead.Close())
	nodes = without(nodes, dead)
	s.settle(nodes...)
	s.eventually("the dead node is forgotten", func() bool { return len(nodes[0].Members()) == 3 })

	nodes = append(nodes, s.start(dead.config))
	s.settle(nodes...)
	s.commit("welcome back", nodes...)
}

// If the wiped node could vote in its former self's name, it would elect the voter that lacks the last commit.
func TestWipedVoterCannotHelpToLoseACommit(t *testing.T) {
	s := newSite(t)
	nodes := s.grow(3)
	keeper, wiped, behind := nodes[0], nodes[1], nodes[2]
	s.commit("seen by all", nodes...)
	must(t, behind.Close())
	s.commit("accepted", keeper, wiped)
	must(t, errors.Join(keeper.Close(), wiped.Close()))

	wiped.config.DataDir, wiped.config.Join = t.TempDir(), []string{behind.addr}
	behind, wiped = s.start(behind.config), s.start(wiped.config)
	s.logs(behind, "no leader: the cluster needs a majority")
	if _, err := behind.Propose(t.Context(), []byte("lost")); !errors.Is(err, consensus.ErrNotLeader) {
		t.Fatalf("without a majority: %v", err)
	}

	keeper = s.start(keeper.config)
	s.settle(keeper, wiped, behind)
	s.hold("accepted", keeper, wiped, behind)
	s.eventually("its former self is forgotten", func() bool { return len(keeper.Members()) == 3 })
}

func TestWipedFounderWithoutJoinDoesNoHarm(t *testing.T) {
	s := newSite(t)
	nodes := s.grow(3)
	s.commit("accepted", nodes...)
	must(t, nodes[0].Close())
	nodes[0].config.DataDir = t.TempDir()
	alone := s.start(nodes[0].config)
	s.commit("elsewhere", alone)
	s.logs(alone, "another cluster")
	s.logs(nodes[1], "another cluster")
	s.commit("later", nodes[1:]...)
	if alone.state.String() != "<elsewhere>" || len(alone.Members()) != 1 || nodes[1].holds("elsewhere") || !nodes[1].holds("accepted") {
		t.Errorf("the clusters mixed: %s and %s", alone.state, nodes[1].state)
	}
}

func TestRetiringLeaderHandsOverAllThatItCan(t *testing.T) {
	for _, test := range []struct {
		name      string
		nodes     int
		keepsVote bool
	}{{"to its only spare", 2, false}, {"without a spare", 3, true}, {"with a spare", 4, false}} {
		t.Run(test.name, func(t *testing.T) {
			s := newSite(t)
			s.timing.election = time.Hour // so that only a hand-over can bring a new leader
			nodes := s.grow(test.nodes)
			old := s.commit("before", nodes...)
			must(t, old.Retire(t.Context()))
			if leader, _ := old.Leader(); leader.ID == old.nodeID || old.Self().Voter != test.keepsVote {
				t.Errorf("it retired as %+v, with the leader %+v", old.Self(), leader)
			}
			must(t, old.Close())
			s.commit("after", without(nodes, old)...)
		})
	}
}

func TestLeadEndsWithTheTerm(t *testing.T) {
	s := newSite(t)
	s.timing.election = time.Hour
	nodes := s.grow(3)
	ctx, cancel := context.WithCancel(t.Context())
	var terms []uint64
	nodes[0].Lead(ctx, func(term context.Context, number uint64) {
		if terms = append(terms, number); len(terms) == 2 {
			cancel()
			return
		}
		s.eventually("it steps down", func() bool { return nodes[0].HandOver(t.Context()) == nil })
		<-term.Done()
		if nodes[0].VerifyLeader(t.Context()) == nil {
			t.Error("it still leads")
		}
		successor := s.commit("a", nodes...)
		s.eventually("it leads again", func() bool { return successor.log.TransferLeadership(t.Context(), nodes[0].nodeID) == nil })
	})
	if len(terms) != 2 || terms[0] >= terms[1] {
		t.Errorf("led in the terms %v", terms)
	}
}

func TestRecoverALostMajority(t *testing.T) {
	s := newSite(t)
	nodes := s.grow(3)
	s.commit("accepted", nodes...)
	survivor := nodes[2]
	_, err := Recover(survivor.config, &journal{})
	if failure, _ := errors.AsType[*spec.Failure](err); failure == nil || !strings.Contains(failure.Message, "in use") {
		t.Fatalf("recovering a running node: %v", err)
	}
	for _, n := range nodes {
		must(t, n.Close())
	}
	report, err := Recover(survivor.config, &journal{})
	if err != nil || !strings.Contains(report, "What may be lost") {
		t.Fatalf("got %q, %v", report, err)
	}
	survivor = s.start(survivor.config)
	fresh := s.start(s.config("fresh", survivor.addr))
	s.commit("later", survivor, fresh)
	s.hold("accepted", survivor, fresh)
	s.logs(s.start(nodes[0].config), "another cluster")
}
