package table

import (
	"github.com/shuffled/shuffled/internal/exec/task"
)

// cachedSplitSize is the split size of distinct under --cache. A row's position holds the number of its split, so that number should
// not change with the size of the whole input.
const cachedSplitSize = 32 << 20

// reuseOf tells --cache what a step depends on. All that the planner has decided from its sample is in the step's plan, so a new file
// costs the other maps nothing unless it changes a decision.
func reuseOf(w work) task.Reuse {
	const plan = "the plan (options, columns or types)"
	reuse := task.Reuse{Code: task.Code{plan: w}, ReadsOnlyRecords: true, IgnoresPartNames: true}
	switch w := w.(type) {
	case grouping:
		w.Scan.Form, w.Result = w.Scan.Form.withoutSampledNames(), encoding{}
		reuse.Anywhere, reuse.MapCode = true, task.Code{plan: w}
	case sorting:
		w.Scan.Form, w.Result.To = w.Scan.Form.withoutSampledNames(), w.Result.To.withoutUnusedNames(w.Result)
		reuse.Anywhere, reuse.MapCode = true, task.Code{plan: w}
	case copying:
		w.Scan.Form, w.Result.To = w.Scan.Form.withoutSampledNames(), w.Result.To.withoutUnusedNames(w.Result)
		reuse.Anywhere, reuse.MapCode = true, task.Code{plan: w}
	case typedGrouping:
		reuse.Anywhere, reuse.MapCode = true, reuseOf(w.Group).MapCode
	case pythonMapping:
		w.Scan.Form = w.Scan.Form.withoutSampledNames()
		reuse.Anywhere, reuse.MapCode, reuse.ReadsOnlyRecords = true, task.Code{plan: w}, w.Step.Map == ""
	case pythonGrouping: // Its maps run no function, so they outlast a change of the reducers'.
		w.Scan.Form, w.Step, w.Result = w.Scan.Form.withoutSampledNames(), PythonStep{}, pythonResult{}
		reuse.Anywhere, reuse.MapCode, reuse.ReadsOnlyRecords = true, task.Code{plan: w}, false
	case grepping, joining, partitioning, surveying, converting:
		reuse.Anywhere = true
	}
	return reuse
}

// withoutSampledNames drops the names of JSON members, which follow the sample. A scan finds its values by their paths.
func (f form) withoutSampledNames() form {
	if f.isJSON() {
		f.Names = nil
	}
	return f
}

// withoutUnusedNames is withoutSampledNames for the form of a result, whose names matter unless rows are passed on as they were read.
func (f form) withoutUnusedNames(e encoding) form {
	if e.Method == asRead && !f.Staged {
		return f.withoutSampledNames()
	}
	return f
}
