package compat

import (
	"cmp"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// documents are all that is printed, sent or stored with named fields. The listing holds the fields' paths and not
// Go's names, so a type may be renamed or moved freely.
var documents = []struct{ name, encoding, goType string }{
	{"status", "json", "internal/cli.jobJSON"},
	{"jobs", "json", "internal/cli.jobsJSON"},
	{"nodes", "json", "internal/api.Cluster"},
	{"job-file", "yaml", "internal/jobfile.file"},

	{"identity", "json", "internal/api.Identity"},
	{"description", "json", "internal/api.Job"},
	{"stream-config", "json", "jobs/stream.Options"},

	{"steps-reply", "json", "internal/recipe.Reply"},
	{"worker-order", "json", "internal/task.order"},
	{"worker-report", "json", "internal/task.report"},
	{"credential", "json", "internal/transport.credential"},
	{"fetch", "json", "shuffle.fetchRequest"},
	{"share-file", "json", "internal/storage.File"},
	{"share-error", "json", "internal/storage.shareError"},

	{"greeting", "json", "node/internal/cluster.greeting"},
	{"gossip", "json", "node/internal/cluster.meta"},
	{"link-report", "json", "node/internal/link.Report"},
	{"link-orders", "json", "node/internal/link.Orders"},
	{"blob-pull", "json", "node/internal/blobs.Pull"},

	{"node.json", "json", "node/internal/cluster.identity"},
	{"log-entry", "json", "node/internal/state.Batch"},
	{"snapshot", "json", "node/internal/state.State"},
	{"plan", "gob", "internal/task.share"},
	{"claim", "json", "internal/storage.claim"},
	{"receipt", "json", "internal/storage.receipt"},
	{"s3-verdict", "json", "internal/storage.verdictRecord"},
	{"s3-upload", "json", "internal/storage.upload"},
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
	reached  map[*types.TypeName]bool
}

func (w *fieldWalk) value(at field, t types.Type) {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		w.reached[named.Obj()] = true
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

func (w *fieldWalk) members(path string, members *types.Struct) {
	for i := range members.NumFields() {
		member := members.Field(i)
		name, options, _ := strings.Cut(reflect.StructTag(members.Tag(i)).Get(w.encoding), ",")
		inner, isStruct := member.Type().Underlying().(*types.Struct)
		switch {
		case isStruct && name == "" && (options == "inline" || member.Embedded() && w.encoding == "json"):
			w.reached[types.Unalias(member.Type()).(*types.Named).Obj()] = true
			w.members(path, inner)
		case member.Exported() && name != "-":
			w.value(field{path: path + "." + cmp.Or(name, member.Name()), optional: strings.Contains(options, "omit")}, member.Type())
		}
	}
}

// allFields returns each document's fields. It fails if a type has tags for an encoding, but is in no document.
func allFields(t *testing.T) map[string][]field {
	fields, reached := map[string][]field{}, map[*types.TypeName]bool{}
	for _, document := range documents {
		walk := fieldWalk{encoding: document.encoding, reached: reached}
		walk.value(field{}, lookUp(t, document.goType))
		fields[document.name] = walk.fields
	}
	for _, pkg := range source(t) {
		for _, object := range pkg.TypesInfo.Defs {
			if name, ok := object.(*types.TypeName); ok && !name.IsAlias() && !reached[name] && isTagged(name.Type()) {
				t.Errorf("%s is encoded somewhere, so add it to the documents of this test", nameOf(name))
			}
		}
	}
	return fields
}

func isTagged(t types.Type) bool {
	members, ok := t.Underlying().(*types.Struct)
	for i := 0; ok && i < members.NumFields(); i++ {
		if slices.ContainsFunc([]string{"json", "yaml"}, func(key string) bool { return reflect.StructTag(members.Tag(i)).Get(key) != "" }) {
			return true
		}
	}
	return false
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
