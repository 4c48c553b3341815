// Rounds halves each number of its input, round after round, until all are odd. It then writes them in order.
// Its last step pretends that its first cut of the input was wrong.
package main

import (
	"fmt"
	"strconv"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/shuffle"
)

func main() {
	jobs.Main(recipe.Ending(&recipe.Step{
		Sources: []recipe.Source{{}},
		Check:   func(spec.OutputFormat) error { return nil },
		Build: func(c *task.Context) (*task.Step, error) {
			if string(c.Step.Program.Plan) == "halve" {
				return &task.Step{MapOnly: halve}, nil
			}
			return &task.Step{Expand: addRound, Map: collect, Reduce: write}, nil
		},
	}))
}

func addRound(c *task.Context, _ format.Store, files []format.File) ([]spec.Step, error) {
	if c.Previous == nil {
		c.Warn(fmt.Sprintf("planned on %d files", len(files)))
	} else if c.Previous.UserCounters["rounds"]["halved"] == 0 {
		return nil, nil
	}
	round, rest := *c.Step, *c.Step
	round.Name, round.Program.Plan, round.About = "halve", []byte("halve"), []string{"Even numbers are halved."}
	rest.Inputs = []spec.Input{{From: "halve"}}
	return []spec.Step{round, rest}, nil
}

func halve(c *task.Context, in *task.Input, out *task.Output) error {
	for block := range in.Blocks {
		for block.Next() {
			n, err := strconv.Atoi(string(block.Bytes()))
			if err != nil {
				return err
			}
			if n%2 == 0 {
				n /= 2
				c.Counter("rounds", "halved").Add(1)
			}
			fmt.Fprintln(out, n)
			out.Count(1)
		}
	}
	return nil
}

func collect(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	if !in.Format.ExactCuts {
		c.Warn("misread a row")
		c.Counter("rounds", "misread").Add(1)
	}
	for block := range in.Blocks {
		for block.Next() {
			if err := out.Collect(block.Bytes(), nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func write(c *task.Context, in *shuffle.Stream, out *task.Output) error {
	for in.Next() {
		fmt.Fprintf(out, "%s\n", in.Key())
		out.Count(1)
	}
	if !c.Step.Inputs[0].Format.ExactCuts {
		return fmt.Errorf("checking the cuts: %w", format.ErrMiscut)
	}
	return nil
}
