package task

import (
	"github.com/shuffled/shuffled/internal/data/format"
)

// Read calls use with the records of any split of the step's files. Call it from the attempt's own goroutine. If counted
// is set, the records add to the attempt's input counters, as a map's do.
func (c *Context) Read(split format.Split, counted bool, use func(*Input) error) error {
	in := c.attempt.Open(-1, MapInput{Split: split})
	defer in.Close()
	err := use(in)
	if !split.Lenient {
		err = in.CheckCuts(err)
	}
	if counted {
		in.AddCounters(&c.attempt.Result)
	}
	if err == nil {
		in.position.Enter("", 0)
	}
	return err
}

// Side returns some of the side splits that the step's Divide returned: at most n, from the one numbered first.
func (c *Context) Side(first, n int) ([]MapInput, error) { return c.attempt.ReadPlan(c.Maps+first, n) }

// ReadSide is Read for the splits that Side returns.
func (c *Context) ReadSide(first, n int, counted bool, use func(*Input) error) error {
	inputs, err := c.Side(first, n)
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = c.Read(inputs[i].Split, counted, use)
	}
	return err
}

// Count adds to one of the engine's own counters, from the attempt's own goroutine.
func (c *Context) Count(id string, n int64) { c.attempt.Result.Counters[id] += n }
