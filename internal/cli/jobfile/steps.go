package jobfile

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/exec/venv"
	"github.com/shuffled/shuffled/internal/spec"
)

// addStep appends the steps of one entry's program. The last step gets the entry's name, and the others are named ENTRY.STEP.
func (l *loader) addStep(s step, line int) error {
	if s.Name == "" || strings.ContainsAny(s.Name, "./") {
		return l.refuse(line, "a step needs a `name:`, without dots or slashes")
	}
	if l.find(s.Name) != nil {
		return l.refuse(line, "two steps are named %s", s.Name)
	}
	params, err := l.expandAll(s.Params)
	if err != nil {
		return err
	}
	settings, err := l.stepSettings(s)
	if err != nil {
		return err
	}
	steps, err := l.program(s, line, params)
	if err != nil {
		return err
	}
	if err := l.connect(steps, s, line); err != nil {
		return err
	}
	for i := range steps {
		steps[i].Name = s.Name + "." + steps[i].Name
		steps[i].Params = union(params, steps[i].Params)
		steps[i].Settings = settings.With(steps[i].Settings)
	}
	last := &steps[len(steps)-1]
	last.Name = s.Name
	last.Write.Kind, last.Write.Codec = cmp.Or(s.OutputFormat, last.Write.Kind), cmp.Or(s.Compress, last.Write.Codec)
	l.draft.Job.Steps = append(l.draft.Job.Steps, steps...)
	return nil
}

func union(base, overrides map[string]string) map[string]string {
	all := maps.Clone(base)
	maps.Copy(all, overrides)
	return all
}

func (l *loader) stepSettings(s step) (spec.Settings, error) {
	values := map[string]text{}
	maps.Copy(values, s.Settings)
	if s.Reducers.value != "" {
		values["reducers"] = s.Reducers
	}
	return l.settings(values)
}

func (s step) runsCommands() bool { return s.Job == "" || s.Job == "stream" }

func (l *loader) program(s step, line int, params map[string]string) (steps []spec.Step, err error) {
	options, err := l.tableOptions(s.Table)
	if err != nil {
		return nil, err
	}
	if s.Requirements.line > 0 {
		path, err := l.resolvePath(s.Requirements)
		if err != nil {
			return nil, err
		}
		required, err := venv.Read(path)
		if err != nil {
			return nil, l.refuse(s.Requirements.line, "%v", err)
		}
		s.Commands.Python, s.Commands.Requirements = required.Python, required.Requirements
	}
	switch hasCommands := !reflect.ValueOf(s.Commands).IsZero(); {
	case s.runsCommands() && !hasCommands:
		return nil, l.refuse(line, "step %s runs nothing: give it a `job:` or a `mapper:`", s.Name)
	case s.runsCommands() && !reflect.ValueOf(s.Table).IsZero():
		return nil, l.refuse(line, "step %s has both commands and keys of a table job: make two steps of it", s.Name)
	case s.runsCommands():
		steps, err = l.programs.Commands(s.Commands)
	case hasCommands:
		return nil, l.refuse(line, "step %s has both a `job:` and keys for commands: make two steps of it", s.Name)
	case Is(s.Job):
		return nil, l.refuse(line, "step %s names a job file: copy that file's steps into this one", s.Name)
	case strings.Contains(s.Job, "/"):
		if s.Job, err = l.resolvePath(text{s.Job, line}); err != nil {
			return nil, err
		}
		fallthrough
	default:
		steps, err = l.programs.Named(s.Job, union(l.params, params), options)
	}
	return steps, l.at(line, err)
}

// sources lists what an entry reads: by default the step before it, or for the first step the command line's inputs.
func (l *loader) sources(s step, line int, wanted []string) []located[input] {
	sources := slices.Clone(s.Inputs)
	for _, from := range s.From {
		sources = append(sources, located[input]{input{From: from.value}, from.line})
	}
	earlier, with := l.draft.Job.Steps, l.withInputs(s.Table)
	if with != nil {
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return name == with[0].value.Name })
	}
	switch {
	case len(sources) > 0 || len(wanted) == 0:
	case len(earlier) > 0:
		sources = append(sources, located[input]{input{From: earlier[len(earlier)-1].Name}, line})
	default:
		for _, name := range wanted {
			sources = append(sources, located[input]{input{Name: name}, line})
		}
	}
	return append(sources, with...)
}

// connect replaces the program's open inputs by the entry's.
func (l *loader) connect(steps []spec.Step, s step, line int) error {
	wanted := describe.OpenNames(steps)
	feeds := map[string][]located[input]{} // by the name of the program's input
	for _, source := range l.sources(s, line, wanted) {
		name := source.value.Name
		if s.runsCommands() || name == "" && len(wanted) == 1 {
			name = wanted[0]
		}
		if !slices.Contains(wanted, name) {
			return l.refuse(source.line, "%s %s", s.Job, describeInputs(wanted))
		}
		feeds[name] = append(feeds[name], source)
	}
	for i := range steps {
		var inputs []spec.Input
		for _, own := range steps[i].Inputs {
			if !describe.IsOpen(own) {
				if own.From != "" {
					own.From = s.Name + "." + own.From
				}
				inputs = append(inputs, own)
				continue
			}
			if len(feeds[own.Name]) == 0 {
				return l.refuse(line, "%s %s", s.Job, describeInputs(wanted))
			}
			for _, source := range feeds[own.Name] {
				in, err := l.input(own, source.value, source.line)
				if err != nil {
					return err
				}
				inputs = append(inputs, in)
			}
		}
		steps[i].Inputs = inputs
	}
	return nil
}

func describeInputs(names []string) string {
	switch {
	case len(names) == 0:
		return "reads no input"
	case slices.Equal(names, []string{""}):
		return "has one input, which has no name"
	}
	return fmt.Sprintf("has the inputs %q: list each under `inputs:`, with its `name:`", names)
}

func (l *loader) input(in spec.Input, source input, line int) (_ spec.Input, err error) {
	switch hasPath := source.Path.line > 0; {
	case hasPath && source.From != "":
		return in, l.refuse(line, "an input has a `path:` or a `from:`, not both")
	case hasPath:
		in.Path, err = l.resolvePath(source.Path)
	case source.From != "":
		earlier := l.find(source.From)
		if earlier == nil {
			return in, l.refuse(line, "no earlier step is named %s", source.From)
		}
		in.From, in.Format.Kind = source.From, cmp.Or(earlier.Write.Kind, in.Format.Kind)
	}
	in.Name = cmp.Or(source.Name, in.Name)
	format := &in.Format
	format.Kind = cmp.Or(source.Format, format.Kind)
	format.Separator = cmp.Or(describe.Unescape(source.Separator), format.Separator)
	format.Quote, format.Escape = cmp.Or(source.Quote, format.Quote), cmp.Or(source.Escape, format.Escape)
	for _, null := range source.Nulls {
		format.AddNull(null.value)
	}
	if source.Header != nil {
		if format.Header = spec.NoHeader; *source.Header {
			format.Header = spec.HasHeader
		}
	}
	format.Delimiter = cmp.Or(describe.Unescape(source.Delimiter), format.Delimiter)
	format.Encoding = cmp.Or(source.Encoding, format.Encoding)
	format.SkipLines = cmp.Or(source.SkipLines, format.SkipLines)
	format.Recursive = source.Recursive || format.Recursive
	return in, err
}

func (l *loader) find(name string) *spec.Step {
	steps := l.draft.Job.Steps
	if i := slices.IndexFunc(steps, func(s spec.Step) bool { return s.Name == name }); i >= 0 {
		return &steps[i]
	}
	return nil
}

// checkAllRead refuses a step whose output no later step reads, which is always a mistake in a `from:`.
func (l *loader) checkAllRead(entries []located[step]) error {
	read := map[string]bool{}
	for _, s := range l.draft.Job.Steps {
		for _, in := range s.Inputs {
			read[in.From] = true
		}
	}
	for _, entry := range entries[:len(entries)-1] {
		if !read[entry.value.Name] {
			return l.refuse(entry.line, "no later step reads %s, and only the last step's result is kept", entry.value.Name)
		}
	}
	return nil
}
