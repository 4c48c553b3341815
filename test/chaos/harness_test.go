//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

type node = *clustertest.Node

// harness is a cluster that runs one job after another. It belongs to its test's goroutine.
type harness struct {
	*clustertest.Cluster
	t     *testing.T
	kinds []kind
	// leader led when the job began.
	leader node
	frozen map[node]bool
	cuts   int

	random   *rand.Rand
	began    time.Time
	story    []string
	finished []*job
}

func newHarness(t *testing.T, size int, kinds []kind, networked bool) *harness {
	a := &harness{Cluster: clustertest.New(t), t: t, kinds: kinds, frozen: map[node]bool{}, began: time.Now()}
	add := a.Add
	if networked {
		add = a.Network().Add
	}
	for range size {
		n := add()
		n.Flags = append(n.Flags, "--scratch-dir", scratch(n))
		if networked {
			a.makeCuttable(n)
		}
		n.Start()
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d, since %s: %s\n%s", *seed, a.began.Format(time.TimeOnly), a.told(), a.Run("nodes").Stdout)
		}
		for _, n := range a.Nodes {
			if t.Failed() { // With -artifacts, the whole logs outlast the test.
				_ = os.WriteFile(filepath.Join(t.ArtifactDir(), n.Name+".log"), []byte(n.Log()), 0o644)
			}
			n.Kill() // before its namespace goes
		}
	})
	return a
}

func scratch(n node) string { return filepath.Join(n.Dir, "scratch") }

func (a *harness) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *harness) tell(format string, args ...any) {
	a.story = append(a.story, fmt.Sprintf("%.1fs ", time.Since(a.began).Seconds())+fmt.Sprintf(format, args...))
}

func (a *harness) told() string { return strings.Join(a.story, "; ") }

// settle waits until every node works and votes. Asking takes a process, so it does not ask often.
func (a *harness) settle() {
	a.Until("the cluster is whole again", func() bool {
		whole := 0
		a.leader = nil
		for _, member := range a.Members().Nodes {
			if member.State == spec.Alive && member.Slots > 0 && member.Voter {
				whole++
			}
			if member.Leader {
				a.leader = a.Node(member.Name)
			}
		}
		if whole == len(a.Nodes) && a.leader != nil {
			return true
		}
		if at := slices.IndexFunc(a.Nodes, func(n node) bool { return !n.Running() }); at >= 0 {
			a.t.Fatalf("node %s has ended, and not by a fault of ours: %s", a.Nodes[at].Name, a.Nodes[at].Exit())
		}
		time.Sleep(300 * time.Millisecond)
		return false
	})
}

// checkCleanUp checks that the nodes have cleaned up, and that no node that resumed late has changed an output.
func (a *harness) checkCleanUp() {
	a.settle()
	a.Until("no node has a worker, a scratch file or a blob", func() bool {
		return !slices.ContainsFunc(a.Nodes, func(n node) bool {
			files, _ := filepath.Glob(filepath.Join(scratch(n), "*", "*"))
			blobs, _ := filepath.Glob(filepath.Join(n.Dir, "data", "blobs", "*"))
			return len(files)+len(blobs) > 0 || len(clustertest.Family(n.PID())) > 1
		})
	})
	for _, j := range a.finished {
		j.checkOutput()
	}
}

// responsive lists the nodes that run and are not frozen.
func (a *harness) responsive() []node {
	return slices.DeleteFunc(slices.Clone(a.Nodes), func(n node) bool { return !n.Running() || a.frozen[n] })
}

// victim picks the leader, or more often a node that is at work in the phase.
func (a *harness) victim(involved []node) node {
	responsive := a.responsive()
	if a.chance(3) && slices.Contains(responsive, a.leader) {
		return a.leader
	}
	involved = slices.DeleteFunc(slices.Clone(involved), func(n node) bool { return !slices.Contains(responsive, n) })
	if len(involved) > 0 {
		return pick(a.random, involved)
	}
	return pick(a.random, responsive)
}

// minority is the victim, and in a cluster of five perhaps one more.
func (a *harness) minority(victim node) []node {
	if other := pick(a.random, a.responsive()); len(a.Nodes) >= 5 && other != victim && a.chance(2) {
		return []node{victim, other}
	}
	return []node{victim}
}

// chance is true one time in n.
func (a *harness) chance(n int) bool { return a.random.IntN(n) == 0 }

func (a *harness) upTo(limit time.Duration) time.Duration {
	return time.Duration(a.random.Int64N(int64(limit)))
}

func pick[T any](random *rand.Rand, among []T) T { return among[random.IntN(len(among))] }

func names(nodes []node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return strings.Join(names, "+")
}
