package docs

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestPreparingACorpus(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(t, fmt.Sprintf("cd; PATH='%s':$PATH", filepath.Dir(clustertest.Binary(t))))
	s.follow(t, readPage(t, "docs/guide/corpus.md"), func(text string) string { return text })
}
