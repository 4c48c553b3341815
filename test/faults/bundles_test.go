package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func bundlesOn(n *clustertest.Node) []string {
	paths, _ := filepath.Glob(filepath.Join(n.Dir, "data/scratch/*/*/bundles-*/*"))
	return paths
}

// Each of three nodes has a bundle. One then dies, one's bundle is damaged, and the third loses the maps' own files.
func TestBundlesChangeNothingAboutRecovery(t *testing.T) {
	t.Parallel()
	const nodes, maps = 3, 54
	c := clustertest.Start(t, nodes)
	job := newGated(t, c, "job", maps, 16).submit()
	for begun := nodes; begun <= maps; begun += nodes { // so that each node runs a third
		job.awaitBegun(spec.KindMap, begun)
		job.open(spec.KindMap, begun)
	}
	job.awaitDone(maps, 0)
	job.awaitBegun(spec.KindReduce, nodes)

	lost := follower(c)
	var others []*clustertest.Node
	for _, n := range c.Nodes {
		if len(bundlesOn(n)) == 0 {
			t.Fatalf("%s has no bundle; the maps ran on %v", n.Name, job.runs(spec.KindMap))
		} else if n != lost {
			others = append(others, n)
		}
	}
	crash(lost)
	must(t, os.Truncate(bundlesOn(others[0])[0], 4000))
	outputs, _ := filepath.Glob(filepath.Join(others[1].Dir, "data/scratch/*/*/*-map-*/output"))
	for _, path := range outputs {
		must(t, os.Truncate(path, 0))
	}
	job.finish()
	spared := 0
	for index, ran := range job.runs(spec.KindMap) {
		if ran[0] == others[1].Name && len(ran) == 1 {
			spared++
		} else if ran[0] != others[1].Name && (ran[0] == lost.Name) != (len(ran) == 2) {
			t.Errorf("map %d ran on %v", index, ran)
		}
	}
	if spared < 16 { // The last may have finished too late for the bundle.
		t.Errorf("the intact bundle served only %d maps", spared)
	}
	c.Until("the bundles are removed", func() bool { return len(bundlesOn(others[0]))+len(bundlesOn(others[1])) == 0 })
}
