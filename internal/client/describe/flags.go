package describe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/spec"
)

// Flags are the flags that every job takes.
type Flags struct {
	// Inputs holds the values of -i. The caller appends the command's further arguments.
	Inputs []string
	// Output is empty if the user wants the result printed. The caller then sets the job's output after Apply.
	Output string
	// Aside is the folder for a second output, if the job has a flag for one.
	Aside string

	name                   string
	outputFlag             string // the flag that gave Output
	overwrite              bool
	partRows, partSize     int64
	params, files, env     []string
	defines                []string
	settings               spec.Settings // from the flags that stand for a setting
	formats, separators    []string
	quotes, escapes, nulls []string
	headers, noHeaders     []string
	delimiters             []string
	encodings              []string
	skipLines              []string
	recursive              bool
	outputFormat, codec    string
	cache                  string
	dependsOn              []string
}

func (f *Flags) Register(set *pflag.FlagSet) {
	f.settings = spec.Settings{}
	setting := func(flag, short, name, usage string) {
		set.VarP(settingFlag{f.settings, name}, flag, short, usage)
	}
	set.StringArrayVarP(&f.Inputs, "input", "i", nil, "read `[NAME=]PATH`: a file, folder, glob or URL, or - for standard input (repeatable)")
	set.VarP(outputFlag{f, "-o"}, "output", "o", "write the parts into `DIR`")
	set.Var(outputFlag{f, "--output-file"}, "output-file", "write the result as one `FILE`, whose suffix sets its format and codec")
	set.Var(limitFlag{&f.partRows, ParsePartRows}, "part-rows", "put at most `N` rows in a part")
	set.Var(limitFlag{&f.partSize, ParsePartSize}, "part-size", "put at most `SIZE`, such as 256MiB, in a part, counted before compression")
	set.BoolVar(&f.overwrite, "overwrite", false, "replace the output once the job has succeeded")
	setting("reducers", "r", "reducers", "use `N` reducers; 0 is map-only (default: by the input's size)")
	setting("split-size", "", "split.size", "give each map `SIZE` of input, such as 64MiB (default: by the input's size)")
	set.StringVar(&f.name, "name", "", "call the job `NAME` in lists")
	set.StringArrayVar(&f.params, "param", nil, "pass `KEY=VALUE` to the job's code (repeatable)")
	set.StringArrayVar(&f.files, "file", nil, "put `PATH[#NAME]`, a file, folder or archive, in each task's folder (repeatable)")
	set.StringArrayVar(&f.env, "env", nil, "set the variable `KEY[=VALUE]` for the job's code; without a value, to yours (repeatable)")
	setting("task-memory", "", "task.memory", "stop a task whose own code takes more memory than `SIZE`")
	set.Var(cacheFlag{f}, "cache", "keep finished maps and steps in `DIR`, and reuse those that earlier jobs left there")
	set.StringArrayVar(&f.dependsOn, "depends-on", nil, "with --cache, redo the work when `PATH`, which the job's code reads on its own, changes (repeatable)")
	set.StringArrayVarP(&f.defines, "define", "D", nil, "change a setting: `NAME=VALUE`, under our name or Hadoop's (repeatable)")

	set.StringArrayVar(&f.formats, "format", nil, "read the input as `[NAME=]FORMAT`: text, csv, tsv, jsonl or parquet")
	set.StringArrayVar(&f.separators, "separator", nil, "cut rows into fields at `[NAME=]CHAR`")
	set.StringArrayVar(&f.quotes, "quote", nil, "take fields to be quoted with `[NAME=]CHAR`, or with none")
	set.StringArrayVar(&f.escapes, "escape", nil, "take `[NAME=]CHAR`, such as a backslash, to escape a quote or a separator")
	set.StringArrayVar(&f.nulls, "null", nil, "read a field of `[NAME=]TEXT`, such as NA, as null (repeatable)")
	set.StringArrayVar(&f.headers, "header", nil, "take the first row for the header, whatever it looks like; of one `INPUT`, if named")
	set.StringArrayVar(&f.noHeaders, "no-header", nil, "take the first row for data, and number the columns; of one `INPUT`, if named")
	set.Lookup("header").NoOptDefVal, set.Lookup("no-header").NoOptDefVal = allInputs, allInputs
	set.StringArrayVar(&f.delimiters, "delimiter", nil, "end lines only at `[NAME=]TEXT`, such as '\\0' (default: LF or CRLF; CR if a file has no LF)")
	set.StringArrayVar(&f.encodings, "encoding", nil, "decode the input from `[NAME=]CHARSET`, such as latin1 or shift_jis, to UTF-8")
	set.StringArrayVar(&f.skipLines, "skip-lines", nil, "drop `[NAME=]N` lines from the top of each file")
	set.BoolVar(&f.recursive, "recursive", false, "read the folders inside an input folder too")
	setting("skip-bad-records", "", "skip.records", "tolerate `N` records that cannot be read")
	setting("skip-bad-files", "", "skip.files", "tolerate `N` files that cannot be read")
	set.StringVar(&f.outputFormat, "output-format", "", "write the parts as `FORMAT`: text, csv, tsv, jsonl or parquet")
	set.StringVar(&f.codec, "compress", "", "compress the parts with `CODEC`, such as gzip or zstd")
}

// allInputs is the value of --header and --no-header when they name no input.
const allInputs = "all"

// settingFlag is a flag that is short for -D.
type settingFlag struct {
	settings spec.Settings
	name     string
}

func (s settingFlag) String() string         { return s.settings[s.name] }
func (s settingFlag) Set(value string) error { return s.settings.Set(s.name, value) }
func (s settingFlag) Type() string           { return "string" }

// Params returns the values of --param, for a program whose steps depend on them.
func (f *Flags) Params() (map[string]string, error) {
	params := map[string]string{}
	for _, text := range f.params {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return nil, refuse("--param %s: write it as KEY=VALUE", text)
		}
		params[key] = value
	}
	return params, nil
}

// Apply completes a draft whose steps the program has set. It replaces each open input (see IsOpen) by the inputs that the user gave under
// that name, which inherit its format. Flags override what the draft already holds.
//
// Reading a pipe can block forever, so Apply returns when ctx ends. Its goroutine is then left running, and the process must exit soon.
func (f *Flags) Apply(ctx context.Context, d *Draft) error {
	done := make(chan error, 1)
	go func() { done <- f.apply(d) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		d.abandoned = true
		return ctx.Err()
	}
}

func (f *Flags) apply(d *Draft) error {
	// Inputs are filled in late, so that other mistakes are found before standard input is consumed.
	for _, apply := range []func(*Draft) error{f.fillSettings, f.fillParams, f.fillEnv, checkText, f.fillOutput, f.fillCache, f.fillFiles, f.fillInputs, fillDelimiters} {
		if err := apply(d); err != nil {
			return err
		}
	}
	d.Job.Name = cmp.Or(f.name, d.Job.Name)
	return nil
}

func (f *Flags) fillSettings(d *Draft) error {
	for _, text := range f.defines {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return refuse("-D %s: write it as NAME=VALUE", text)
		}
		if err := d.Job.Settings.Set(name, value); errors.Is(err, spec.ErrUnknownSetting) {
			return refuse("%v, and --param passes a value to the job's own code", err)
		} else if err != nil {
			return refuse("%v", err)
		}
	}
	d.Job.Settings = d.Job.Settings.With(f.settings)
	return nil
}

func (f *Flags) fillParams(d *Draft) error {
	params, err := f.Params()
	if d.Job.Params == nil {
		d.Job.Params = map[string]string{}
	}
	maps.Copy(d.Job.Params, params)
	return err
}

func (f *Flags) fillEnv(d *Draft) error {
	for _, text := range f.env {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			value, ok = os.LookupEnv(key)
		}
		if !ok || key == "" {
			// The value may be a secret, so it is not repeated.
			return refuse("--env %s: write it as KEY=VALUE, or name a variable that is set", cmp.Or(key, "=..."))
		}
		d.Job.Env = append(d.Job.Env, key+"="+value)
	}
	return nil
}

func (f *Flags) fillFiles(d *Draft) error {
	for _, file := range f.files {
		if err := d.Ship(file); err != nil {
			return err
		}
	}
	return nil
}
