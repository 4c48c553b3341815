package clustertest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/shuffled/shuffled/internal/spec"
)

// Attempts reads a job's finished attempts from the node's data directory, for a test that cannot reach its port.
func (n *Node) Attempts(job string) (attempts []spec.Attempt) {
	n.cluster.t.Helper()
	records, _ := os.ReadFile(filepath.Join(n.Dir, "data", "logs", job, "attempts.jsonl"))
	for line := range strings.Lines(string(records)) {
		var attempt spec.Attempt
		n.cluster.must(json.Unmarshal([]byte(line), &attempt))
		attempts = append(attempts, attempt)
	}
	return attempts
}
