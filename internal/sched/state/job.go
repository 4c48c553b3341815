package state

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// Job is an accepted job that has not ended.
type Job struct {
	ID        string `json:"id"`
	Spec      `json:"spec"`
	Submitted time.Time `json:"submitted"`
	Started   time.Time `json:"started,omitzero"`
	// Current is the index of the running step. Progress has one entry for each step.
	Current   int             `json:"current"`
	Progress  []Step          `json:"progress"`
	Committed bool            `json:"committed,omitempty"`
	Stop      *Stop           `json:"stop,omitempty"`
	Warnings  []string        `json:"warnings,omitempty"`
	Elections []spec.Election `json:"elections,omitempty"`
	// Restarting is set from an upgrade of the cluster until an abort task has removed the parts that the earlier version staged.
	Restarting bool `json:"restarting,omitempty"`
	// Original holds the description and the steps as they were submitted, once a task has revised them.
	Original *spec.Revision `json:"original,omitempty"`

	ended time.Time
}

// Step is the progress of one step.
type Step struct {
	Plan   *spec.Plan `json:"plan,omitempty"`
	Ranges spec.Hash  `json:"ranges,omitempty"`
	// Maps and Reduces hold the winners until the step is published.
	Maps    *Winners `json:"maps,omitempty"`
	Reduces *Winners `json:"reduces,omitempty"`
	// Epoch rises when a rerun of a map produces other records than its earlier winner did. All reducers must then start over.
	Epoch int  `json:"epoch,omitempty"`
	Sums  Sums `json:"sums"`
	// DiscardedMaps and DiscardedReduces count the attempts that won, but were later replaced by a rerun or by a new epoch.
	DiscardedMaps    int `json:"unseated_maps,omitempty"`
	DiscardedReduces int `json:"unseated_reduces,omitempty"`
	// RestoredMaps and RestoredReduces count the winners that took their output from the cache. They are not shown as launched.
	RestoredMaps    int `json:"restored_maps,omitempty"`
	RestoredReduces int `json:"restored_reduces,omitempty"`
	// Crashes holds, by task, the attempts that were running when their node died.
	Crashes map[string][]spec.AttemptID `json:"crashes,omitempty"`
	// Warnings are those of the job's warnings that came from this step's maps and reducers.
	Warnings []string `json:"warnings,omitempty"`
	// Replaced marks a step whose work was discarded. It holds nothing else, and no status shows it.
	Replaced bool `json:"replaced,omitempty"`
}

// Step returns the progress of the current step.
func (j *Job) Step() *Step { return &j.Progress[j.Current] }

// Rules returns the scheduling rules of the current step.
func (j *Job) Rules() *spec.StepRules { return &j.Steps[j.Current] }

// OnLastStep reports whether the current step writes the job's output.
func (j *Job) OnLastStep() bool { return j.Current == len(j.Steps)-1 }

// Stage is the first kind of task in the current step that still lacks a winner.
func (j *Job) Stage() spec.Kind {
	switch step := j.Step(); {
	case j.Stop != nil || j.Restarting:
		return spec.KindAbort
	case step.Plan == nil:
		return spec.KindPlan
	case step.Plan.Sampled && step.Ranges == "":
		return spec.KindSample
	case step.Maps.Len() < step.Plan.Maps:
		return spec.KindMap
	case step.Reduces.Len() < step.Plan.Reducers:
		return spec.KindReduce
	default:
		return spec.KindPublish
	}
}

// CanWin reports whether a proposed win would be accepted. A stale or duplicate one is not.
func (j *Job) CanWin(win Win) bool {
	task, step, stage := win.Attempt.Task, j.Step(), j.Stage()
	if task.Step != j.Current || j.Started.IsZero() {
		return false
	}
	switch task.Kind {
	case spec.KindMap:
		if stage != spec.KindMap && stage != spec.KindReduce || task.Index >= step.Plan.Maps {
			return false
		}
		return !step.Maps.Has(task.Index) || win.Replaces != nil && *win.Replaces == step.Maps.Get(task.Index).Attempt
	case spec.KindReduce:
		return stage == spec.KindReduce && task.Index < step.Plan.Reducers && !step.Reduces.Has(task.Index) && win.Epoch == step.Epoch
	case spec.KindPublish:
		return stage == spec.KindPublish && (j.Committed || !j.OnLastStep())
	default:
		return stage == task.Kind
	}
}

func (j *Job) win(win Win) {
	kind, result := win.Attempt.Task.Kind, win.Result
	if result.Revision != nil && kind != spec.KindPlan {
		j.restartStep(result.Revision)
		return
	} else if result.Revision != nil {
		j.expand(result.Revision)
	}
	step, before := j.Step(), len(j.Warnings)
	for _, warning := range result.Warnings {
		j.warn(warning)
	}
	if kind != spec.KindPlan {
		step.Warnings = append(step.Warnings, j.Warnings[before:]...)
	}
	switch kind {
	case spec.KindPlan:
		step.Plan = &result.Plan
		step.Sums.add(result.Counters, nil)
	case spec.KindSample:
		step.Ranges = result.Ranges
	case spec.KindMap:
		step.discardMapWinner(win.Attempt.Task.Index, result.Output.Digest)
		step.recordWinner(&step.Maps, win)
		if result.Cached {
			step.RestoredMaps++
		}
	case spec.KindReduce:
		step.recordWinner(&step.Reduces, win)
		if result.Cached {
			step.RestoredReduces++
		}
	case spec.KindPublish:
		step.Maps, step.Reduces, step.Crashes, step.Plan.Local = nil, nil, nil, nil
		j.Current++
	case spec.KindAbort:
		j.Restarting = false
	}
}

func (s *Step) recordWinner(winners **Winners, win Win) {
	if *winners == nil {
		*winners = &Winners{}
	}
	(*winners).put(Winner{
		Attempt:      win.Attempt,
		Node:         win.Node,
		Output:       win.Result.Output,
		Receipt:      win.Result.Receipt,
		contribution: s.Sums.add(win.Result.Counters, win.Result.UserCounters),
	})
}

// discardMapWinner subtracts the counters of a map's earlier winner, if it has one. If the new winner's records have another digest, it
// also discards all finished reducers and starts a new epoch.
func (s *Step) discardMapWinner(index int, digest uint64) {
	if !s.Maps.Has(index) {
		return
	}
	earlier := s.Maps.Get(index)
	s.Sums.remove(earlier.contribution)
	s.DiscardedMaps++
	if earlier.Output.Digest != digest {
		for reducer := range s.Reduces.All {
			s.Sums.remove(reducer.contribution)
		}
		s.DiscardedReduces += s.Reduces.Len()
		s.Reduces = nil
		s.Epoch++
	}
}

func (s *Step) crash(id spec.AttemptID) {
	if s.Crashes == nil {
		s.Crashes = map[string][]spec.AttemptID{}
	}
	if task := id.Task.String(); !slices.Contains(s.Crashes[task], id) {
		s.Crashes[task] = append(s.Crashes[task], id)
	}
}

func (j *Job) warn(warning string) {
	const kept = 10
	if len(j.Warnings) < kept && !slices.Contains(j.Warnings, warning) {
		j.Warnings = append(j.Warnings, warning)
	}
}

// Receipts lists the receipts of the current step's staged parts, in task order.
func (j *Job) Receipts() []string {
	winners := j.Step().Reduces
	if j.Step().Plan.Reducers == 0 {
		winners = j.Step().Maps
	}
	receipts := make([]string, 0, winners.Len())
	for winner := range winners.All {
		receipts = append(receipts, winner.Receipt)
	}
	return receipts
}

func (j *Job) requiredBlobs() []spec.Hash {
	if !j.ended.IsZero() {
		return nil
	}
	blobs := append([]spec.Hash{j.Description}, j.Blobs...)
	if j.Original != nil {
		blobs = append(blobs, j.Original.Description)
	}
	if plan := j.Step().Plan; plan != nil {
		blobs = append(blobs, plan.Blob)
	}
	if ranges := j.Step().Ranges; ranges != "" {
		blobs = append(blobs, ranges)
	}
	return blobs
}

// expand puts a revision's steps in the place of the current step, which has no plan yet. Later steps have not begun,
// so nothing refers to their numbers.
func (j *Job) expand(revision *spec.Revision) {
	j.revise(revision.Description, slices.Concat(j.Steps[:j.Current], revision.Steps, j.Steps[j.Current+1:]))
}

// restartStep discards the current step's work, and goes on to the revision's steps. The old step keeps its place in the
// list, so that its attempts, which may still be running, carry another step number than the new ones and cannot win.
func (j *Job) restartStep(revision *spec.Revision) {
	discarded := j.Step().Warnings
	j.Warnings = slices.DeleteFunc(j.Warnings, func(warning string) bool { return slices.Contains(discarded, warning) })
	*j.Step() = Step{Replaced: true}
	j.Current++
	j.revise(revision.Description, slices.Concat(j.Steps[:j.Current], revision.Steps, j.Steps[j.Current:]))
}

func (j *Job) revise(description spec.Hash, steps []spec.StepRules) {
	if j.Original == nil {
		j.Original = &spec.Revision{Description: j.Description, Steps: j.Steps}
	}
	j.Progress = append(j.Progress, make([]Step, len(steps)-len(j.Steps))...)
	j.Description, j.Steps = description, steps
}

// Totals returns the counters and warnings of the current step.
func (j *Job) Totals() *spec.Result {
	totals := j.stepStatus(j.Current).Totals
	return &spec.Result{Counters: totals.Counters, UserCounters: totals.UserCounters, Warnings: slices.Clone(j.Step().Warnings)}
}

// PreviousTotals returns the totals of the step that was finished last, or nil before any is.
func (j *Job) PreviousTotals() *spec.Totals {
	for i := j.Current - 1; i >= 0; i-- {
		if !j.Progress[i].Replaced {
			return new(j.stepStatus(i).Totals)
		}
	}
	return nil
}
