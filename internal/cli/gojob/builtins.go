// Package gojob gives the command line the jobs that are written in Go. Start with builtins.go, which lists the built-in jobs; binary.go
// builds a user's own job, and steps.go asks its binary for its steps. Everything here is safe for concurrent use.
package gojob

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/builtin"
	"github.com/shuffled/shuffled/jobs/table"
)

// Builtin is a job that the command knows by name.
type Builtin struct {
	Name, Summary string
	// Param names the job's required parameter, if it has one.
	Param string

	// build is nil for the jobs of package table.
	build func(params map[string]string) (jobs.Job, error)
}

// Builtins lists the built-in jobs in the order of the help.
func Builtins() []Builtin {
	return []Builtin{
		{table.Sort, "Sort rows by their columns, or lines by their bytes", "", nil},
		{table.Group, "Count, sum or otherwise aggregate the rows of each group", "", nil},
		{table.Join, "Join the rows of two inputs by their keys", "", nil},
		{table.Distinct, "Remove duplicate or near-duplicate rows, and keep the order of the rest", "", nil},
		{table.Shuffle, "Put rows in a random order, sample them, or split them into folders", "", nil},
		{table.Copy, "Filter rows, pick their columns, or change their format", "", nil},
		{table.Grep, "Keep the lines or rows that match a regular expression", "pattern", nil},
		{"wordcount", "Count each word", "", withoutParams(builtin.WordCount)},
		{"teragen", "Generate the sort benchmark's records of 100 bytes", "rows", teragen},
		{"terasort", "Sort the benchmark's records", "", withoutParams(builtin.TeraSort)},
		{"teravalidate", "Check the order of the benchmark's records, and sum their checksums", "", withoutParams(builtin.TeraValidate)},
	}
}

func withoutParams(job func() jobs.Job) func(map[string]string) (jobs.Job, error) {
	return func(map[string]string) (jobs.Job, error) { return job(), nil }
}

// rowsPerPart makes parts of at most 250 MB, unless the parameter "parts" gives their number.
const rowsPerPart = 2_500_000

func teragen(params map[string]string) (jobs.Job, error) {
	rows, err := strconv.ParseUint(params["rows"], 10, 56)
	if err != nil {
		return nil, fmt.Errorf("teragen: %q is not a number of rows", params["rows"])
	}
	parts := min(max((rows+rowsPerPart-1)/rowsPerPart, 2), spec.MaxMaps) // Hadoop's default is 2
	if text, given := params["parts"]; given {
		if parts, err = strconv.ParseUint(text, 10, 31); err != nil {
			return nil, fmt.Errorf("teragen: %q is not a number of parts", text)
		}
	}
	return builtin.TeraGen(int64(rows), int(parts)), nil
}

func find(name string) (Builtin, bool) {
	all := append(Builtins(), Builtin{Name: table.Python}) // Only job files that the Python package writes name it.
	if i := slices.IndexFunc(all, func(b Builtin) bool { return b.Name == name }); i >= 0 {
		return all[i], true
	}
	return Builtin{}, false
}

// Program returns a built-in job's code, if there is one of that name.
func Program(name string) (task.Program, bool) {
	b, ok := find(name)
	if !ok {
		return nil, false
	}
	return func(c *task.Context) (*task.Step, error) {
		var options table.Options
		if config := c.Step.Program.Config; b.build == nil && config != nil {
			if err := json.Unmarshal(config, &options); err != nil {
				return nil, refuse("reading the options of %s: %v", name, err)
			}
		}
		return recipe.Program(b.job(options))(c)
	}, true
}

func (b Builtin) job(options table.Options) jobs.Job {
	if b.build != nil {
		return jobs.WithParams(b.build)
	}
	return jobs.WithParams(func(params map[string]string) (jobs.Job, error) {
		options.Pattern = params["pattern"]
		return table.New(b.Name, options)
	})
}

// TakesOptions reports whether a job is one of package table's.
func TakesOptions(name string) bool {
	b, ok := find(name)
	return ok && b.build == nil
}

// BuiltinSteps describes a built-in job, whose inputs are left open. Its tasks must be given the same parameters.
func BuiltinSteps(name string, params map[string]string, options table.Options) ([]spec.Step, error) {
	b, ok := find(name)
	if !ok {
		return nil, refuse("there is no built-in job %q", name)
	}
	if _, given := params[b.Param]; b.Param != "" && !given {
		return nil, refuse("%s needs the parameter %s", name, b.Param)
	}
	steps, err := recipe.Describe(b.job(options), params, spec.OutputFormat{})
	for i := range steps {
		if steps[i].Program.Builtin = name; b.build == nil {
			steps[i].Program.Config, err = json.Marshal(options)
		}
	}
	if len(steps) == 1 {
		steps[0].Name = name
	}
	return steps, err
}

func refuse(format string, args ...any) error { return spec.Failf(spec.CauseRequest, format, args...) }
