package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/spec"
)

const recoveryReport = `This node is now the only voter of a new cluster, %s, with its log up to entry %d.
What may be lost:
  - jobs that the old cluster accepted, and results that it recorded, after that entry;
  - unfinished jobs whose files were only on other nodes.
A submission or a cancel that was never confirmed may have taken effect.
Nodes that had shares stay listed as dead, and node://* waits for each until a node of its name joins or it is forgotten.
Start this node without --join. Then empty each other node's data directory, and start it with --join.
Nodes of the old cluster, %s, are refused.
`

// Recover makes a stopped node the only voter of a cluster that has lost its majority for good, and returns a report for
// the operator. machine must be new.
func Recover(config configs.Config, machine consensus.Machine) (report string, err error) {
	if _, err := os.Stat(config.DataDir); err != nil {
		return "", spec.Failf(spec.CauseRequest, "no data directory to recover: %v", err)
	}
	dir, err := lockDataDir(config.DataDir)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, dir.lock.Unlock()) }()
	old := dir.identity
	if old.Cluster == "" {
		return "", spec.Failf(spec.CauseRequest, "data directory %s has never belonged to a cluster", config.DataDir)
	}
	if err := consensus.Check(dir.logDir()); err != nil {
		return "", explainDamage(err)
	}
	// Change the cluster's ID first, so that even after a crash here the old voters cannot reach the rewritten log.
	if err := dir.setCluster(newID()); err != nil {
		return "", err
	}
	self := Member{ID: old.Node, Name: cmp.Or(config.Name, defaultName(old.Node)), Addr: config.Bind}
	var book addressBook
	book.load(dir.path)
	index, err := consensus.Recover(dir.logDir(), self.server(), machine, book.membersWithShares()...)
	if err != nil {
		return "", fmt.Errorf("%w; the node has left its old cluster, so mend that and recover again", err)
	}
	return fmt.Sprintf(recoveryReport, dir.identity.Cluster, index, old.Cluster), nil
}
