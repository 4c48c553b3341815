package clustertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/client/api"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
)

// patience is the time-out of every wait. It only catches hangs, and is no check of speed.
const patience = 3 * time.Minute

// Cluster is a folder with a secret, and the nodes that were started in it. The test's end stops them.
type Cluster struct {
	// Dir is the working folder of all commands.
	Dir   string
	Nodes []*Node
	// Env is added to the environment of nodes and clients.
	Env []string
	// ClientWrap is a command prefix for clients, as Node.Wrap is for nodes.
	ClientWrap []string

	t      testing.TB
	binary string
	secret *transport.Secret
}

// New returns a cluster without nodes, which serves for `run` too.
func New(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{Dir: t.TempDir(), t: t, binary: Binary(t)}
	var err error
	c.secret, err = transport.CreateSecret(c.Path("secret"))
	c.must(errors.Join(err, os.Mkdir(c.Path("tmp"), 0o755)))
	t.Cleanup(func() {
		for _, n := range c.Nodes {
			n.Kill()
			if log := n.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "\npanic: ") {
				t.Errorf("node %s crashed or raced:\n%s", n.Name, log)
			} else if t.Failed() {
				t.Logf("the end of the log of node %s:\n%s", n.Name, log[max(0, len(log)-4000):])
			}
		}
	})
	return c
}

// Start returns a cluster of that many nodes, each with one slot and the flags, once they all vote.
func Start(t testing.TB, nodes int, flags ...string) *Cluster {
	t.Helper()
	c := New(t)
	for range nodes {
		c.Add(flags...).Start()
	}
	if nodes > 0 {
		c.Settle()
	}
	return c
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Path returns a path in the cluster's folder.
func (c *Cluster) Path(elements ...string) string {
	return filepath.Join(append([]string{c.Dir}, elements...)...)
}

// Write makes a file in the cluster's folder, and the folders above it. It returns the file's path.
func (c *Cluster) Write(name, content string) string {
	c.t.Helper()
	c.must(os.MkdirAll(filepath.Dir(c.Path(name)), 0o755))
	c.must(os.WriteFile(c.Path(name), []byte(content), 0o755))
	return c.Path(name)
}

// Files returns all that a folder holds, by name. A folder within it has the content "/".
func (c *Cluster) Files(dir string) map[string]string {
	c.t.Helper()
	entries, err := os.ReadDir(c.Path(dir))
	c.must(err)
	files := map[string]string{}
	for _, entry := range entries {
		if files[entry.Name()] = "/"; !entry.IsDir() {
			content, err := os.ReadFile(c.Path(dir, entry.Name()))
			c.must(err)
			files[entry.Name()] = string(content)
		}
	}
	return files
}

func (c *Cluster) addrs() (addrs []string) {
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr)
	}
	return addrs
}

// Client returns a client of all the nodes.
func (c *Cluster) Client() *api.Client {
	return api.NewClient(c.addrs(), c.secret.RoundTripper())
}

// Until waits for a condition.
func (c *Cluster) Until(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("never happened: %s", what)
		}
	}
}

// Members asks the cluster for its nodes, through the command line. It returns none if nobody answers.
func (c *Cluster) Members() spec.Cluster {
	members, _ := decode[spec.Cluster](c.Run("nodes", "--json"))
	return members
}

// Settle waits until every running node has reported to a leader, and the cluster has its full number of voters.
func (c *Cluster) Settle() {
	c.t.Helper()
	running := len(slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() }))
	c.Until(fmt.Sprint(running, " nodes form a cluster"), func() bool {
		var working, voters int
		for _, node := range c.Members().Nodes {
			if node.State == spec.Alive && node.Slots > 0 {
				if working++; node.Voter {
					voters++
				}
			}
		}
		return working == running && voters >= min(5, running-(running+1)%2)
	})
}

// Leader waits for a running node to lead, and returns it.
func (c *Cluster) Leader() (leader *Node) {
	c.t.Helper()
	c.Until("a node leads", func() bool {
		for _, node := range c.Members().Nodes {
			if node.Leader {
				leader = c.Node(node.Name)
			}
		}
		return leader != nil && leader.Running()
	})
	return leader
}

// Node finds a node by its name.
func (c *Cluster) Node(name string) *Node {
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })]
}

// Await waits until a job's status, with its attempts so far, meets a condition.
func (c *Cluster) Await(job, what string, holds func(spec.Status, []spec.Attempt) bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	client := c.Client()
	c.Until(what, func() bool {
		status, err := client.Status(ctx, job)
		attempts, also := client.Attempts(ctx, job)
		if err != nil || also != nil {
			return false
		}
		met := holds(status, attempts)
		if !met && status.State.Ended() {
			c.t.Fatalf("job %s ended as %s before this happened: %s\n%s", job, status.State, what, status.Error)
		}
		return met
	})
}
