// Package reuse implements --cache: it decides what a task's output depends on, and keeps and restores that output under a
// fingerprint of it. Read fingerprint.go first. plan.go is the plan task's share, history.go keeps splits and reducers the same from
// run to run and explains a miss, and task.go is the share of all other tasks.
//
// A value of this package belongs to the goroutine of its attempt.
package reuse

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/shuffled/shuffled/internal/data/cache"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// A fingerprint holds a digest of each thing that some output depends on, by the name that the user is told when it has changed.
type fingerprint map[string]string

var leftOut = func(string) bool { return false }

// AlterForTest makes this process leave out the parts of fingerprints for which without returns true, and claim to be the given
// release. With it, test/cache shows that every part is needed.
func AlterForTest(without func(part string) bool, as string) {
	leftOut, release = without, func() (string, error) { return digest(as), nil }
}

func (f fingerprint) add(name string, value any) {
	if !leftOut(name) {
		f[name] = digest(value)
	}
}

// with returns the union of two fingerprints.
func (f fingerprint) with(other fingerprint) fingerprint {
	union := maps.Clone(f)
	maps.Copy(union, other)
	return union
}

// neutralSettings are the settings that are left out of fingerprints. A name that ends in a dot stands for all that start with it.
var neutralSettings = []string{
	// These say how long and how often a task is tried, and where a reducer holds what it has fetched.
	"map.attempts", "reduce.attempts", "map.speculative", "reduce.speculative", "task.timeout", "task.memory", "storage.wait",
	"s3.instance-role", "fetch.", "pool.",
	// The splits and the number of reducers are in fingerprints as they turn out.
	"split.size", "reducers",
	// A reused task brings its count of skipped records, which is held to the new limit. A task that skipped a file is not kept.
	"skip.records", "skip.files",
}

// jobFingerprint covers what all tasks of the attempt's step depend on, except their code and the files that it uses.
func jobFingerprint(c *task.Context, code *task.Step) fingerprint {
	f := fingerprint{}
	// A field of the description counts unless it is cleared here, because it changes no output or is covered elsewhere.
	job, step := *c.Job, *c.Step
	job.ID, job.Key, job.Fingerprint, job.Name, job.PathChecks, job.Cache = "", "", "", "", nil, nil
	job.Steps, job.Output, job.Aside, job.Files, job.Params, job.Env, job.Settings = nil, spec.Output{}, nil, nil, nil, nil, nil
	step.Name, step.About, step.Cache = "", nil, nil
	step.Inputs, step.Write, step.Params, step.Settings = nil, spec.OutputFormat{}, nil, nil
	step.Program.Binaries = nil // The release covers them.
	if code.Reuse.Code != nil {
		step.Program.Config, step.Program.Plan, step.Program.SkipBy = nil, nil, nil
	}
	f.add("the kind of job", []any{job, step})

	for name, value := range c.Job.Settings.With(c.Step.Settings) {
		if !slices.ContainsFunc(neutralSettings, func(neutral string) bool {
			return name == neutral || strings.HasSuffix(neutral, ".") && strings.HasPrefix(name, neutral)
		}) {
			f.add("the setting "+name, value)
		}
	}
	for _, entry := range c.Job.Env {
		name, value, _ := strings.Cut(entry, "=")
		f.add("the variable "+name, value)
	}
	return f
}

// outputFingerprint covers what only the tasks that write the step's parts depend on.
func outputFingerprint(c *task.Context, tasks int) fingerprint {
	f := fingerprint{}
	f.add("the output's format", c.Step.Write)
	var output spec.Output
	if c.IsLastStep() {
		output = c.Job.Output
		output.Path, output.Cluster = "", ""
		output.Overwrite, output.KeepOtherFolders, output.Unmarked, output.Transient, output.Local = false, false, false, false, false
	}
	// The parts of an output file are compressed in another way if there are several.
	f.add("the output's layout", []any{output, c.IsLastStep(), c.IsLastStep() && c.Job.Aside != nil, output.File && tasks > 1})
	return f
}

// release identifies this program, whether it is shuffled or a Go job, by its content. A version number would not do, since two
// builds of changed source may have the same.
var release = sync.OnceValues(func() (string, error) {
	file, err := os.Open("/proc/self/exe") // Unlike the path, this stays the running program when an upgrade replaces it.
	if err != nil {
		path, _ := os.Executable() // Open reports the error.
		if file, err = os.Open(path); err != nil {
			return "", fmt.Errorf("reading this program, to tell its entries in the cache from those of other releases: %w", err)
		}
	}
	defer file.Close()
	sum := xxhash.New()
	_, err = file.WriteTo(sum)
	return hex.EncodeToString(sum.Sum(nil)), err
})

// binaryIdentity identifies the file of this program on a node, or is "" if the system does not tell which that is.
func binaryIdentity(node string) string {
	file, err := store.New(store.Options{}).Stat(context.Background(), "/proc/self/exe")
	if err != nil {
		return ""
	}
	return digest([]any{node, file.Version, file.Changed.UnixNano(), file.Serial})
}

const releasePart = "the program (the release of shuffled, or the Go job)"

// entryName names the entry that the given release keeps under a key.
func entryName(kind, release string, key ...any) string {
	f := fingerprint{"key": digest(key)}
	f.add(releasePart, release)
	return kind + "/" + digest(f)
}

// digest returns a hash of a value: of every field, exported or not, unless it has the tag `cache:"-"`. Neither gob nor JSON would do.
// Gob's bytes depend on what else the process has encoded, and JSON replaces text that is not UTF-8.
func digest(value any) string {
	var e encoder
	e.encode(reflect.ValueOf(value))
	sum := sha256.Sum256(e.bytes)
	return hex.EncodeToString(sum[:cache.NameLength/2])
}

// stringsIn returns the strings within a value.
func stringsIn(value any) []string {
	var e encoder
	e.encode(reflect.ValueOf(value))
	return e.strings
}

// encoder writes values so that no two of one type give the same bytes, unless they differ only in nil against empty.
type encoder struct {
	bytes   []byte
	strings []string
}

func (e *encoder) text(text string) {
	e.bytes = append(binary.AppendUvarint(e.bytes, uint64(len(text))), text...)
}

func (e *encoder) encode(v reflect.Value) {
	e.bytes = append(e.bytes, byte(v.Kind()))
	switch v.Kind() {
	case reflect.Invalid: // what a nil pointer or interface leads to
	case reflect.String:
		e.text(v.String())
		e.strings = append(e.strings, v.String())
	case reflect.Interface:
		if !v.IsNil() {
			e.text(v.Elem().Type().String())
		}
		e.encode(v.Elem())
	case reflect.Pointer:
		e.encode(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Tag.Get("cache") != "-" {
				e.encode(v.Field(i))
			}
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
			e.text(string(v.Bytes()))
			return
		}
		e.bytes = binary.AppendUvarint(e.bytes, uint64(v.Len()))
		for i := range v.Len() {
			e.encode(v.Index(i))
		}
	case reflect.Map:
		var entries []string
		for key, value := range v.Seq2() {
			var entry encoder
			entry.encode(key)
			entry.encode(value)
			entries, e.strings = append(entries, string(entry.bytes)), append(e.strings, entry.strings...)
		}
		slices.Sort(entries)
		e.text(strings.Join(entries, ""))
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		if !v.IsNil() {
			panic("a value of type " + v.Type().String() + " cannot be part of a fingerprint")
		}
	default:
		e.text(number(v))
	}
}

// number spells a number or a boolean. It avoids the type's own String method, which may round.
func number(v reflect.Value) string {
	switch {
	case v.CanInt():
		return string(binary.AppendVarint(nil, v.Int()))
	case v.CanUint():
		return string(binary.AppendUvarint(nil, v.Uint()))
	case v.CanFloat():
		return fmt.Sprint(v.Float())
	}
	return fmt.Sprint(v.Bool())
}
