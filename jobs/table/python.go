package table

import (
	"encoding/gob"

	"github.com/shuffled/shuffled/internal/exec/python"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// Python is the name of the job that the Python package makes its steps of. It is not meant to be written by hand.
const Python = "python"

// PythonStep says what a step of a Python job does. It reads any table, and writes JSON Lines or text. Between steps, the
// rows are the JSON of package typed, which the other table jobs pass on unchanged.
//
// With Reduce the step groups rows for a function (python_groups.go), with Group it is a group job that keeps types
// (python_agg.go), and otherwise it only maps. It starts Python only if it has Map or Reduce.
type PythonStep struct {
	Interpreter python.Interpreter `json:"interpreter" yaml:"interpreter"`
	// Map and Reduce name the shipped folders of the functions that the maps, or the reducers, run.
	Map    string `json:"map,omitempty" yaml:"map"`
	Reduce string `json:"reduce,omitempty" yaml:"reduce"`
	// BatchRows, if above 0, is the number of rows that Map is given at a time.
	BatchRows int      `json:"batch_rows,omitempty" yaml:"batch-rows"`
	Group     bool     `json:"group,omitempty" yaml:"group"`
	By        []string `json:"by,omitempty" yaml:"by"`
	OrderBy   []string `json:"order_by,omitempty" yaml:"order-by"`
	Agg       []string `json:"agg,omitempty" yaml:"agg"`
	// CountAs, if set, makes the step count the rows of Map by the one column in By, into a column of that name (python_count.go).
	CountAs string `json:"count_as,omitempty" yaml:"count-as"`
	// Input describes the rows that the step reads, and With the right side of a join.
	Input PythonInput `json:"input,omitzero" yaml:"input"`
	With  PythonInput `json:"with,omitzero" yaml:"with"`
	// MaxBytes, if above 0, is the most that collect takes. A task fails as soon as its own part is larger.
	MaxBytes int64 `json:"max_bytes,omitempty" yaml:"max-bytes"`
	// Expects lists columns that later steps need, so that a wrong name is refused before any function runs.
	Expects []string `json:"expects,omitempty" yaml:"expects"`
	// OnlyParquet makes the step a copy unless it reads Parquet or JSON. The other formats lose nothing in a join with typed rows.
	OnlyParquet bool `json:"only_parquet,omitempty" yaml:"only-parquet"`
	// Keeps says which types the result keeps: "all", those of "parquet", or by default those of JSON.
	Keeps   string        `json:"keeps,omitempty" yaml:"keeps"`
	Digests PythonDigests `json:"digests,omitzero" yaml:"digests"`
}

func (s *PythonStep) aggregates() []string {
	if s == nil {
		return nil
	}
	return s.Agg
}

func init() {
	verbs[Python] = verb{options: []string{"python"}, plan: planPython}
	for _, w := range []work{pythonMapping{}, pythonGrouping{}, typedGrouping{}} {
		gob.Register(w)
	}
}

func planPython(p *planner) ([]stage, error) {
	step := p.Python
	switch {
	case step == nil || step.CountAs != "" && len(step.By) != 1:
		return nil, refuse("steps of the job %s are written by the Python package", Python)
	case step.Group:
		return planTypedGroup(p)
	}
	s, err := p.scanInput()
	if err != nil {
		return nil, err
	} else if step.OnlyParquet && !s.Form.isTyped() {
		return planCopy(p)
	}
	for _, name := range step.Expects {
		if _, err := s.in.find(name); err != nil {
			return nil, err
		}
	}
	source, err := s.jsonSource(step.Input, step.Reduce != "")
	if err == nil && step.Map+step.Reduce != "" {
		err = step.Interpreter.Check(p.c)
	}
	if err != nil {
		return nil, err
	}
	result := p.planPythonResult(step.Keeps)
	if step.OnlyParquet {
		p.output.Kind, result = spec.JSONL, pythonResult{Keeps: step.Keeps}
	}
	if step.Reduce != "" {
		return planPythonGroups(p, s, source, result)
	}
	if step.CountAs != "" {
		p.say("each map passes its rows through Python functions, and counts their results by %q", step.By[0])
	} else if step.Map != "" {
		p.say("each map passes its rows through Python functions, with no shuffle")
	}
	return []stage{{work: pythonMapping{*step, s.scan, source, result}}}, nil
}

// pythonMapping passes each row through the step's functions, if it has any. It needs reducers only to count.
type pythonMapping struct {
	Step   PythonStep
	Scan   scan
	Source jsonSource
	Result pythonResult
}

func (w pythonMapping) code(c *task.Context) (*task.Step, error) {
	if w.Step.CountAs != "" {
		return w.counting(), nil
	}
	writer, source := w.Result.start(c), w.Source.start()
	return &task.Step{MapOnly: func(c *task.Context, in *task.Input, out *task.Output) error {
		if writer.out = out; w.Step.Map != "" {
			t := python.Task{Functions: w.Step.Map, Skips: c.Tuning.SkipRecords > 0}
			return python.Run(c, w.Step.Interpreter, t, writer.write, func(s *python.Session) error { return w.feed(c, s, in) })
		}
		return w.Scan.run(c, in, func(r *rows) error {
			json, err := source(r)
			if err != nil {
				return err
			}
			return writer.write(json)
		})
	}}, nil
}
