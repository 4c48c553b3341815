package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// installedShell is the shell of a user who has shuffled in PATH.
func installedShell(t *testing.T) *shell {
	s := newShell(t)
	if err := os.Symlink(clustertest.Binary(t), filepath.Join(s.home, "shuffled")); err != nil {
		t.Fatal(err)
	}
	s.run(t, `PATH="$HOME:$PATH"`)
	return s
}

func TestTheRecipes(t *testing.T) {
	t.Parallel()
	recipes := readPage(t, "docs/guide/recipes.md")
	for i, b := range recipes.blocks[2:] { // The first two show the tables.
		if want := []string{"sql", "sh", "text"}[i%3]; b.language != want {
			t.Fatalf("%s:%d: a recipe is its SQL, its command and its result, so this block should be %s", recipes.path, b.line, want)
		}
	}
	recipes.blocks = slices.DeleteFunc(recipes.blocks, func(b block) bool { return b.language == "sql" })
	installedShell(t).follow(t, recipes, func(text string) string { return text })
}

func TestTheGuideToTheCache(t *testing.T) {
	t.Parallel()
	s := installedShell(t)
	s.run(t, "cd")
	s.follow(t, readPage(t, "docs/guide/cache.md"), func(text string) string { return text })
}

// The commands of these pages write files, so they run in a copy of the sample tables.
func TestTheGuidesToTablesAndExpressions(t *testing.T) {
	t.Parallel()
	s := installedShell(t)
	s.run(t, "cp -r examples/tables ~")
	for _, name := range []string{"docs/guide/tables.md", "docs/guide/expressions.md"} {
		s.follow(t, readPage(t, name), func(commands string) string { return fmt.Sprintf("cd ~/tables\n%scd -", commands) })
	}
	for command, want := range map[string]string{
		"cut -d, -f1 ~/tables/sorted.csv | xargs":   "id 1001 1003 1002 1004 1005 1006 1007 1008\n",
		"grep -h grinder ~/tables/joined/part-*":    "1007,2025-03-03,9,grinder,1,120.00,,\n",
		"grep -o ':50[0-9],' ~/tables/errors.jsonl": ":500,\n:503,\n:500,\n:502,\n",
		"cat ~/tables/months/part-*":                "month,max_price\n2025-01-01,54.5\n2025-02-01,54.5\n2025-03-01,120\n",
	} {
		if got := s.run(t, command); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
