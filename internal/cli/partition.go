package cli

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table"
)

// partitionFlags ask for an output in COL=VALUE folders. They are not among describe.Flags, because the step that writes
// the folders is the built-in copy, which a Go job's own binary lacks.
type partitionFlags struct {
	by        []string
	overwrite bool
}

func (f *partitionFlags) register(set *pflag.FlagSet) {
	set.StringSliceVar(&f.by, "partition-by", nil, "write the rows into COL=VALUE folders, by the columns `COL,...`")
	set.BoolVar(&f.overwrite, "overwrite-partitions", false, "replace only those COL=VALUE folders of the output that the job writes")
}

// apply completes a job that has all its other flags. Unless the job ends with a copy, it adds one.
func (f *partitionFlags) apply(job *spec.Job) error {
	output := &job.Output
	if f.by != nil {
		output.PartitionBy = f.by
	}
	switch {
	case output.PartitionBy == nil && f.overwrite:
		return refuse("--overwrite-partitions needs --partition-by")
	case output.PartitionBy == nil:
		return nil
	case len(output.PartitionBy) == 0:
		return refuse("--partition-by names no column: is a shell variable not set?")
	case output.Path == "" || output.File:
		return refuse("--partition-by writes folders, so it needs -o DIR")
	case f.overwrite && output.Overwrite:
		return refuse("give either --overwrite, which replaces all folders, or --overwrite-partitions")
	case job.Aside != nil:
		return refuse("--partition-by cannot be combined with --removed: partition the result with a second job, `copy`")
	}
	output.Overwrite, output.KeepOtherFolders = output.Overwrite || f.overwrite, f.overwrite
	if job.Steps[len(job.Steps)-1].Program.Builtin != table.Copy {
		if err := appendCopy(job); err != nil {
			return err
		}
	}
	last := &job.Steps[len(job.Steps)-1]
	last.Write.Lazy = true // A reducer that has no folder must not write an empty part beside the folders.
	for i := range last.Inputs {
		last.Inputs[i].Columns = slices.Concat(last.Inputs[i].Columns, output.PartitionBy)
	}
	return nil
}

// appendCopy adds a step that copies the result of the job's last step into the output.
func appendCopy(job *spec.Job) error {
	steps, err := gojob.BuiltinSteps(table.Copy, nil, table.Options{})
	if err != nil {
		return err
	}
	last, added := &job.Steps[len(job.Steps)-1], steps[0]
	for added.Name = "partition"; slices.ContainsFunc(job.Steps, func(step spec.Step) bool { return step.Name == added.Name }); {
		added.Name += "+"
	}
	last.Name = cmp.Or(last.Name, "result")
	added.Write, added.Inputs[0].From, last.Write.Codec = last.Write, last.Name, ""
	if job.Settings["reducers"] == "0" { // That is meant for the job's own steps, and this one needs reducers.
		added.Settings = spec.Settings{"reducers": "auto"}
	}
	var options struct{ Split []string }
	switch builtin := last.Program.Builtin; {
	case builtin == streamJob:
		last.Write.Kind, added.Inputs[0].Format.Kind = "", spec.JSONL
	case !gojob.TakesOptions(builtin):
		if last.Write.Kind == "" || last.Write.Kind == spec.Text {
			return refuse("--partition-by needs rows with named columns, but this job writes text: add an --output-format, such as csv")
		}
	case json.Unmarshal(last.Program.Config, &options) == nil && options.Split != nil:
		return refuse("--split and --partition-by both write folders: give only one")
	case last.Write.Kind == spec.Text:
		last.Write.Kind = spec.TSV // Text would lose the columns' names.
	}
	job.Steps = append(job.Steps, added)
	return nil
}
