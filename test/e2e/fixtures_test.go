package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// randomLines returns that many lines of 100 bytes.
func randomLines(lines int) string {
	var text strings.Builder
	source, raw := rand.NewChaCha8([32]byte{}), make([]byte, 75)
	for range lines {
		_, _ = source.Read(raw)
		text.WriteString(base64.StdEncoding.EncodeToString(raw)[:99] + "\n")
	}
	return text.String()
}

func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

// joined returns an output's parts, in order.
func joined(files map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text.WriteString(files[name])
	}
	return text.String()
}

func sameFiles(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("the output is\n%.1000s\nand should be\n%.1000s", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
}

func mentions(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Fatalf("no mention of %q in:\n%s", want, text)
		}
	}
}

func absent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		t.Fatalf("%s should not exist (%v)", path, err)
	}
}

// gated returns a command that acts as cat once the file "open" exists in the cluster's folder.
func gated(c *clustertest.Cluster) string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.05; done; cat", c.Path("open"))
}

// running holds once an attempt of that kind runs.
func running(kind spec.Kind) func(spec.Status, []spec.Attempt) bool {
	return func(_ spec.Status, attempts []spec.Attempt) bool {
		return slices.ContainsFunc(attempts, func(a spec.Attempt) bool { return a.ID.Task.Kind == kind && a.State == spec.Running })
	}
}
