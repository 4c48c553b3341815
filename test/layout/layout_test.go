// Package layout checks which parts of the project may import which, and that each package opens with a comment.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/shuffled/shuffled/"

// never gives, for each part, the parts that it must not import, even indirectly. The module itself stands for all others.
var never = map[string][]string{
	module + "shuffle":              {module},
	module + "internal/spec":        {module},
	module + "membership":           {module + "consensus", module + "node", module + "jobs", module + "shuffle"},
	module + "consensus":            {module + "membership", module + "node", module + "jobs", module + "shuffle"},
	module + "jobs":                 {module + "node", module + "configs", "github.com/hashicorp/raft", "github.com/hashicorp/memberlist"},
	module + "configs":              {module + "node"},
	module + "node":                 {module + "jobs", module + "internal/cli"},
	module + "internal/exec/task":   {module + "internal/exec"},
	module + "internal/exec/worker": {module + "jobs", module + "node"},
}

func within(pkg, part string) bool {
	return pkg == part || strings.HasPrefix(pkg, strings.TrimSuffix(part, "/")+"/")
}

// list returns, for each of our packages, one of go list's fields.
func list(t *testing.T, field string) map[string][]string {
	output, err := exec.Command("go", "list", "-pgo=off", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	return packages
}

func TestNoPartImportsWhatItNeverMay(t *testing.T) {
	packages := list(t, "Deps")
	for part, forbidden := range never {
		if _, exists := packages[part]; !exists {
			t.Errorf("there is no package %s", part)
		}
		for pkg, deps := range packages {
			for _, dep := range deps {
				if within(pkg, part) && !within(dep, part) && slices.ContainsFunc(forbidden, func(other string) bool { return within(dep, other) }) {
					t.Errorf("%s imports %s", pkg, dep)
				}
			}
		}
	}
}

func TestOnlyTheNodeAndTheCommandLineReadTheConfig(t *testing.T) {
	for pkg, imports := range list(t, "Imports") {
		if slices.Contains(imports, module+"configs") && !within(pkg, module+"node") && !within(pkg, module+"internal/cli") {
			t.Errorf("%s imports configs", pkg)
		}
	}
}

func TestTheSchedulerAndTheStateArePure(t *testing.T) {
	imports := list(t, "Imports")
	for _, pkg := range []string{module + "internal/sched/scheduler", module + "internal/sched/state"} {
		for _, impure := range []string{"os", "context", "net/http", "math/rand", "math/rand/v2", "crypto/rand", "log/slog"} {
			if slices.Contains(imports[pkg], impure) {
				t.Errorf("%s imports %s", pkg, impure)
			}
		}
	}
}

func TestAGoJobLinksExpressionsOnlyIfItImportsTables(t *testing.T) {
	if slices.ContainsFunc(list(t, "Deps")[module+"jobs"], func(dep string) bool { return within(dep, "github.com/expr-lang/expr") }) {
		t.Error("jobs imports expr, which would make the binary of every Go job larger")
	}
}
