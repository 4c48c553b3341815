package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// Inferring types takes a last step without reducers, whose splits become the parts.
func TestTheSplitSizeDoesNotChangeASortsParquetParts(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in.csv", "n,text\n"+strings.Repeat("2,two\n1,one\n", 20_000))
	for _, size := range []string{"auto", "50KB"} {
		c.Job("run", "sort", "in.csv", "--by", "n", "--output-format", "parquet", "-o", size, "-D", "split.size="+size)
	}
	if got, want := c.Files("50KB"), c.Files("auto"); len(want) < 2 || !maps.Equal(got, want) {
		t.Errorf("small splits give %d files and the default %d, or their bytes differ", len(got), len(want))
	}
}
