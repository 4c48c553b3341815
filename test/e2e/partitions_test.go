package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestPartitionedFoldersAreExchangedWithDuckDBAndPyarrow(t *testing.T) {
	python := os.Getenv("TEST_ARROW_PYTHON")
	if python == "" {
		t.Skip("skipped: needs TEST_ARROW_PYTHON, the path of a Python that has pyarrow and duckdb")
	}
	exchange := exec.Command(python, "-B", filepath.Join(clustertest.Root(), "test/e2e/testdata/partitions.py"), clustertest.Binary(t))
	c := clustertest.New(t)
	exchange.Dir, exchange.Env = c.Dir, c.Command().Env
	if output, err := exchange.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
