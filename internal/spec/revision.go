package spec

import (
	"maps"
	"slices"
	"time"
)

// Revision is a change to a running job's steps. A task returns it in its Result, and it takes effect if that attempt wins.
type Revision struct {
	// Description is the blob that holds the whole revised job.
	Description Hash `json:"description"`
	// Steps take the place of the task's own step. If the task is a plan, its Result also holds the plan of the first of them.
	// If it is a map or a reducer, its step's work is discarded: that step stays in the list as Replaced, and these follow it.
	Steps []StepRules `json:"steps"`
}

// StepRules is what the scheduler needs to know of a step.
type StepRules struct {
	Name    string `json:"name"`
	Builtin string `json:"builtin,omitempty"`
	// Platforms are those for which the step has a binary. A built-in job has none, and runs anywhere.
	Platforms         []string      `json:"platforms,omitempty"`
	MapAttempts       int           `json:"map_attempts"`
	ReduceAttempts    int           `json:"reduce_attempts"`
	MapSpeculative    bool          `json:"map_speculative,omitempty"`
	ReduceSpeculative bool          `json:"reduce_speculative,omitempty"`
	StorageWait       time.Duration `json:"storage_wait_ns"`
	SkipRecords       int           `json:"skip_records,omitempty"`
	SkipFiles         int           `json:"skip_files,omitempty"`
}

func (j *Job) Rules() ([]StepRules, error) {
	rules := make([]StepRules, len(j.Steps))
	for i, step := range j.Steps {
		tuning, err := j.Tuning(i)
		if err != nil {
			return nil, Failf(CauseRequest, "%v", err)
		}
		rules[i] = StepRules{
			Name: step.Name, Builtin: step.Program.Builtin, Platforms: slices.Sorted(maps.Keys(step.Program.Binaries)),
			MapAttempts: tuning.MapAttempts, ReduceAttempts: tuning.ReduceAttempts,
			MapSpeculative: tuning.MapSpeculative, ReduceSpeculative: tuning.ReduceSpeculative,
			StorageWait: tuning.StorageWait, SkipRecords: tuning.SkipRecords, SkipFiles: tuning.SkipFiles,
		}
	}
	return rules, nil
}

// TaskStep returns the number by which task IDs refer to s.Steps[i]. It is larger than i once a step has been restarted.
func (s *Status) TaskStep(i int) int {
	number := i
	for _, step := range s.Steps[:i+1] {
		number += step.Restarts
	}
	return number
}
