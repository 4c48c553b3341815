package cluster

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestMain(m *testing.M) {
	// Nothing can end the library's last probe but its own timer, which may be set to eight intervals.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

var testTiming = timing{
	election: 400 * time.Millisecond,
	probe:    200 * time.Millisecond,
	retry:    50 * time.Millisecond,
	rejoin:   200 * time.Millisecond,
	retire:   defaultTiming.retire,
	replace:  500 * time.Millisecond,
	forget:   time.Hour,
}

// journal is a Machine that keeps its commands, and also serves as a log's output.
type journal struct {
	mu   sync.Mutex
	text []byte
}

func (j *journal) Write(text []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text = append(j.text, text...)
	return len(text), nil
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return string(j.text)
}

func (j *journal) Apply(command []byte) []byte {
	fmt.Fprintf(j, "<%s>", command)
	return command
}

func (j *journal) Snapshot() ([]byte, error) { return []byte(j.String()), nil }

func (j *journal) Restore(snapshot []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text = bytes.Clone(snapshot)
	return nil
}

// A site is where a test's nodes live. They share a secret.
type site struct {
	*testing.T
	secretFile string
	timing     timing
	prepare    func(context.Context, Member) error
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{T: t, secretFile: newSecretFile(t), timing: testTiming}
}

func newSecretFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "secret")
	_, err := transport.CreateSecret(path)
	must(t, err)
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type node struct {
	*Cluster
	config  configs.Config
	state   *journal
	logText *journal
}

func (s *site) config(name string, seeds ...string) configs.Config {
	return configs.Config{Name: name, Bind: clustertest.FreeAddr(), DataDir: s.TempDir(), SecretFile: s.secretFile, Join: seeds}
}

func (s *site) tryStart(config configs.Config) (*node, error) {
	n := &node{config: config, state: &journal{}, logText: &journal{}}
	logger := slog.New(slog.NewTextHandler(n.logText, nil))
	var err error
	if n.Cluster, err = Start(s.Context(), Options{Config: config, Logger: logger, Machine: n.state, Prepare: s.prepare, timing: s.timing}); err != nil {
		return nil, err
	}
	s.Cleanup(func() {
		if err := n.Close(); err != nil {
			s.Error(err)
		}
		if s.Failed() {
			s.Logf("log of %s:\n%s", n.name, n.logText)
		}
	})
	return n, nil
}

func (s *site) start(config configs.Config) *node {
	s.Helper()
	n, err := s.tryStart(config)
	must(s, err)
	return n
}

// grow starts n nodes, named n1, n2, …, of which the first founds the cluster, and waits until they have settled.
func (s *site) grow(n int) []*node {
	s.Helper()
	nodes := []*node{s.start(s.config("n1"))}
	for i := 2; i <= n; i++ {
		nodes = append(nodes, s.start(s.config(fmt.Sprint("n", i), nodes[0].addr)))
	}
	s.settle(nodes...)
	return nodes
}

func (s *site) eventually(what string, condition func() bool) {
	s.Helper()
	for deadline := time.Now().Add(90 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still waiting until %s", what)
		}
	}
}

// settle waits until all nodes see each other alive, know a leader, and agree that the right number of them vote.
func (s *site) settle(nodes ...*node) {
	s.Helper()
	s.eventually("the cluster has settled", func() bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool {
			members := n.Members()
			_, led := n.Leader()
			alive := filter(members, func(m Member) bool { return m.Alive })
			voters := filter(members, func(m Member) bool { return m.Voter })
			return !led || len(alive) != len(nodes) || len(voters) != votersAmong(len(nodes)) ||
				slices.ContainsFunc(voters, func(m Member) bool { return !m.Alive })
		})
	})
}

// commit proposes the command to whoever leads, waits until all nodes hold it, and returns the leader.
func (s *site) commit(command string, nodes ...*node) (leader *node) {
	s.Helper()
	s.eventually("a leader commits "+command, func() bool {
		return slices.ContainsFunc(nodes, func(n *node) bool {
			leader = n
			answer, err := n.Propose(s.Context(), []byte(command))
			return err == nil && string(answer) == command
		})
	})
	s.hold(command, nodes...)
	return leader
}

func (s *site) hold(command string, nodes ...*node) {
	s.Helper()
	for _, n := range nodes {
		s.eventually(n.name+" holds "+command, func() bool { return n.holds(command) })
	}
}

func (n *node) holds(command string) bool { return strings.Contains(n.state.String(), "<"+command+">") }

func (s *site) logs(n *node, text string) {
	s.Helper()
	s.eventually(n.name+" logs "+text, func() bool { return strings.Contains(n.logText.String(), text) })
}

func without(nodes []*node, gone *node) []*node {
	return filter(nodes, func(n *node) bool { return n != gone })
}
