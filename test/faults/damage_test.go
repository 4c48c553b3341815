package faults

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// expectRefusal starts a node with a damaged file, which must exit and name the file and the remedy.
func expectRefusal(t *testing.T, c *clustertest.Cluster, n *clustertest.Node, file string) {
	t.Helper()
	from := len(n.Log())
	n.Start()
	c.Until("the node exits or runs", func() bool { return !n.Running() || strings.Contains(n.Log()[from:], "msg=") })
	said := n.Log()[from:]
	if strings.Contains(said, "msg=") || n.Wait() != 2 || !strings.Contains(said, file) || !strings.Contains(said, "Move the directory aside") {
		t.Fatalf("with a damaged %s, the node says:\n%s", file, said)
	}
}

func moveAside(t *testing.T, n *clustertest.Node) {
	must(t, os.Rename(filepath.Join(n.Dir, "data"), filepath.Join(n.Dir, "damaged")))
}

func TestAnEmptiedLogCannotHelpToLoseAJob(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	keeper, emptied, behind := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	crash(behind)
	job := newGated(t, c, "job", 2, 1).submit()
	crash(keeper)
	crash(emptied)
	must(t, os.Truncate(filepath.Join(emptied.Dir, "data", "raft", "log.db"), 0))
	expectRefusal(t, c, emptied, "raft/log.db")

	moveAside(t, emptied)
	for _, n := range c.Nodes {
		n.Start()
	}
	job.finish()
	c.Settle()
}

func TestTheSoleVotersDamageIsMendedFromTheOtherNode(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 2)
	voter, other := c.Nodes[0], c.Nodes[1]
	c.Write("in", "a\n")
	id := c.Job("submit", "sort", "-i", "in", "-o", "out").ID
	c.Job("submit", "sort", "-i", "in", "-o", "later") // by whose end the other node has stored the first
	crash(voter)
	crash(other)
	must(t, os.Truncate(filepath.Join(voter.Dir, "data", "raft", "log.db"), 100))
	expectRefusal(t, c, voter, "raft/log.db")
	if said := c.Expect(2, "recover", "--yes", "--data-dir", filepath.Join(voter.Dir, "data")).Stderr; !strings.Contains(said, "raft/log.db is damaged") {
		t.Errorf("recovering from the damaged log: %s", said)
	}

	moveAside(t, voter)
	c.Expect(0, "recover", "--yes", "--data-dir", filepath.Join(other.Dir, "data"))
	voter.Join = []string{other.Addr}
	other.Start()
	voter.Start()
	c.Settle()
	c.Job("status", id)
}

func TestALoneNodeRefusesEachDamagedFileByName(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	n, data := c.Nodes[0], c.Path("n1", "data")
	c.Write("in", "a\n")
	crash(n)
	c.Expect(0, "recover", "--yes", "--data-dir", data) // which takes a snapshot
	n.Start()
	c.Job("submit", "sort", "-i", "in", "-o", "out")
	crash(n)

	files, _ := filepath.Glob(filepath.Join(data, "raft", "snapshots", "*", "*"))
	for _, path := range append(files, filepath.Join(data, "node.json"), filepath.Join(data, "raft", "log.db")) {
		whole, err := os.ReadFile(path)
		must(t, err)
		flipped := bytes.Clone(whole)
		flipped[len(whole)-6] ^= 1
		for _, content := range [][]byte{nil, whole[:len(whole)/2], flipped} {
			must(t, os.WriteFile(path, content, 0o600))
			expectRefusal(t, c, n, filepath.Base(path))
		}
		must(t, os.Remove(path))
		expectRefusal(t, c, n, filepath.Base(path))
		must(t, os.WriteFile(path, whole, 0o600))
	}

	moveAside(t, n)
	n.Start()
	c.Job("submit", "sort", "-i", "in", "-o", "again")
}

func TestAJobWhoseOnlyCopyOfAFileIsDamagedFailsByItsName(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	job := newGated(t, c, "job", 1, 1).submit("--file", c.Write("side", "side file"), "-D", "storage.wait=1s")
	job.awaitBegun(spec.KindMap, 1)
	crash(c.Nodes[0])
	blobs, _ := filepath.Glob(c.Path("n1", "data", "blobs", "*", "*"))
	var damaged string
	for _, path := range blobs {
		if content, _ := os.ReadFile(path); string(content) == "side file" {
			damaged = path
		}
	}
	must(t, os.WriteFile(damaged, []byte("side fild"), 0o600))
	job.openAll()
	c.Nodes[0].Start()
	if said := c.Expect(1, "wait", job.id).Stderr; !strings.Contains(said, damaged) {
		t.Errorf("the job's failure does not name %s:\n%s", damaged, said)
	}
}
