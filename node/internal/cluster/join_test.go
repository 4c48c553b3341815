package cluster

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/sys/transport"
)

func TestJoinerWaitsForItsSeedAndNeverFounds(t *testing.T) {
	s := newSite(t)
	seed := s.config("seed")
	joiner := s.start(s.config("joiner", seed.Bind))
	s.logs(joiner, "waiting for "+seed.Bind)
	if _, led := joiner.Leader(); led || joiner.ID() != "" {
		t.Fatal("the joiner founded a cluster")
	}
	founder := s.start(seed)
	s.commit("a", founder, joiner)
}

func TestFoundersWaitForEachOtherAndAWipedOneJoinsAgain(t *testing.T) {
	s := newSite(t)
	all := []configs.Config{s.config("a"), s.config("b"), s.config("c")}
	for i := range all {
		all[i].BootstrapExpect = 3
		all[i].Join = []string{all[i].Bind, all[(i+1)%3].Bind, all[(i+2)%3].Bind}
	}
	a, b := s.start(all[0]), s.start(all[1])
	s.logs(a, "waiting for")
	if a.ID() != "" || b.ID() != "" {
		t.Fatal("two of three founded a cluster")
	}
	c := s.start(all[2])
	s.settle(a, b, c)
	s.commit("kept", a, b, c)

	must(t, a.Close())
	all[0].DataDir = t.TempDir()
	a = s.start(all[0])
	s.settle(a, b, c)
	s.hold("kept", a)
}

func TestStrangersAreRefusedAndBothLogsSayWhy(t *testing.T) {
	s := newSite(t)
	home := s.start(s.config("home"))

	config := s.config("other-secret", home.addr)
	config.SecretFile = newSecretFile(t)
	otherSecret := s.start(config)
	s.logs(otherSecret, "another secret")
	s.logs(home, "another secret")

	founder := s.start(s.config("other-cluster"))
	must(t, founder.Close())
	founder.config.Join = []string{home.addr}
	otherCluster := s.start(founder.config)
	s.logs(otherCluster, "another cluster")
	s.logs(home, "another cluster")

	twin := s.start(s.config("home", home.addr))
	s.logs(twin, "another --name")
	s.logs(home, "another --name")

	conn, answer, err := otherCluster.greet(t.Context(), home.addr, transport.Raft, greeting{Protocol: 1, Cluster: home.ID(), Name: "old", Addr: "past"})
	must(t, err)
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(answer.Refusal, "node old at past speaks protocol 1") {
		t.Errorf("another protocol got %+v, and then %v", answer, err)
	}
	s.logs(home, "node old at past speaks protocol 1")

	if members := home.Members(); len(members) != 1 || otherSecret.ID() != "" || twin.ID() != "" {
		t.Errorf("a stranger got in: %+v", members)
	}
}

func TestDecideJoin(t *testing.T) {
	list := []string{"a", "b", "c"}
	founder := func(id string) answer {
		return answer{seed: id, greeting: greeting{Node: id, Name: id, Addr: id, Founders: list}}
	}
	changed := func(a answer, change func(*answer)) answer { change(&a); return a }
	member := func(cluster string) answer { return answer{seed: "m", greeting: greeting{Cluster: cluster}} }
	silent := answer{seed: "s", err: errors.New("refused")}
	a, b, c := founder("a"), founder("b"), founder("c")
	for _, test := range []struct {
		name    string
		self    greeting
		answers []answer
		want    string
	}{
		{"one member is enough", greeting{}, []answer{silent, member("x")}, "join x"},
		{"a member beats founding", a.greeting, []answer{a, b, member("x")}, "join x"},
		{"two clusters", greeting{}, []answer{member("x"), member("y")}, "spans two clusters"},
		{"only new nodes", greeting{}, []answer{b, c}, "no node in --join belongs to a cluster"},
		{"another secret", greeting{}, []answer{silent, {err: transport.ErrAnotherSecret}}, "another secret"},
		{"the lowest founds", a.greeting, []answer{c, a, b}, "found with 3, a first"},
		{"the others wait", b.greeting, []answer{c, a, b}, "waiting for a to found"},
		{"one that is not listed waits", founder("0").greeting, []answer{c, a, b}, "waiting for a to found"},
		{"all must answer", a.greeting, []answer{a, b, silent}, "waiting for s"},
		{"lists differ", a.greeting, []answer{a, b, changed(c, func(c *answer) { c.Founders = list[1:] })}, "c expects the founders"},
		{"one expects none", a.greeting, []answer{a, b, changed(c, func(c *answer) { c.Founders = nil })}, "c expects the founders"},
		{"one node twice", a.greeting, []answer{a, b, changed(b, func(b *answer) { b.seed = "c" })}, "b and c in --join are one node"},
		{"one name twice", a.greeting, []answer{a, b, changed(c, func(c *answer) { c.Name = "b" })}, "both have the name b"},
	} {
		id, founders, err := decideJoin(test.self, test.answers)
		got := "join " + id
		if err != nil {
			got = err.Error()
		} else if founders != nil {
			got = fmt.Sprintf("found with %d, %s first", len(founders), founders[0].Node)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
