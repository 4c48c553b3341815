package plan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/reuse"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// stepInputs are the files that a step reads. What a job brought as a blob lies at another path on every node,
// so it goes by a name that holds on all of them, and that means something to the user.
type stepInputs struct {
	*store.Client
	job   *spec.Job
	step  int
	blobs map[string]string // by that name, the file
	names map[spec.Hash]string
	steps map[string]int // by its folder, each earlier step that is read
	// leftOut are the paths that list came across but that are not read.
	leftOut []string
	// listed is what list has found, so that an expanded step is planned on the same files without listing them again.
	listed   []format.File
	listedAt time.Time
	// budget counts the user's files against the plan task's memory.
	budget store.ListBudget
}

// newStepInputs returns the inputs of a job's step.
func newStepInputs(stores *store.Client, job *spec.Job, step int, blobs string) *stepInputs {
	s := &stepInputs{
		Client: stores, job: job, step: step,
		blobs: map[string]string{}, names: map[spec.Hash]string{}, steps: map[string]int{},
	}
	for _, input := range job.Steps[step].Inputs {
		if input.Blob == "" || s.names[input.Blob] != "" {
			continue
		}
		name := format.PipeName + ")"
		if len(s.names) > 0 {
			name = fmt.Sprintf("%s %d)", format.PipeName, len(s.names)+1)
		}
		s.names[input.Blob], s.blobs[name] = name, store.Join(blobs, string(input.Blob))
	}
	return s
}

// list returns all that the step reads: the user's files by path, and then earlier steps' parts, step by step.
// Paths must not decide the order of those: they lie within the output, and the split size may set their number.
// So a step that is read twice is read whole, and then whole again. Every call returns the same slice.
func (s *stepInputs) list(ctx context.Context) ([]format.File, error) {
	if s.listed != nil {
		return s.listed, nil
	}
	var own []spec.Input
	earlier := make([][]spec.Input, len(s.job.Steps))
	for _, input := range s.job.Steps[s.step].Inputs {
		if input.From == "" {
			input.Path = cmp.Or(s.names[input.Blob], input.Path)
			own = append(own, input)
			continue
		}
		from := stepNamed(s.job.Steps[:s.step], input.From)
		if from < 0 {
			return nil, spec.Failf(spec.CauseRequest, "the job has no step named %q", input.From)
		}
		input.Path = commit.New(s.Client, s.job).StepDir(from)
		s.steps[input.Path] = from
		input.Format.Kind = cmp.Or(input.Format.Kind, s.job.Steps[from].Write.Kind)
		if kind := input.Format.Kind; input.Format.Verbatim && (kind == spec.CSV || kind == spec.TSV || kind == spec.JSONL) {
			input.Format.Delimiter = "" // It was set while the earlier step's format was not known yet.
		}
		if written := s.job.Steps[from].Write.Kind; written == spec.CSV || written == spec.TSV {
			input.Format.Verbatim = true // The parts have a header and the standard dialect, so nothing need be detected.
		}
		earlier[from] = append(earlier[from], input)
	}
	s.budget = store.NewListBudget(ctx)
	all, err := format.Expand(ctx, s, own)
	if err != nil {
		return nil, err
	} else if err := s.budget.Err(); err != nil {
		return nil, err
	}
	for _, input := range slices.Concat(earlier...) {
		parts, err := format.Expand(ctx, s, []spec.Input{input})
		if err != nil {
			return nil, err
		}
		all = append(all, parts...)
	}
	if s.job.Cache != nil {
		reuse.MarkSplits(all)
	}
	s.listed, s.listedAt = all, time.Now()
	return all, nil
}

// leftOutWarning names the paths that list left out and that no other input reads. It returns "" if there are none.
func (s *stepInputs) leftOutWarning(read []format.File) string {
	if len(s.leftOut) == 0 {
		return ""
	}
	left := map[string]bool{}
	for _, path := range s.leftOut {
		left[path] = true
	}
	for _, file := range read {
		for path := file.Path; path != store.Dir(path); path = store.Dir(path) {
			delete(left, path)
		}
	}
	paths := slices.Sorted(maps.Keys(left))
	if len(paths) == 0 {
		return ""
	}
	names := paths[0]
	for i, path := range paths[1:] {
		if len(names)+len(path) > task.MaxWarning/2 {
			names += fmt.Sprintf(" and %d more", len(paths)-1-i)
			break
		}
		names += ", " + path
	}
	return "left out of the input: " + names + " (folders and patterns pass over names that start with _ or ., and ** over links to folders: " +
		"to read one, name it exactly)"
}

// stepNamed returns the position of the last step of that name, or -1.
func stepNamed(steps []spec.Step, name string) int {
	for i, step := range slices.Backward(steps) {
		if step.Name == name {
			return i
		}
	}
	return -1
}

// Expand implements format.Store.
func (s *stepInputs) Expand(ctx context.Context, input string, selection store.Selection) ([]store.File, error) {
	if step, ok := s.steps[input]; ok {
		return commit.New(s.Client, s.job).StepFiles(ctx, step)
	}
	path, ok := s.blobs[input]
	if !ok {
		selection.LeftOut = func(path string) { s.leftOut = append(s.leftOut, path) }
		selection.Keep = s.budget.Admit
		return s.Client.Expand(ctx, input, selection)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", input, err)
	}
	return []store.File{{Path: input, Size: info.Size(), Digest: store.Base(path)}}, nil
}

// Open implements format.Store.
func (s *stepInputs) Open(ctx context.Context, file store.File, offset, expect int64) (io.ReadCloser, error) {
	path, ok := s.blobs[file.Path]
	if !ok {
		return s.Client.Open(ctx, file, offset, expect)
	}
	blob, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file.Path, err)
	}
	if _, err := blob.Seek(offset, io.SeekStart); err != nil {
		blob.Close()
		return nil, fmt.Errorf("reading %s: %w", file.Path, err)
	}
	return blob, nil
}
