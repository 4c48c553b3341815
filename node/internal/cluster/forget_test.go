package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/configs"
)

func TestOnlyAnOperatorForgetsANodeWithAShare(t *testing.T) {
	s := newSite(t)
	s.timing.forget = time.Millisecond
	leader := s.start(s.config("leader"))
	sharing := s.config("sharing", leader.addr)
	sharing.Shares = []configs.Share{{Dir: t.TempDir()}}
	for _, config := range []configs.Config{sharing, s.config("plain", leader.addr)} {
		n := s.start(config)
		s.settle(leader, n)
		must(t, n.Close())
		s.logs(leader, `"a node is dead" node=`+n.name)
	}
	s.logs(leader, `"a node is forgotten" node=plain`)
	if members := leader.Members(); len(members) != 2 {
		t.Fatalf("the members are %+v", members)
	}
	must(t, leader.Forget(t.Context(), "sharing"))
	s.logs(leader, `"a node is forgotten" node=sharing`)
}

func TestRecoveryKeepsTheNodesThatHadShares(t *testing.T) {
	s := newSite(t)
	survivor := s.start(s.config("survivor"))
	sharing := s.config("sharing", survivor.addr)
	sharing.Shares = []configs.Share{{Dir: t.TempDir()}}
	nodes := []*node{survivor, s.start(sharing), s.start(s.config("plain", survivor.addr))}
	s.settle(nodes...)
	s.eventually("the address book is saved", func() bool {
		text, _ := os.ReadFile(filepath.Join(survivor.config.DataDir, peersFile))
		return strings.Contains(string(text), "sharing")
	})
	for _, n := range nodes {
		must(t, n.Close())
	}
	_, err := Recover(survivor.config, &journal{})
	must(t, err)
	survivor = s.start(survivor.config)
	s.commit("later", survivor)
	if members := survivor.Members(); len(members) != 2 || members[0].Name != "sharing" || members[0].Alive || members[0].Voter {
		t.Errorf("the members are %+v", members)
	}
}

func TestForgettingAVoterShrinksTheCluster(t *testing.T) {
	s := newSite(t)
	nodes := s.grow(3)
	must(t, nodes[2].Close())
	leader := s.commit("before", nodes[:2]...)
	s.eventually("it is forgotten", func() bool { return leader.Forget(t.Context(), "n3") == nil })
	s.settle(nodes[:2]...)
}

func TestAVoterThatTheMajorityNeedsWaitsForItsSpare(t *testing.T) {
	s := newSite(t)
	s.timing.retire = 0
	nodes := s.grow(2)
	must(t, nodes[0].Retire(t.Context()))
	must(t, nodes[0].Close())
	s.commit("after", nodes[1])
}

func TestNoFlippedBitOfTheIdentityGoesUnnoticed(t *testing.T) {
	dir := &dataDir{path: t.TempDir(), identity: identity{Node: newID()}}
	must(t, dir.setCluster(newID()))
	must(t, os.Mkdir(dir.logDir(), 0o700))
	must(t, os.WriteFile(filepath.Join(dir.logDir(), "log.db"), nil, 0o600))
	path := filepath.Join(dir.path, identityFile)
	text, err := os.ReadFile(path)
	must(t, err)
	for bit := range 8 * len(text) {
		text[bit/8] ^= 1 << (bit % 8)
		must(t, os.WriteFile(path, text, 0o600))
		read := &dataDir{path: dir.path}
		if err := read.load(); err == nil && read.identity != dir.identity || err != nil && !strings.Contains(err.Error(), identityFile) {
			t.Errorf("%s gives %+v, %v", text, read.identity, err)
		}
		text[bit/8] ^= 1 << (bit % 8)
	}
}
