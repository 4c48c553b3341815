package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// traced makes a node and its workers note each call that makes a name or makes something durable.
func traced(t *testing.T, n *clustertest.Node) {
	n.Wrap = []string{"strace", "-D", "-f", "--seccomp-bpf", "-y", "-z", "--signal=none", "-o", filepath.Join(n.Dir, "calls"), "-e", "trace=/^(fsync|mkdirat|renameat2?)$"}
	if output, err := exec.Command(n.Wrap[0], append(n.Wrap[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("skipped: needs strace: %v %s", err, output)
	}
}

var (
	synced  = regexp.MustCompile(`fsync\(\d+<(.+?)>`)
	made    = regexp.MustCompile(`mkdirat\(.+?, "(.+?)"`)
	renamed = regexp.MustCompile(`renameat2?\(.+?, "(.+?)", .+?, "(.+?)"`)
)

// dropUnsynced leaves of a crashed node's blobs only what a power cut must: the content of a file that was synced,
// and the names in a folder that was synced after they were made. Of its scratch space it leaves nothing.
func dropUnsynced(t *testing.T, n *clustertest.Node) {
	calls, err := os.ReadFile(filepath.Join(n.Dir, "calls"))
	must(t, err)
	safeContent, looseNames := map[string]bool{}, map[string]bool{}
	for call := range strings.Lines(string(calls)) {
		if found := synced.FindStringSubmatch(call); found != nil {
			safeContent[found[1]] = true
			for name := range looseNames {
				if filepath.Dir(name) == found[1] {
					delete(looseNames, name)
				}
			}
		} else if found := made.FindStringSubmatch(call); found != nil {
			looseNames[found[1]] = true
		} else if found := renamed.FindStringSubmatch(call); found != nil {
			looseNames[found[2]], safeContent[found[2]] = true, safeContent[found[1]]
		}
	}
	for _, blob := range filesIn(n, "blobs") {
		if safe, noted := safeContent[blob]; !noted { // The crash came before the note of its name.
			must(t, os.Remove(blob))
		} else if !safe {
			must(t, os.Truncate(blob, 0))
		}
	}
	for name := range looseNames {
		if strings.HasPrefix(name, filepath.Join(n.Dir, "data", "blobs")) {
			must(t, os.RemoveAll(name))
		}
	}
	must(t, os.RemoveAll(filepath.Join(n.Dir, "data", "scratch")))
}

func TestAcceptedJobsKeepTheirBlobsAtAPowerCut(t *testing.T) {
	t.Parallel()
	for name, nodes := range map[string]int{"of one node": 1, "of three, whose leader never returns": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clustertest.New(t)
			for range nodes {
				n := c.Add()
				traced(t, n)
				n.Start()
			}
			c.Settle()
			planned := newGated(t, c, "planned", nodes, 1).submit("-D", "storage.wait=20s")
			planned.awaitBegun(spec.KindMap, nodes)
			leader := c.Leader()
			unplanned := submitShipped(t, c)

			for _, n := range c.Nodes {
				crash(n)
			}
			for _, n := range c.Nodes {
				if dropUnsynced(t, n); n != leader || nodes == 1 {
					n.Wrap = nil
					n.Start()
				}
			}
			unplanned.openAll()
			planned.finish()
			unplanned.finish()
		})
	}
}
