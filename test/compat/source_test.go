package compat

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/types"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/shuffled/shuffled/test/clustertest"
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
	scaffolding := regexp.MustCompile("^" + module + "(test|examples|scripts|deploy|.*/clustertest)(/|$)")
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
func eachText(t *testing.T, visit func(pkgPath, callee, text string)) {
	for _, pkg := range source(t) {
		offer := func(callee string, expression ast.Expr) {
			if value := pkg.TypesInfo.Types[expression].Value; value != nil && value.Kind() == constant.String {
				visit(pkg.PkgPath, callee, constant.StringVal(value))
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
