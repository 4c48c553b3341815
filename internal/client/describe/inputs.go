package describe

import (
	"cmp"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// Input turns a file, folder, glob, URL or "-" into an input. Tasks cannot open this process's standard input or other pipes, so those are
// copied into a blob now.
func (d *Draft) Input(location string) (input spec.Input, err error) {
	if location == "-" || location == "/dev/stdin" {
		if d.stdin == "" {
			d.stdin, err = d.readPipe("standard input", func() (io.ReadCloser, error) { return io.NopCloser(d.Stdin), nil })
		}
		return spec.Input{Blob: d.stdin}, err
	}
	if info, err := os.Stat(location); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 {
		input.Blob, err = d.readPipe(location, func() (io.ReadCloser, error) { return os.Open(location) })
		return input, err
	}
	input.Path, err = store.Resolve(location)
	return input, err
}

func (d *Draft) readPipe(name string, open func() (io.ReadCloser, error)) (spec.Hash, error) {
	if d.BeforePipe != nil {
		if err := d.BeforePipe(&d.Job); err != nil {
			return "", err
		}
	}
	pipe, err := open()
	if err != nil {
		return "", refuse("cannot read %s: %v", name, store.Reason(err))
	}
	defer pipe.Close()
	var size int64
	hash, err := d.spool(func(w io.Writer) (err error) {
		size, err = io.Copy(w, io.LimitReader(pipe, d.maxPipe+1))
		return err
	})
	switch {
	case err != nil:
		return "", spec.Failf(spec.CauseTask, "cannot keep a copy of %s: %v", name, err)
	case size > d.maxPipe:
		return "", refuse("%s is over the limit of %s for a pipe: write it to a file, and name that as the input", name, spec.Size(d.maxPipe))
	}
	return hash, nil
}

// IsOpen reports whether an input has no source yet: the program declared it, and the user must say what it reads.
func IsOpen(input spec.Input) bool { return input.Path == "" && input.Blob == "" && input.From == "" }

// OpenNames lists the names of the steps' open inputs. The unnamed one is "".
func OpenNames(steps []spec.Step) []string {
	names := map[string]bool{}
	for _, step := range steps {
		for _, input := range step.Inputs {
			if IsOpen(input) {
				names[input.Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// cutName splits NAME=VALUE only if NAME is one of the job's inputs, since paths and separators may contain "=" too.
func cutName(text string, names []string) (name, value string) {
	if name, value, ok := strings.Cut(text, "="); ok && name != "" && slices.Contains(names, name) {
		return name, value
	}
	return "", text
}

// groupInputs groups the locations that the user gave by the name of the input that they are for.
func (f *Flags) groupInputs(job string, names []string) (map[string][]string, error) {
	locations := map[string][]string{}
	for _, text := range f.Inputs {
		name, location := cutName(text, names)
		switch {
		case len(names) == 0:
			return nil, refuse("%s reads no input, but was given %s", job, text)
		case name == "" && len(names) == 1:
			name = names[0]
		case !slices.Contains(names, name):
			return nil, refuse("%s has the inputs %s: say which one %s is, as in -i %s=PATH",
				job, strings.Join(names, " and "), text, names[0])
		}
		locations[name] = append(locations[name], location)
	}
	for _, name := range names {
		switch {
		case len(locations[name]) > 0:
		case name == "":
			return nil, refuse("%s needs an input: add -i PATH, or -i - for standard input", job)
		case job == "join" && name == "with":
			return nil, refuse("join needs a second input: add --with PATH")
		default:
			return nil, refuse("%s needs the input %s: add -i %s=PATH", job, name, name)
		}
	}
	return locations, nil
}

// fillInputs replaces each open input by those that the user gave under its name.
func (f *Flags) fillInputs(d *Draft) error {
	f.openGivenNames(d.Job.Steps)
	names := OpenNames(d.Job.Steps)
	locations, err := f.groupInputs(d.Job.Name, names)
	if err != nil {
		return err
	}
	if len(names) == 0 && len(slices.Concat(f.formats, f.separators, f.quotes, f.escapes, f.nulls, f.headers, f.noHeaders, f.delimiters, f.encodings, f.skipLines)) > 0 {
		return refuse("--format, --separator, --skip-lines and the other flags for reading apply to the inputs of the command line, "+
			"and %s takes none: in a job file, they are keys of an input", d.Job.Name)
	}
	if err := f.checkDelimiterNames(names); err != nil {
		return err
	}
	read := map[string]spec.Input{} // a pipe can be read only once
	for i := range d.Job.Steps {
		step := &d.Job.Steps[i]
		var inputs []spec.Input
		for _, open := range step.Inputs {
			if !IsOpen(open) {
				inputs = append(inputs, open)
				continue
			}
			if err := f.flagsFor(open.Name, names, locations).fillFormat(&open, names); err != nil {
				return err
			}
			for _, location := range locations[open.Name] {
				input, ok := read[location]
				if !ok {
					if input, err = d.Input(location); err != nil {
						return err
					}
					read[location] = input
				}
				input.Name, input.Format, input.Columns = open.Name, open.Format, open.Columns
				inputs = append(inputs, input)
			}
		}
		step.Inputs = inputs
	}
	return nil
}

// flagsFor returns the flags that apply to one input. Where JSON Lines is read beside another format, as in a join with CSV,
// the dialect flags that name no input are meant for the other.
func (f *Flags) flagsFor(name string, names []string, locations map[string][]string) *Flags {
	isJSON := func(name string) bool {
		input := spec.Input{Name: name}
		_ = f.fillFormat(&input, names) // The caller's own call reports any error.
		return !slices.ContainsFunc(locations[name], func(location string) bool {
			kind := cmp.Or(input.Format.Kind, format.KindOf(location))
			return kind != spec.JSONL && kind != spec.Parquet
		})
	}
	if !isJSON(name) || !slices.ContainsFunc(names, func(other string) bool { return !isJSON(other) }) {
		return f
	}
	own := *f
	for _, values := range []*[]string{&own.separators, &own.quotes, &own.escapes, &own.nulls} {
		*values = slices.DeleteFunc(slices.Clone(*values), func(text string) bool { named, _ := cutName(text, names); return named == "" })
	}
	for _, values := range []*[]string{&own.headers, &own.noHeaders} {
		*values = slices.DeleteFunc(slices.Clone(*values), func(text string) bool { return text == allInputs })
	}
	return &own
}

// fillFormat overrides the program's input format with the format flags. A flag that names this input overrides one that names none.
func (f *Flags) fillFormat(input *spec.Input, names []string) error {
	pick := func(values []string) (picked string, ok bool) {
		for _, want := range []string{"", input.Name} {
			for _, text := range values {
				if name, value := cutName(text, names); name == want {
					picked, ok = value, true
				}
			}
		}
		return picked, ok
	}
	if kind, ok := pick(f.formats); ok {
		input.Format.Kind = kind
	}
	if separator, ok := pick(f.separators); ok {
		input.Format.Separator = Unescape(separator)
	}
	if quote, ok := pick(f.quotes); ok {
		input.Format.Quote = cmp.Or(quote, spec.NoQuote)
	}
	if escape, ok := pick(f.escapes); ok {
		input.Format.Escape = escape
	}
	for _, text := range f.nulls {
		if name, null := cutName(text, names); null != "" && (name == "" || name == input.Name) {
			input.Format.AddNull(null)
		}
	}
	if err := f.fillHeader(input, names); err != nil {
		return err
	}
	if delimiter, ok := pick(f.delimiters); ok {
		if delimiter == "" {
			return refuse(`--delimiter is empty: give the ending of a line, such as '\n' or '\0'`)
		}
		input.Format.Delimiter = Unescape(delimiter)
	}
	if encoding, ok := pick(f.encodings); ok {
		input.Format.Encoding = encoding
	}
	if count, ok := pick(f.skipLines); ok {
		n, err := strconv.ParseUint(count, 10, 31)
		if err != nil {
			return refuse("--skip-lines %s: give a number of lines, or INPUT=NUMBER", count)
		}
		input.Format.SkipLines = int(n)
	}
	input.Format.Recursive = input.Format.Recursive || f.recursive
	return nil
}

func (f *Flags) fillHeader(input *spec.Input, names []string) error {
	for _, name := range slices.Concat(f.headers, f.noHeaders) {
		if name != allInputs && !slices.Contains(names, name) {
			return refuse("--header and --no-header take no value but the name of an input, and none is named %q", name)
		}
	}
	for _, name := range []string{allInputs, input.Name} {
		switch header, noHeader := slices.Contains(f.headers, name), slices.Contains(f.noHeaders, name); {
		case header && noHeader:
			return refuse("give --header or --no-header, not both")
		case header:
			input.Format.Header = spec.HasHeader
		case noHeader:
			input.Format.Header = spec.NoHeader
		}
	}
	return nil
}

// Unescape decodes \t, \n, \r, \0, \xHH and \\, since those bytes are hard to type in a shell. Any other backslash is kept.
func Unescape(text string) string {
	var plain strings.Builder
	for text != "" {
		char, multibyte, rest, err := strconv.UnquoteChar(text, 0)
		switch {
		case text[0] == '\\' && err == nil && !multibyte:
			plain.WriteByte(byte(char))
			text = rest
		case strings.HasPrefix(text, `\0`):
			plain.WriteByte(0)
			text = text[2:]
		default:
			plain.WriteByte(text[0])
			text = text[1:]
		}
	}
	return plain.String()
}
