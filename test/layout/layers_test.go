package layout

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders of each layer, from the top down. A package may import its own layer and those below it.
var layers = [][]string{
	{"examples", "scripts", "test"}, // not part of the product
	{"cmd/shuffled", "internal/cli"},
	{"node", "configs"},
	{"membership", "consensus"},
	{"jobs"},
	{"internal/client"},
	{"internal/sched"},
	{"internal/exec"},
	{"internal/data"},
	{"internal/spec", "internal/sys"},
	{"shuffle"},
}

// An edge is one package's import of another. Both are given without the module's path.
type edge struct{ from, to string }

// exceptions gives the reason for each import that is allowed to point up.
var exceptions = map[edge]string{}

// layerOf returns a package's index in layers, or -1 if it has none.
func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return within(pkg, module+folder) })
	})
}

func TestImportsOnlyPointDownTheLayers(t *testing.T) {
	upward := map[edge]bool{}
	for pkg, imports := range list(t, "Imports") {
		if layerOf(pkg) < 0 {
			t.Errorf("%s belongs to no layer: move it into one of those in docs/architecture.md", pkg)
		}
		for _, imported := range imports {
			if layer := layerOf(imported); layer >= 0 && layer < layerOf(pkg) {
				upward[edge{strings.TrimPrefix(pkg, module), strings.TrimPrefix(imported, module)}] = true
			}
		}
	}
	for e := range upward {
		if exceptions[e] == "" {
			t.Errorf("%s imports %s, which is in a higher layer", e.from, e.to)
		}
	}
	for e := range exceptions {
		if !upward[e] {
			t.Errorf("%s no longer imports %s from a higher layer: remove the exception", e.from, e.to)
		}
	}
}

// A package of one file needs an opening comment too, but has no choice of file to name.
func TestEachPackageSaysWhatItOwnsAndWhichFileToReadFirst(t *testing.T) {
	fileName := regexp.MustCompile(`[\w./-]+\.go\b`)
	for pkg, files := range list(t, "GoFiles") {
		if layerOf(pkg) == 0 {
			continue
		}
		comment := openingComment(t, filepath.Join("..", "..", strings.TrimPrefix(pkg, module)), files)
		namesFile := slices.ContainsFunc(fileName.FindAllString(comment, -1), func(name string) bool { return slices.Contains(files, name) })
		switch {
		case comment == "":
			t.Errorf("%s has no opening comment", pkg)
		case len(files) > 1 && !namesFile:
			t.Errorf("the opening comment of %s names none of its files to read first", pkg)
		}
	}
}

func openingComment(t *testing.T, dir string, files []string) (comment string) {
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.PackageClauseOnly|parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		comment += file.Doc.Text()
	}
	return comment
}
