package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestParquetIsExchangedWithPyarrowAndDuckDB(t *testing.T) {
	python := os.Getenv("TEST_ARROW_PYTHON")
	if python == "" {
		t.Skip("skipped: needs TEST_ARROW_PYTHON, the path of a Python that has pyarrow and duckdb")
	}
	t.Parallel()
	for _, name := range []string{"types", "from_duckdb", "inferred", "several_outputs", "joins", "parts"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clustertest.New(t)
			script := exec.Command(python, "-B", filepath.Join(clustertest.Root(), "test/e2e/testdata/parquet_exchange.py"), clustertest.Binary(t), name)
			script.Dir, script.Env = t.TempDir(), c.Command().Env
			if result := c.Begin(script)(); result.Exit != 0 {
				t.Fatal(result.Stderr)
			}
		})
	}
}
