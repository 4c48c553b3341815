package plan

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// Validate returns a CauseRequest failure if a job cannot run: its description contradicts itself, an input is missing or
// is not text, or the output exists, is in use or overlaps an input. It changes nothing, except to finish or undo a commit
// that a dead command has left in the output. If the job has no output, only the rest is checked.
func Validate(ctx context.Context, stores *store.Client, job *spec.Job) error {
	if err := checkDescription(job); err != nil {
		return err
	}
	if err := checkInputs(ctx, stores, job, 0); err != nil || job.Output.Path == "" {
		return err
	}
	return commit.New(stores, job).Check(ctx)
}

func checkDescription(job *spec.Job) error {
	if len(job.Steps) == 0 {
		return spec.Failf(spec.CauseRequest, "the job has no step")
	}
	if err := checkOutput(job); err != nil {
		return err
	}
	for _, entry := range job.Env {
		if name, _, ok := strings.Cut(entry, "="); !ok || name == "" || strings.Contains(entry, "\x00") {
			return spec.Failf(spec.CauseRequest, "the variable %q must be written as KEY=VALUE, without a NUL", name)
		}
	}
	for i, step := range job.Steps {
		if _, err := job.Tuning(i); err != nil {
			return spec.Failf(spec.CauseRequest, "%v", err)
		}
		if err := format.CheckOutput(step.Write); err != nil {
			return err
		}
		for _, input := range step.Inputs {
			if err := checkInput(input, job.Steps[:i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkOutput(job *spec.Job) error {
	switch output := job.Output; {
	case output.File && (output.PartRows > 0 || output.PartSize > 0):
		return spec.Failf(spec.CauseRequest, "--output-file writes one file: leave out --part-rows and --part-size, or use -o")
	case output.File && job.Steps[len(job.Steps)-1].Write.Codec == "deflate":
		return spec.Failf(spec.CauseRequest, "--output-file cannot be compressed with deflate, since most programs would read only its first part: use gzip")
	case output.File && job.Steps[len(job.Steps)-1].Write.Kind == spec.Pairs:
		return spec.Failf(spec.CauseRequest, "parts of pairs cannot be joined into --output-file: use -o")
	case job.Aside != nil && (job.Aside.File || job.Aside.Path == ""):
		return spec.Failf(spec.CauseRequest, "a job's second output must be a folder")
	}
	return nil
}

func checkInput(input spec.Input, earlier []spec.Step) error {
	origins := slices.DeleteFunc([]string{input.Path, string(input.Blob), input.From}, func(s string) bool { return s == "" })
	if len(origins) != 1 {
		return spec.Failf(spec.CauseRequest, "an input must be exactly one of a path, standard input and an earlier step")
	}
	if input.From == "" {
		return format.CheckInput(input.Format)
	}
	if stepNamed(earlier, input.From) < 0 {
		return spec.Failf(spec.CauseRequest, "a step reads from %q, which is not the name of an earlier step", input.From)
	}
	return nil
}

// checkInputs lists the paths that the steps from first on read.
func checkInputs(ctx context.Context, stores *store.Client, job *spec.Job, first int) error {
	for i := first; i < len(job.Steps); i++ {
		paths := slices.DeleteFunc(slices.Clone(job.Steps[i].Inputs), func(input spec.Input) bool { return input.Path == "" })
		tuning, err := job.Tuning(i)
		if err != nil {
			return err
		}
		seen, err := format.Check(ctx, stores, paths, tuning.SkipFiles == 0)
		if err != nil {
			return err
		}
		if seen > manyFiles { // This process would otherwise keep the listing's garbage while the job runs.
			debug.FreeOSMemory()
		}
	}
	return nil
}

const manyFiles = 5000

// refuseForeign refuses files whose names say that they are not text, unless --skip-bad-files lets the maps skip them.
func refuseForeign(files []format.File, tuning spec.Tuning) error {
	if tuning.SkipFiles > 0 {
		return nil
	}
	return format.RefuseForeign(files)
}
