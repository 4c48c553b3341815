package compat

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/shuffled/shuffled/internal/clustertest"
)

const module = "github.com/shuffled/shuffled/"

var loadSource = sync.OnceValues(func() ([]*packages.Package, error) {
	all, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo,
		Dir:  clustertest.Root(),
		Env:  append(os.Environ(), "CGO_ENABLED=0"),
	}, "./...")
	for _, pkg := range all {
		for _, fault := range pkg.Errors {
			err = errors.Join(err, fault)
		}
	}
	scaffolding := regexp.MustCompile("^" + module + "(test|examples|scripts|deploy|internal/clustertest)(/|$)")
	return slices.DeleteFunc(all, func(pkg *packages.Package) bool { return scaffolding.MatchString(pkg.PkgPath) }), err
})

// source returns the product's packages, with their syntax and types.
func source(t *testing.T) []*packages.Package {
	t.Helper()
	if clustertest.Raced() {
		t.Skip("what is promised does not depend on the race detector")
	}
	all, err := loadSource()
	must(t, err)
	return all
}

// eachText visits every constant string in the product. If it is a call's first argument, callee names the function.
func eachText(t *testing.T, visit func(dir, callee, text string)) {
	for _, pkg := range source(t) {
		offer := func(callee string, expression ast.Expr) {
			if value := pkg.TypesInfo.Types[expression].Value; value != nil && value.Kind() == constant.String {
				visit(strings.TrimPrefix(pkg.PkgPath, module), callee, constant.StringVal(value))
			}
		}
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				switch node := node.(type) {
				case *ast.BasicLit:
					offer("", node)
				case *ast.CallExpr:
					if callee := typeutil.StaticCallee(pkg.TypesInfo, node); callee != nil && len(node.Args) > 0 {
						offer(callee.FullName(), node.Args[0])
					}
				}
			}
		}
	}
}

// constantsOf returns the texts that a named string type's package declares for it.
func constantsOf(named *types.Named) (texts []string) {
	scope := named.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && c.Type() == named && c.Val().Kind() == constant.String {
			texts = append(texts, constant.StringVal(c.Val()))
		}
	}
	return texts
}

// lookUp finds a type, such as internal/api.Job, exported or not.
func lookUp(t *testing.T, name string) *types.Named {
	t.Helper()
	for _, pkg := range source(t) {
		if short, ok := strings.CutPrefix(module+name, pkg.PkgPath+"."); ok && pkg.Types.Scope().Lookup(short) != nil {
			return pkg.Types.Scope().Lookup(short).Type().(*types.Named)
		}
	}
	t.Fatalf("there is no type %s: if it has moved, give its new name in this test", name)
	return nil
}

// constantIn returns the value of a constant, exported or not.
func constantIn(t *testing.T, dir, name string) string {
	t.Helper()
	for _, pkg := range source(t) {
		if c, ok := pkg.Types.Scope().Lookup(name).(*types.Const); ok && pkg.PkgPath == module+dir {
			return c.Val().String()
		}
	}
	t.Fatalf("%s has no constant %s: if it has moved, give its new name in this test", dir, name)
	return ""
}
