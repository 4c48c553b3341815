package jobfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/stream"
	"github.com/shuffled/shuffled/jobs/table"
)

// shapes knows programs by the shape of their steps, which is all that a job file sees of them.
type shapes struct{}

func (shapes) Commands(options stream.Options) ([]spec.Step, error) {
	_, err := stream.New(options)
	return []spec.Step{{Inputs: []spec.Input{{}}}}, err
}

func (shapes) Named(job string, _ map[string]string, _ table.Options) ([]spec.Step, error) {
	switch filepath.Base(job) {
	case "sort":
		return []spec.Step{{Name: "sort", Inputs: []spec.Input{{}}}}, nil
	case "join":
		return []spec.Step{
			{Name: "match", Inputs: []spec.Input{{Name: "orders"}, {Name: "users"}}},
			{Name: "total", Inputs: []spec.Input{{From: "match"}}, Settings: spec.Settings{"reducers": "1"}},
		}, nil
	}
	return nil, fmt.Errorf("unknown job %q", job)
}

func load(t *testing.T, source string, params map[string]string) (spec.Job, error) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("jobs", 0o755), os.WriteFile("jobs/daily.yaml", []byte(source), 0o644)); err != nil {
		t.Fatal(err)
	}
	draft := describe.New("")
	defer draft.Close()
	err := Load(draft, "jobs/daily.yaml", params, shapes{})
	return draft.Job, err
}

const pipeline = `
params: {day: , version: 1.10, parts: 4}
settings: {io.sort.mb: 8}
env: {Mixed_Case: "v{{ version }}"}
output: out/{{day}}
steps:
  - name: clean
    mapper: awk '{{print}}'
    output-format: tsv
    inputs: [{name: raw, skip-lines: 1}]
  - name: joined
    job: ./join
    reducers: "{{parts}}"
    inputs:
      - {name: orders, from: clean}
      - {name: users, path: "s3://bucket/{{day}}", format: csv, separator: '\x3b'}
  - {name: sorted, job: sort}
  - {name: both, mapper: cat, from: [sorted, clean]}
  - {name: last, mapper: cat, inputs: [{name: left, from: both}, {name: right, path: "file:/table"}]}
`

func TestStepsAreChained(t *testing.T) {
	for name, source := range map[string]string{"clean": pipeline, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(pipeline, "\n", "\r\n")} {
		t.Run(name, func(t *testing.T) {
			job, err := load(t, source, map[string]string{"day": "{{parts}}", "parts": "7"})
			if err != nil {
				t.Fatal(err)
			}
			dir, _ := os.Getwd()
			got := fmt.Sprintln(job.Name, job.Settings, job.Env, strings.TrimPrefix(job.Output.Path, dir))
			for _, step := range job.Steps {
				got += fmt.Sprint(step.Name, " ", step.Settings, ":")
				for _, in := range step.Inputs {
					got += fmt.Sprintf(" %s=%s%s(%s%s,%d)", in.Name, in.From, in.Path, in.Format.Kind, in.Format.Separator, in.Format.SkipLines)
				}
				got += "\n"
			}
			want := `daily map[sort.buffer:8MiB] [Mixed_Case=v1.10] /jobs/out/{{parts}}
clean map[]: raw=(,1)
joined.match map[reducers:7]: orders=clean(tsv,0) users=s3://bucket/{{parts}}(csv;,0)
joined map[reducers:1]: =joined.match(,0)
sorted map[]: =joined(,0)
both map[]: =sorted(,0) =clean(tsv,0)
last map[]: left=both(,0) right=/table(,0)
`
			if got != want {
				t.Errorf("got:\n%swant:\n%s", got, want)
			}
		})
	}
}

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	const first = "steps:\n- name: a\n  job: sort\n"
	for source, says := range map[string]string{
		"":                                                    " has no steps",
		"stepz: []":                                           `:1: unknown key "stepz"`,
		first + "  reduser: cat":                              `:4: unknown key "reduser"`,
		first + "  inputs:\n  - paht: x":                      `:5: unknown key "paht"`,
		first + "  job: sort":                                 `:4: mapping key "job" already defined`,
		first + "\tfrom: b":                                   `:3: found a tab`,
		first + "  inputs: x":                                 ":4: expected a list",
		first + "  reducers: {{n}}":                           ":4: expected one value; put quotes",
		first + "  reducers: many":                            ":4: setting reducers=many",
		first + "  reducers: '{{n}}'":                         `:4: there is no parameter "n"`,
		first + "  settings: {colour: red}":                   `:4: unknown setting "colour"`,
		first + "  from: a":                                   ":4: no earlier step is named a",
		first + "  mapper: cat":                               ":2: step a has both",
		first + "  inputs: [{name: x}]":                       ":4: sort has one input",
		first + "- {name: a, job: sort}":                      ":4: two steps are named a",
		first + "- {job: sort}":                               ":4: a step needs a `name:`",
		first + "- {name: b}":                                 ":4: step b runs nothing",
		first + "- {name: b, job: srot}":                      `:4: unknown job "srot"`,
		first + "- {name: b, reducer: cat}":                   ":4: stream needs --mapper",
		first + "- {name: b, job: ./join}":                    `has the inputs ["orders" "users"]`,
		first + "- {name: b, job: other.yaml}":                ":4: step b names a job file",
		first + "files: [gone]":                               ":4: cannot ship",
		first + "params: {day: }":                             " needs a parameter: add --param day=VALUE",
		first + "---\n" + first:                               " holds a second document",
		first + "- {name: b, job: sort, inputs: [{path: x}]}": ":2: no later step reads a",
		first + "- {name: b, job: sort, inputs: [{path: x, from: a}]}": ":4: an input has a `path:` or a `from:`",
		strings.Repeat("#", spec.MaxDescriptionBytes+1):                " is over the limit",
	} {
		_, err := load(t, source, nil)
		failure, ok := errors.AsType[*spec.Failure](err)
		if !ok || failure.Cause != spec.CauseRequest || !strings.HasPrefix(err.Error(), "jobs/daily.yaml") || !strings.Contains(err.Error(), says) {
			t.Errorf("%.80q: got %v, want a refusal that says %q", source, err, says)
		}
	}
}
