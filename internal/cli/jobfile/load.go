package jobfile

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/stream"
	"github.com/shuffled/shuffled/jobs/table"
)

// Programs returns the steps of the program that an entry of a job file runs. Their inputs are open: see describe.IsOpen.
type Programs interface {
	// Named takes a built-in job's name, or the path of a Go package or a binary.
	Named(job string, params map[string]string, options table.Options) ([]spec.Step, error)
	Commands(options stream.Options) ([]spec.Step, error)
}

type loader struct {
	path     string
	draft    *describe.Draft
	programs Programs
	params   map[string]string
}

// Is reports whether a JOB argument names a job file.
func Is(job string) bool {
	suffix := strings.ToLower(filepath.Ext(job))
	return suffix == ".yaml" || suffix == ".yml"
}

// Load fills a draft from a job file. The given parameters override the file's. Inputs that the file leaves to the command line stay open.
func Load(draft *describe.Draft, path string, given map[string]string, programs Programs) error {
	f, err := parse(path)
	if err != nil {
		return err
	}
	l := &loader{path: path, draft: draft, programs: programs}
	if err := l.loadParams(f.Params, given); err != nil {
		return err
	}
	draft.Job.Name = cmp.Or(f.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	draft.Job.Params = l.params
	if draft.Job.Settings, err = l.settings(f.Settings); err != nil {
		return err
	}
	if err := l.loadEnvFilesAndOutput(f); err != nil {
		return err
	}
	for _, s := range f.Steps {
		if err := l.addStep(s.value, s.line); err != nil {
			return err
		}
	}
	return l.checkAllRead(f.Steps)
}

func (l *loader) loadParams(defaults map[string]*text, given map[string]string) error {
	l.params = map[string]string{}
	maps.Copy(l.params, given)
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		if _, ok := given[name]; ok {
			continue
		}
		if defaults[name] == nil {
			return spec.Failf(spec.CauseRequest, "%s needs a parameter: add --param %s=VALUE", l.path, name)
		}
		l.params[name] = defaults[name].value
	}
	return nil
}

func (l *loader) loadEnvFilesAndOutput(f *file) error {
	env, err := l.expandAll(f.Env)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		l.draft.Job.Env = append(l.draft.Job.Env, name+"="+env[name])
	}
	for _, entry := range f.Files {
		path, err := l.resolvePath(entry)
		if err != nil {
			return err
		}
		if err := l.draft.Ship(path); err != nil {
			return l.at(entry.line, err)
		}
	}
	if err := l.loadCache(f); err != nil {
		return err
	}
	return l.loadOutput(f)
}

func (l *loader) loadCache(f *file) (err error) {
	if f.Cache.value == "" && f.DependsOn == nil {
		return nil
	}
	cache := &spec.Cache{}
	for _, entry := range f.DependsOn {
		path, err := l.resolvePath(entry)
		if err != nil {
			return err
		}
		cache.DependsOn = append(cache.DependsOn, path)
	}
	if l.draft.Job.Cache = cache; f.Cache.value != "" {
		cache.Dir, err = l.resolvePath(f.Cache)
	}
	return err
}

func (l *loader) loadOutput(f *file) (err error) {
	output := &l.draft.Job.Output
	for _, item := range f.PartitionBy {
		columns, err := l.expand(item)
		if err != nil {
			return err
		}
		output.PartitionBy = append(output.PartitionBy, strings.Split(columns, ",")...)
	}
	if output.PartRows, err = l.limit(f.PartRows, describe.ParsePartRows); err != nil {
		return err
	}
	if output.PartSize, err = l.limit(f.PartSize, describe.ParsePartSize); err != nil {
		return err
	}
	switch output.File = f.OutputFile.value != ""; {
	case output.File && f.Output.value != "":
		return l.refuse(f.OutputFile.line, "give either `output:` or `output-file:`, not both")
	case output.File:
		output.Path, err = l.resolvePath(f.OutputFile)
	case f.Output.value != "":
		output.Path, err = l.resolvePath(f.Output)
	}
	return err
}

// limit returns the value of part-rows or part-size, or 0 if the key is absent.
func (l *loader) limit(t text, parse func(string) (int64, error)) (int64, error) {
	value, err := l.expand(t)
	if err != nil || t.value == "" {
		return 0, err
	}
	n, err := parse(value)
	return n, l.at(t.line, err)
}

// expand replaces each {{name}} by that parameter's value. The value itself is not expanded.
func (l *loader) expand(t text) (string, error) {
	var expanded strings.Builder
	for rest := t.value; ; {
		before, after, opened := strings.Cut(rest, "{{")
		name, after, closed := strings.Cut(after, "}}")
		if !opened || !closed {
			return expanded.String() + rest, nil
		}
		name = strings.TrimSpace(name)
		value, ok := l.params[name]
		if !ok {
			return "", l.refuse(t.line, "there is no parameter %q: declare it under `params:`, or add --param %s=VALUE", name, name)
		}
		expanded.WriteString(before + value)
		rest = after
	}
}

func (l *loader) expandAll(values map[string]text) (expanded map[string]string, err error) {
	expanded = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if expanded[name], err = l.expand(values[name]); err != nil {
			return nil, err
		}
	}
	return expanded, nil
}

// resolvePath expands a path, and resolves a relative one against the job file's folder, so that the file works from anywhere.
func (l *loader) resolvePath(t text) (string, error) {
	location, err := l.expand(t)
	if err != nil {
		return "", err
	}
	if location != "" && !filepath.IsAbs(location) && !store.IsURL(location) {
		location = filepath.Join(filepath.Dir(l.path), location)
	}
	location, err = store.Resolve(location)
	return location, l.at(t.line, err)
}

func (l *loader) settings(values map[string]text) (spec.Settings, error) {
	expanded, err := l.expandAll(values)
	if err != nil {
		return nil, err
	}
	settings := spec.Settings{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := settings.Set(name, expanded[name]); err != nil {
			return nil, l.at(values[name].line, err)
		}
	}
	return settings, nil
}

// at adds the file's name and a line number to another package's error about the request. Other failures pass unchanged.
func (l *loader) at(line int, err error) error {
	if failure, ok := errors.AsType[*spec.Failure](err); err == nil || ok && failure.Cause != spec.CauseRequest {
		return err
	}
	return l.refuse(line, "%v", err)
}
