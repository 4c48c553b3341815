package compat

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"iter"
	"slices"
	"strings"
	"testing"
)

// listGoAPI lists the packages under jobs/, which users' Go jobs import.
func listGoAPI(t *testing.T) listing {
	exports := exports{seen: map[*types.TypeName]bool{}}
	for _, pkg := range source(t) {
		if path := pkg.PkgPath + "/"; strings.HasPrefix(path, module+"jobs/") && !strings.Contains(path, "/internal/") {
			exports.addPackage(pkg.Types)
		}
	}
	return exports.listing
}

// exports lists what another module can use. That includes the members of our types that it can reach but not name.
type exports struct {
	listing
	seen map[*types.TypeName]bool
}

func (e *exports) addPackage(pkg *types.Package) {
	for _, short := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(short)
		if !isPromised(object) {
			continue
		}
		switch name := nameOf(object); object := object.(type) {
		case *types.Const:
			e.add("%s const %s = %s", name, e.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			e.add("%s var %s", name, e.spell(object.Type()))
		case *types.Func:
			e.add("%s %s", name, e.spell(object.Type()))
		case *types.TypeName:
			if target := e.spell(object.Type()); object.IsAlias() {
				e.add("%s type = %s", name, target)
			}
		}
	}
}

// isPromised leaves out the names by which the Python package describes its steps. It and the binary are released together.
func isPromised(object types.Object) bool {
	return object.Exported() && !strings.HasPrefix(nameOf(object), "jobs/table.Python")
}

func nameOf(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return strings.TrimPrefix(object.Pkg().Path(), module) + "." + object.Name()
}

func (e *exports) addType(named *types.Named) {
	object := named.Obj()
	if object.Pkg() == nil || !strings.HasPrefix(object.Pkg().Path(), module) || e.seen[object] {
		return
	}
	e.seen[object] = true
	name, parameters := nameOf(object), e.parameters(named.TypeParams())
	if fields, ok := named.Underlying().(*types.Struct); ok {
		e.add("%s type%s struct", name, parameters)
		if types.Comparable(named) {
			e.add("%s comparable", name)
		}
		e.addFields(name, fields)
	} else {
		e.add("%s type%s %s", name, parameters, e.spell(named.Underlying()))
	}
	if types.IsInterface(named) {
		return
	}
	onValues := types.NewMethodSet(named)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method.Obj().Exported() {
			receiver := map[bool]string{true: "pointer "}[onValues.Lookup(nil, method.Obj().Name()) == nil]
			e.add("%s.%s %smethod %s", name, method.Obj().Name(), receiver, e.spell(method.Type()))
		}
	}
}

func (e *exports) addFields(owner string, fields *types.Struct) {
	for field := range fields.Fields() {
		if isPromised(field) {
			e.add("%s.%s field %s", owner, field.Name(), e.spell(field.Type()))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			e.addFields(owner, inner)
		}
	}
}

// spell writes a type without the names of parameters, on which no caller depends.
func (e *exports) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		e.addType(t.Origin())
		if t.TypeArgs().Len() == 0 {
			return nameOf(t.Obj())
		}
		return nameOf(t.Obj()) + "[" + join(t.TypeArgs().Types(), e.spell) + "]"
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Pointer:
		return "*" + e.spell(t.Elem())
	case *types.Slice:
		return "[]" + e.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), e.spell(t.Elem()))
	case *types.Map:
		return "map[" + e.spell(t.Key()) + "]" + e.spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + e.spell(t.Elem())
	case *types.Signature:
		variable := func(v *types.Var) string { return e.spell(v.Type()) }
		text := "func" + e.parameters(t.TypeParams()) + "(" + join(t.Params().Variables(), variable) + map[bool]string{true: "..."}[t.Variadic()] + ")"
		if t.Results().Len() > 0 {
			text += " (" + join(t.Results().Variables(), variable) + ")"
		}
		return text
	case *types.Interface:
		return e.spellInterface(t)
	default:
		return t.String()
	}
}

// spellInterface puts all methods on one line, since a further one breaks whoever implements the interface.
func (e *exports) spellInterface(t *types.Interface) string {
	if t.Empty() {
		return "any"
	}
	var members []string
	for method := range t.Methods() {
		if method.Exported() {
			members = append(members, method.Name()+" "+e.spell(method.Type()))
		} else {
			members = append(members, "unexported methods")
		}
	}
	if !t.IsMethodSet() {
		members = append(members, join(t.EmbeddedTypes(), e.spell))
	}
	slices.Sort(members)
	return "interface{" + strings.Join(slices.Compact(members), "; ") + "}"
}

func (e *exports) parameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	return "[" + join(list.TypeParams(), func(p *types.TypeParam) string { return e.spell(p) + " " + e.spell(p.Constraint()) }) + "]"
}

func join[T any](items iter.Seq[T], spell func(T) string) string {
	var texts []string
	for item := range items {
		texts = append(texts, spell(item))
	}
	return strings.Join(texts, ", ")
}

func TestWhatCountsAsABreakOfTheGoAPI(t *testing.T) {
	list := func(text string) listing {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", "package p\n"+text, 0)
		must(t, err)
		pkg, err := (&types.Config{Importer: importer.Default()}).Check(module+"p", files, []*ast.File{file}, nil)
		must(t, err)
		exports := exports{seen: map[*types.TypeName]bool{}}
		exports.addPackage(pkg)
		return exports.listing
	}
	for _, change := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F() {}", "func G() {}", true},
		{"func F(int) {}", "func F(int64) {}", true},
		{"func F([]int) {}", "func F(...int) {}", true},
		{"func F() {}", "func F() error { return nil }", true},
		{"func F[T any](T) {}", "func F[T comparable](T) {}", true},
		{"func F[T ~int | ~uint](T) {}", "func F[T ~int](T) {}", true},
		{"const C = 1", "const C = 2", true},
		{"type I interface{ A() }", "type I interface{ A(); B() }", true},
		{"type I interface{ A() }", "type I interface{ A(); b() }", true},
		{"type S struct{ A int }", "type S struct{ a int }", true},
		{"type S struct{ A int }", "type S struct{ A int; b []int }", true},
		{"type S int; func (S) M() {}", "type S int; func (*S) M() {}", true},
		{"type S struct{ s }; type s struct{ A int }", "type S struct{ s }; type s struct{ B int }", true},
		{"var V s; type s int; func (s) M() {}", "var V s; type s int", true},

		{"func F[A any](a A, f func(b int)) {}", "func F[X any](x X, g func(y int)) {}; func G() {}", false},
		{"type S struct{ A int }", "type S struct{ A, B, c int }; func (S) M() {}", false},
		{"type I interface{ a() }", "type I interface{ b(); c() }", false},
	} {
		if gone := list(change.before).without(list(change.after)); len(gone) > 0 != change.breaks {
			t.Errorf("%+v loses %q", change, gone)
		}
	}
}
