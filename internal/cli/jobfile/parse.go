// Package jobfile reads YAML files that chain steps of built-in jobs, commands and Go jobs. Start with parse.go, which declares the file's
// keys; load.go turns them into a job. Its errors are *spec.Failure with spec.CauseRequest, and give the file's name and line.
package jobfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/stream"
)

type file struct {
	Name        string           `yaml:"name"`
	Params      map[string]*text `yaml:"params"` // nil: the user must give it
	Settings    map[string]text  `yaml:"settings"`
	Env         map[string]text  `yaml:"env"`
	Files       texts            `yaml:"files"`
	Cache       text             `yaml:"cache"`
	DependsOn   texts            `yaml:"depends-on"`
	Output      text             `yaml:"output"`
	OutputFile  text             `yaml:"output-file"`
	PartRows    text             `yaml:"part-rows"`
	PartSize    text             `yaml:"part-size"`
	PartitionBy texts            `yaml:"partition-by"`
	Steps       []located[step]  `yaml:"steps"`
}

type step struct {
	Name         string           `yaml:"name"`
	Job          string           `yaml:"job"`
	Commands     stream.Options   `yaml:",inline"`
	Requirements text             `yaml:"requirements"`
	Table        tableKeys        `yaml:",inline"`
	From         texts            `yaml:"from"`
	Inputs       []located[input] `yaml:"inputs"`
	Reducers     text             `yaml:"reducers"`
	Params       map[string]text  `yaml:"params"`
	Settings     map[string]text  `yaml:"settings"`
	OutputFormat string           `yaml:"output-format"`
	Compress     string           `yaml:"compress"`
}

// input is an entry of a step's `inputs:`. If it has neither a path nor an earlier step, the command line supplies it.
type input struct {
	Name      string `yaml:"name"`
	From      string `yaml:"from"`
	Path      text   `yaml:"path"`
	Format    string `yaml:"format"`
	Separator string `yaml:"separator"`
	Quote     string `yaml:"quote"`
	Escape    string `yaml:"escape"`
	Nulls     texts  `yaml:"nulls"`
	Header    *bool  `yaml:"header"`
	Delimiter string `yaml:"delimiter"`
	Encoding  string `yaml:"encoding"`
	SkipLines int    `yaml:"skip-lines"`
	Recursive bool   `yaml:"recursive"`
}

// located is a value with the line on which it starts.
type located[T any] struct {
	value T
	line  int
}

// UnmarshalYAML uses the library's older signature, because only that one keeps rejecting unknown keys inside the value.
func (l *located[T]) UnmarshalYAML(decode func(any) error) error {
	var at position
	if err := decode(&at); err != nil {
		return err
	}
	l.line = int(at)
	return decode(&l.value)
}

type position int

func (p *position) UnmarshalYAML(node *yaml.Node) error {
	*p = position(node.Line)
	return nil
}

// text is a scalar exactly as it was written, so that 1.10 and 007 are not read as numbers. It may contain {{parameters}}.
type text = located[string]

// texts is a list that needs no brackets around a single item.
type texts []text

func (t *texts) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*t = texts{{node.Value, node.Line}}
		return nil
	}
	return node.Decode((*[]text)(t))
}

func parse(path string) (*file, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, spec.Failf(spec.CauseRequest, "cannot read the job file %s: %v", path, errors.Unwrap(err))
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, spec.MaxDescriptionBytes+1))
	if err != nil {
		return nil, spec.Failf(spec.CauseRequest, "cannot read the job file %s: %v", path, errors.Unwrap(err))
	}
	if len(content) > spec.MaxDescriptionBytes {
		return nil, spec.Failf(spec.CauseRequest, "%s is over the limit of %s for a job's description", path, spec.Size(spec.MaxDescriptionBytes))
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	var f file
	if err := decoder.Decode(&f); err != nil && !errors.Is(err, io.EOF) {
		return nil, spec.Failf(spec.CauseRequest, "%s", rewordYAMLError(path, err))
	}
	var more yaml.Node
	if err := decoder.Decode(&more); !errors.Is(err, io.EOF) {
		return nil, spec.Failf(spec.CauseRequest, "%s holds a second document after ---: a job file holds one job", path)
	}
	if len(f.Steps) == 0 {
		return nil, spec.Failf(spec.CauseRequest, "%s has no steps: list them under `steps:`", path)
	}
	return &f, nil
}

// rewordYAMLError rewrites the YAML library's messages, which mention Go types, in terms of the job file.
func rewordYAMLError(path string, err error) string {
	lines := []string{strings.TrimPrefix(err.Error(), "yaml: ")}
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		lines = typeErr.Errors
	}
	message := path + ": " + strings.Join(lines, "\n"+path+": ")
	for _, rule := range [][2]string{
		{`: line (\d+):`, ":$1:"},
		{`field (.*) not found in type .*`, `unknown key "$1"`},
		{`cannot unmarshal !!map into string`, `expected one value; put quotes around a value that starts with {`},
		{`cannot unmarshal .* into \[\].*`, "expected a list"},
		{`cannot unmarshal .* into (map|jobfile).*`, "expected keys with values"},
		{`cannot unmarshal .* into string`, "expected one value"},
		{`cannot unmarshal .* into int`, "expected a whole number"},
		{`cannot unmarshal .* into bool`, "expected true or false"},
	} {
		message = regexp.MustCompile(rule[0]).ReplaceAllString(message, rule[1])
	}
	return message
}

func (l *loader) refuse(line int, format string, args ...any) error {
	return spec.Failf(spec.CauseRequest, "%s:%d: %s", l.path, line, fmt.Sprintf(format, args...))
}
