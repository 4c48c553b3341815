package install

import (
	"go/ast"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/shuffled/shuffled/test/clustertest"
)

// A cross-compile takes minutes. Checking the types takes seconds, and finds what differs between platforms in Go:
// a missing file, system call or field, or a function whose body is in another processor's assembly.
func TestTheCodeFitsTheOtherPlatforms(t *testing.T) {
	onlyIfWanted(t)
	for _, platform := range []string{"linux/arm64", "darwin/arm64"} {
		system, architecture, _ := strings.Cut(platform, "/")
		all, err := packages.Load(&packages.Config{
			Mode: packages.LoadSyntax | packages.NeedDeps,
			Dir:  clustertest.Root(),
			Env:  append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture),
		}, "./cmd/shuffled", "./examples/...")
		must(t, err)
		for pkg := range packages.Postorder(all) {
			for _, fault := range pkg.Errors {
				t.Errorf("%s: %v", platform, fault)
			}
			assembled := slices.ContainsFunc(pkg.OtherFiles, func(name string) bool { return strings.HasSuffix(name, ".s") })
			if strings.HasPrefix(pkg.PkgPath, module) && !assembled && slices.ContainsFunc(pkg.Syntax, lacksABody) {
				t.Errorf("%s: %s has a function without a body, and no assembly", platform, pkg.PkgPath)
			}
		}
	}
}

func lacksABody(file *ast.File) bool {
	return slices.ContainsFunc(file.Decls, func(declaration ast.Decl) bool {
		function, ok := declaration.(*ast.FuncDecl)
		// One that go:linkname ties to another package's function needs no assembly.
		isLink := func(comment *ast.Comment) bool { return strings.HasPrefix(comment.Text, "//go:linkname ") }
		return ok && function.Body == nil && (function.Doc == nil || !slices.ContainsFunc(function.Doc.List, isLink))
	})
}
