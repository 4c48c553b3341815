// Package recipe holds a Go job without its type parameters. Package jobs builds a recipe; commands turn it into a
// description (spec.Step) for the scheduler and a task.Program for workers, so the public API mentions neither. Read
// recipe.go first. A recipe is safe for concurrent use.
package recipe

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// Step is one step of a job. Its Sources link to the steps before it.
type Step struct {
	Sources []Source
	// Check validates the step for the given output format.
	Check func(write spec.OutputFormat) error
	// Build gives the step's code for one attempt.
	Build func(*task.Context) (*task.Step, error)
}

// Source is what one of a step's mappers reads: the user's files of that name, an earlier step, or generated rows.
type Source struct {
	Name   string
	Format spec.InputFormat
	// Columns are names that the job expects: see spec.Input.
	Columns []string
	From    *Step
	// Generated marks rows that the job makes up itself. Such a source must be its step's only one.
	Generated bool
}

// InputName returns the name that the source at that position has in the step's description and in its splits.
func (s Source) InputName(position int) string {
	if s.From != nil {
		return "#" + strconv.Itoa(position)
	}
	return s.Name
}

// Job is whatever embeds a Handle.
type Job interface{ handle() Handle }

// Handle turns any type that embeds it into a Job, without adding exported methods to that type.
type Handle struct {
	last  *Step
	build func(params map[string]string) (Job, error)
}

func (h Handle) handle() Handle { return h }

// Ending returns the job that ends with a step.
func Ending(last *Step) Handle { return Handle{last: last} }

// Deferred returns a job that is made once its parameters are known.
func Deferred(build func(params map[string]string) (Job, error)) Handle { return Handle{build: build} }

// steps lists a job's steps, each once and after those that it reads.
func steps(job Job, params map[string]string) ([]*Step, error) {
	for job != nil && job.handle().build != nil {
		var err error
		if job, err = job.handle().build(params); err != nil {
			return nil, spec.Failf(spec.CauseRequest, "%v", err)
		}
	}
	if job == nil || job.handle().last == nil {
		return nil, spec.Failf(spec.CauseRequest, "the job has no step: start it with jobs.Map")
	}
	return appendStep(nil, job.handle().last), nil
}

func appendStep(order []*Step, step *Step) []*Step {
	if step == nil || slices.Contains(order, step) {
		return order
	}
	for _, source := range step.Sources {
		order = appendStep(order, source.From)
	}
	return append(order, step)
}

// Describe returns a job's steps. The caller fills in the paths of the user's inputs and the program to run. The last step
// writes the given format, and the others write typed pairs. Errors are *spec.Failure.
func Describe(job Job, params map[string]string, write spec.OutputFormat) ([]spec.Step, error) {
	order, err := steps(job, params)
	if err != nil {
		return nil, err
	}
	name := func(step *Step) string { return fmt.Sprintf("step-%d", slices.Index(order, step)+1) }
	described := make([]spec.Step, len(order))
	for i, step := range order {
		d := &described[i]
		*d = spec.Step{Name: name(step), Program: spec.Program{Step: i}, Write: spec.OutputFormat{Kind: spec.Pairs}}
		if i == len(order)-1 {
			d.Write = write
		}
		if err := step.Check(d.Write); err != nil {
			return nil, spec.Failf(spec.CauseRequest, "%s of the job: %v", d.Name, err)
		}
		for position, source := range step.Sources {
			input := spec.Input{Name: source.InputName(position), Format: source.Format, Columns: source.Columns}
			if source.From != nil {
				input.From = name(source.From)
			}
			if !source.Generated {
				d.Inputs = append(d.Inputs, input)
			}
		}
	}
	return described, nil
}

// Program returns the code of the steps that Describe gives.
func Program(job Job) task.Program {
	return func(c *task.Context) (*task.Step, error) {
		order, err := steps(job, c.Params)
		if err != nil {
			return nil, err
		}
		position := c.Step.Program.Step
		if position < 0 || position >= len(order) {
			return nil, spec.Failf(spec.CauseRequest,
				"the job has %d steps here, but had more on the client: its steps may depend on its parameters alone", len(order))
		}
		if err := order[position].Check(c.Step.Write); err != nil {
			return nil, spec.Failf(spec.CauseRequest, "%v", err)
		}
		return order[position].Build(c)
	}
}

// A client learns a built job's steps by running it with DescribeVariable set, and the parameters as a JSON object on stdin.
// The job writes a Reply to descriptor 3, which leaves stdout to its own code. This exchange and the Reply's protocol field
// must never change, so that a client can recognise and refuse a binary of another version.
const (
	DescribeVariable = "SHUFFLED_DESCRIBE_STEPS"
	replyFD          = 3
)

// Reply is a job's steps, or why it has none.
type Reply struct {
	Protocol int           `json:"protocol"`
	Steps    []spec.Step   `json:"steps,omitempty"`
	Failure  *spec.Failure `json:"failure,omitempty"`
}

// DescriptionRequested reports whether this process was started to describe its steps, and so must call Answer.
func DescriptionRequested() bool { return os.Getenv(DescribeVariable) != "" }

// WriteDescription describes a job to the client that started this process.
func WriteDescription(job Job) error {
	var params map[string]string
	if err := json.NewDecoder(os.Stdin).Decode(&params); err != nil {
		return fmt.Errorf("reading the job's parameters: %w", err)
	}
	steps, err := Describe(job, params, spec.OutputFormat{})
	failure, _ := errors.AsType[*spec.Failure](err)
	return json.NewEncoder(os.NewFile(replyFD, "reply")).Encode(Reply{spec.Protocol, steps, failure})
}
