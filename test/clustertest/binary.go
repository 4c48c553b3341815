// Package clustertest runs real shuffled processes for tests: the binary, a cluster of nodes, and their clients. Read
// cluster.go first. Only the test's goroutine may call a Cluster's methods, except for Command, Run and Client.
package clustertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Root is the repository's top folder.
func Root() string { return root }

// root is the nearest folder with a go.mod above the test's package. It is found before any test can change folder.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Raced reports whether the test, and so the binary, is built with the race detector.
func Raced() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Binary returns the path of the shuffled binary: the one that CLUSTERTEST_BINARY names, or else one built from the source.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build keeps the binary at one path, so that of several test packages only the first has to link it. It ignores
// cmd/shuffled/default.pgo, and so reuses the packages that were compiled for the tests.
var build = sync.OnceValues(func() (string, error) {
	if given := os.Getenv("CLUSTERTEST_BINARY"); given != "" {
		return filepath.Abs(given)
	}
	dir := filepath.Join(Root(), "bin", map[bool]string{false: "test", true: "race"}[Raced()])
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(dir, "shuffled")
	compile := exec.Command("go", "build", fmt.Sprint("-race=", Raced()), "-buildvcs=false", "-pgo=off", "-o", path, "./cmd/shuffled")
	compile.Dir = Root()
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building shuffled: %w\n%s", err, output)
	}
	return path, nil
})

// Use makes the nodes and clients that start from now on run another binary.
func (c *Cluster) Use(binary string) { c.binary = binary }
