package table

import "github.com/shuffled/shuffled/internal/exec/task"

// copying writes the rows in their order. It needs no reducers.
type copying struct {
	Scan   scan
	Result encoding
}

// scanInput starts the scan of a job that has one input.
func (p *planner) scanInput() (*scanner, error) {
	in, err := p.openFiltered()
	if err != nil {
		return nil, err
	}
	return newScanner(in, p.Options)
}

func planCopy(p *planner) ([]stage, error) {
	s, err := p.scanInput()
	if err != nil {
		return nil, err
	}
	if by := p.c.Job.Output.PartitionBy; by != nil && p.c.IsLastStep() {
		return planPartitions(p, s, by)
	}
	result, err := p.planResult(s)
	p.say("each map copies its rows, with no shuffle")
	return []stage{{work: copying{s.scan, result}}}, err
}

func (w copying) code(c *task.Context) (*task.Step, error) {
	return w.Result.To.nameParts(c, &task.Step{
		MapOnly: func(c *task.Context, in *task.Input, out *task.Output) error {
			return w.Scan.run(c, in, w.Result.writeTo(out))
		},
	}), nil
}

// writeTo begins a part, and returns a function that writes the current row to it.
func (e *encoding) writeTo(out *task.Output) func(*rows) error {
	e.To.begin(out)
	encoder := e.startWriting()
	return func(r *rows) error {
		encoded, err := encoder.encode(r)
		if err != nil {
			return err
		}
		return encoder.put(out, encoded)
	}
}
