package table

import (
	"github.com/shuffled/shuffled/internal/exec/python"
	"github.com/shuffled/shuffled/internal/exec/task"
)

// cachedSplitSize is the split size of distinct under --cache. A row's position holds the number of its split, so that number should
// not change with the size of the whole input.
const cachedSplitSize = 32 << 20

const planPart = "the plan (options, columns or types)"

// reuseOf tells --cache what a step depends on. All that the planner has decided from its sample is in the step's plan, so a new file
// costs the other maps nothing unless it changes a decision.
func reuseOf(c *task.Context, w work) task.Reuse {
	reuse := task.Reuse{Code: task.Code{planPart: w}, ReadsOnlyRecords: true, IgnoresPartNames: true}
	// ofMaps is for a step whose maps use only a part of the plan, and do not depend on their numbers.
	ofMaps := func(part work) { reuse.Anywhere, reuse.MapCode = true, task.Code{planPart: part} }
	switch w := w.(type) {
	case grouping:
		ofMaps(w.mapSide())
	case typedGrouping:
		ofMaps(w.Group.mapSide())
	case sorting:
		w.Scan.Form, w.Result, w.Ranges.Unpacking = w.Scan.Form.withoutSampledNames(), w.Result.withoutSampledNames(), 0
		ofMaps(w)
	case partitioning:
		w.Ranges.Unpacking = 0
		ofMaps(w)
	case copying:
		w.Scan.Form, w.Result = w.Scan.Form.withoutSampledNames(), w.Result.withoutSampledNames()
		ofMaps(w)
	case grepping, joining, surveying, converting:
		reuse.Anywhere = true
	case pythonMapping:
		step := w.Step
		w.Step.Interpreter, w.Step.Digests, w.Scan.Form = python.Interpreter{}, PythonDigests{}, w.Scan.Form.withoutSampledNames()
		return step.reuse(c, step.Map, w)
	case pythonGrouping:
		step := w.Step
		w.Step.Interpreter, w.Step.Digests = python.Interpreter{}, PythonDigests{}
		reuse = step.reuse(c, step.Reduce, w)
		w.Step, w.Result, w.Scan.Form = PythonStep{}, pythonResult{}, w.Scan.Form.withoutSampledNames()
		ofMaps(w)
		reuse.MapsReadOnlyRecords = true
	}
	return reuse
}

// PythonDigests are given with a step's functions if the job has a cache.
type PythonDigests struct {
	// Functions stands for the content of their folder, less the numbers of their lines. Those change with any edit higher up in the script.
	Functions string `json:"functions" yaml:"functions"`
	// Packages stands for those that are installed in the client's Python, if that is the one to run the functions.
	Packages string `json:"packages,omitempty" yaml:"packages"`
}

// reuse describes a step that runs the functions in a shipped folder, or none if that is "".
func (s *PythonStep) reuse(c *task.Context, functions string, plan work) task.Reuse {
	reuse := task.Reuse{Code: task.Code{planPart: plan}, Anywhere: true, IgnoresPartNames: true, ReadsOnlyRecords: functions == ""}
	reuse.Code["the output's partition columns"] = c.Job.Output.PartitionBy
	if functions != "" {
		reuse.Code["the Python version or the requirements"] = s.Interpreter
		reuse.Code["the installed Python packages"] = s.Digests.Packages
	}
	if s.Digests.Functions != "" {
		reuse.Code["a Python function or its modules"], reuse.Described = s.Digests.Functions, functions
	}
	return reuse
}

func (w grouping) mapSide() grouping {
	w.Scan.Form, w.Result = w.Scan.Form.withoutSampledNames(), encoding{}
	return w
}

// withoutSampledNames drops the names of JSON members, which follow the sample. A scan finds its values by their paths.
func (f form) withoutSampledNames() form {
	if f.isJSON() {
		f.Names = nil
	}
	return f
}

// withoutSampledNames drops those of the result too, if its rows are passed on as they were read.
func (e encoding) withoutSampledNames() encoding {
	if e.Method == asRead && !e.To.Staged {
		e.To = e.To.withoutSampledNames()
	}
	return e
}
