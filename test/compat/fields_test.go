package compat

import (
	"cmp"
	"go/types"
	"reflect"
	"strings"
	"testing"
)

// A document is JSON that users read, or YAML that they write. The test finds its Go type by some of its top-level
// fields, and lists the fields' paths as users see them, so types and packages may be renamed or moved freely.
type document struct {
	name, encoding string
	knownBy        []string
}

var documents = []document{
	{"status", "json", []string{"id", "state", "advice", "attempts"}},
	{"jobs", "json", []string{"jobs"}},
	{"nodes", "json", []string{"id", "nodes", "tolerates"}},
	{"job-file", "yaml", []string{"steps", "output"}},
}

// A field is one place in a document, such as .steps[].maps.total.
type field struct {
	path, kind string
	optional   bool
	values     []string
}

// fieldWalk follows a type as its encoding does.
type fieldWalk struct {
	encoding string
	fields   []field
}

func (w *fieldWalk) value(at field, t types.Type) {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		has := func(method string) bool { return types.NewMethodSet(types.NewPointer(t)).Lookup(nil, method) != nil }
		switch {
		case has("UnmarshalYAML") && named.TypeArgs().Len() == 1:
			w.value(at, named.TypeArgs().At(0))
			return
		case w.encoding == "json" && has("MarshalText"):
			t = types.Typ[types.String]
		case w.encoding == "json" && has("MarshalJSON"):
			t = types.NewInterfaceType(nil, nil)
		default:
			at.values = constantsOf(named)
		}
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		w.value(at, t.Elem())
	case *types.Struct:
		w.note(at, "object")
		w.members(at.path, t)
	case *types.Map:
		w.note(at, "map")
		w.value(field{path: at.path + ".*"}, t.Elem())
	case *types.Slice:
		if types.Identical(t.Elem(), types.Typ[types.Byte]) {
			w.note(at, "bytes")
			return
		}
		w.note(at, "list")
		w.value(field{path: at.path + "[]"}, t.Elem())
	case *types.Basic:
		w.note(at, strings.TrimRight(strings.TrimPrefix(t.Name(), "u"), "0123456789"))
	default:
		w.note(at, "any")
	}
}

func (w *fieldWalk) note(at field, kind string) {
	if at.kind = kind; at.path != "" {
		w.fields = append(w.fields, at)
	}
}

func (w *fieldWalk) members(path string, object *types.Struct) {
	for _, member := range membersOf(object, w.encoding) {
		if at := path + "." + member.name; at != ".steps[].python" { // Only the Python package writes that key.
			w.value(field{path: at, optional: member.optional}, member.typ)
		}
	}
}

type member struct {
	name     string
	optional bool
	typ      types.Type
}

// membersOf returns a struct's fields under their encoded names, with those of the structs that it inlines.
func membersOf(object *types.Struct, encoding string) (members []member) {
	for i := range object.NumFields() {
		field := object.Field(i)
		name, options, _ := strings.Cut(reflect.StructTag(object.Tag(i)).Get(encoding), ",")
		inner, isStruct := field.Type().Underlying().(*types.Struct)
		switch {
		case isStruct && name == "" && (options == "inline" || field.Embedded() && encoding == "json"):
			members = append(members, membersOf(inner, encoding)...)
		case field.Exported() && name != "-":
			members = append(members, member{cmp.Or(name, field.Name()), strings.Contains(options, "omit"), field.Type()})
		}
	}
	return members
}

func (d document) matches(t types.Type) bool {
	object, ok := t.Underlying().(*types.Struct)
	if !ok {
		return false
	}
	var names listing
	for _, member := range membersOf(object, d.encoding) {
		names = append(names, member.name)
	}
	return len(listing(d.knownBy).without(names)) == 0
}

// goType finds the one struct that has the fields by which the document is known. Several documents of the nodes' own
// have a list of jobs, so a document that is known by one field must have no other.
func (d document) goType(t *testing.T) types.Type {
	var found []types.Type
	for _, pkg := range source(t) {
		for _, name := range pkg.Types.Scope().Names() {
			named, ok := pkg.Types.Scope().Lookup(name).(*types.TypeName)
			if ok && !named.IsAlias() && d.matches(named.Type()) &&
				(len(d.knownBy) > 1 || named.Type().Underlying().(*types.Struct).NumFields() == 1) {
				found = append(found, named.Type())
			}
		}
	}
	if len(found) != 1 {
		t.Fatalf("one type should have the fields %q of the document %s, but these do: %v", d.knownBy, d.name, found)
	}
	return found[0]
}

// allFields returns each document's fields.
func allFields(t *testing.T) map[string][]field {
	fields := map[string][]field{}
	for _, document := range documents {
		walk := fieldWalk{encoding: document.encoding}
		walk.value(field{}, document.goType(t))
		fields[document.name] = walk.fields
	}
	return fields
}

func listFields(t *testing.T) (l listing) {
	for document, fields := range allFields(t) {
		for _, field := range fields {
			l.add("%s %s %s%s", document, field.path, field.kind, map[bool]string{true: ", optional"}[field.optional])
			for _, value := range field.values {
				l.add("%s %s = %q", document, field.path, value)
			}
		}
	}
	return l
}
