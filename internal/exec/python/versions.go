package python

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/venv"
	"github.com/shuffled/shuffled/internal/spec"
)

var versionedName = regexp.MustCompile(`^python(3\.\d+)$`)

// Installed returns the first program named python3.N in an environment's PATH or beside this binary, by its version.
func Installed(env []string) map[string]string {
	paths := map[string]string{}
	for _, folder := range venv.SearchPath(env) {
		entries, _ := os.ReadDir(folder) // A folder on the PATH need not exist.
		for _, entry := range entries {
			if match := versionedName.FindStringSubmatch(entry.Name()); match != nil && paths[match[1]] == "" {
				if path, err := exec.LookPath(filepath.Join(folder, entry.Name())); err == nil {
					paths[match[1]] = path
				}
			}
		}
	}
	return paths
}

// Versions lists the versions that Installed has found.
func Versions(installed map[string]string) []string { return slices.Sorted(maps.Keys(installed)) }

// WrongVersion is the failure for a node that lacks the job's version of Python.
func WrongVersion(node, wanted string, has []string) error {
	found := "no Python"
	if len(has) > 0 {
		found = "Python " + strings.Join(has, " and ")
	}
	return spec.Failf(spec.CauseRequest, "the node %s has %s on its PATH, but the job's functions need Python %s, which pickled them: "+
		"install python%[3]s on the node, or start the job with a version that all nodes have", node, found, wanted)
}
