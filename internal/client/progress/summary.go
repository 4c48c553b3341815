package progress

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/client/advice"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// Summarize writes a few lines on where a job stands, what it has done and what would make it faster.
// The summary of its attempts may be incomplete.
func Summarize(out io.Writer, status spec.Status, attempts spec.Summary) {
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(out, "  %-8s %s\n", label, printable.Line(text))
		}
	}
	fmt.Fprintln(out, printable.Line(headline(status)))
	if !status.State.Ended() {
		row("now", plainLine(status, &rateMeters{}, time.Time{}))
	}
	if len(status.Steps) > 0 {
		row("read", read(status.Steps[0]))
		row("wrote", wrote(status.Steps[len(status.Steps)-1]))
	}
	row("rows", rowsLeftOut(status.Counters))
	row("similar", similarities(status.UserCounters[spec.SimilarityGroup]))
	clusters := status.UserCounters[spec.ClustersGroup]
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		_, words, _ := strings.Cut(name, " ") // after the cluster's rank
		row("cluster", printable.Count(clusters[name], "row")+": "+words)
	}
	row("shuffle", shuffled(status.Counters))
	row("tasks", tasks(status.Totals, attempts))
	SummarizeCache(out, status)
	row("time", timeByPhase(attempts.Phases))
	row("output", status.Output)
	for _, a := range advice.For(status, attempts) {
		if len(status.Steps) > 1 {
			a.Text = "(" + a.Step + ") " + a.Text
		}
		row("advice", a.Text)
	}
}

// SummarizeCache writes the summary's lines on what each step took from the cache, if the job has one.
func SummarizeCache(out io.Writer, status spec.Status) {
	for _, step := range status.Steps {
		use := step.CacheUse()
		if use == "" {
			continue
		} else if len(status.Steps) > 1 {
			use = "(" + step.Name + ") " + use
		}
		fmt.Fprintf(out, "  %-8s %s\n", "cache", printable.Line(use))
	}
}

func headline(status spec.Status) string {
	if !status.State.Ended() {
		return fmt.Sprintf("%s is %s (job %s)", status.Name, status.State, status.ID)
	}
	outcome := map[spec.State]string{spec.Succeeded: "succeeded in", spec.Failed: "failed after", spec.Cancelled: "was cancelled after"}
	return fmt.Sprintf("%s %s %s (job %s)", status.Name, outcome[status.State], printable.Duration(status.Ended.Sub(status.Submitted)), status.ID)
}

// list joins the phrases whose number is not zero.
type list []string

func (l *list) add(n int64, phrase string) {
	if n > 0 {
		*l = append(*l, phrase)
	}
}

func (l *list) count(n int64, noun, rest string) { l.add(n, printable.Count(n, noun)+rest) }

func (l list) String() string { return strings.Join(l, ", ") }

func read(step spec.StepStatus) string {
	c := step.Counters
	l := list{printable.Count(c[spec.MapInputRecords], "record"), spec.Size(c[spec.BytesRead]).String()}
	l.count(c[spec.SkippedRecords], "bad record", " skipped")
	l.count(c[spec.SkippedFiles], "bad file", " skipped")
	return l.String()
}

func wrote(step spec.StepStatus) string {
	if step.State != spec.Succeeded {
		return ""
	}
	return list{printable.Count(step.Written(), "record"), spec.Size(step.Counters[spec.BytesWritten]).String()}.String()
}

func rowsLeftOut(c spec.Counters) string {
	var l list
	l.count(c[spec.BlankRows], "row", " of bare separators left out")
	l.count(c[spec.FilteredRows], "row", " left out by --where")
	l.count(c[spec.RemovedRows], "duplicate", " removed")
	l.count(c[spec.UnmatchedLeftRows], "left row", " without a match")
	l.count(c[spec.UnmatchedRightRows], "right row", " without a match")
	return l.String()
}

func similarities(histogram spec.Counters) string {
	var l list
	for _, bin := range slices.Sorted(maps.Keys(histogram)) {
		l = append(l, fmt.Sprintf("%s: %d", bin, histogram[bin]))
	}
	return l.String()
}

func shuffled(c spec.Counters) string {
	var l list
	l.add(c[spec.ReduceShuffleBytes], spec.Size(c[spec.ReduceShuffleBytes]).String())
	l.add(c[spec.RemoteShuffleBytes], spec.Size(c[spec.RemoteShuffleBytes]).String()+" of it between nodes")
	l.count(c[spec.MapSpills], "spill", "")
	l.count(c[spec.MemoryToDiskMerges]+c[spec.DiskToDiskMerges], "merge", " to disk")
	if perByte := float64(c[spec.ScratchBytes]) / float64(max(c[spec.BytesRead], 1)); perByte >= 0.5 && c[spec.BytesRead] >= 1<<20 {
		l = append(l, fmt.Sprintf("%.1f bytes to scratch for each byte read", perByte))
	}
	return l.String()
}

func tasks(t spec.Totals, attempts spec.Summary) string {
	l := list{printable.Count(t.Maps.Total, "map"), printable.Count(t.Reduces.Total, "reducer")}
	failed, stopped := attempts.Unsuccessful(t.Counters)
	l.count(failed, "attempt", " failed")
	l.count(stopped, "attempt", " stopped or lost")
	return l.String()
}

func timeByPhase(spent map[spec.Phase]time.Duration) string {
	var l list
	for _, phase := range []spec.Phase{spec.PhaseMap, spec.PhaseSpill, spec.PhaseCopy, spec.PhaseMerge, spec.PhaseReduce} {
		l.add(spent[phase].Milliseconds(), string(phase)+" "+printable.Duration(spent[phase]))
	}
	if l == nil {
		return ""
	}
	return l.String() + " (all tasks together)"
}

// Outcome returns the error that tells the user how a job ended, or nil if it succeeded.
func Outcome(status spec.Status) error {
	switch {
	case status.State == spec.Succeeded:
		return nil
	case status.State == spec.Cancelled:
		return fmt.Errorf("job %s was cancelled, and wrote no output", status.ID)
	case status.Failure == nil:
		return errors.New(status.Error)
	case status.Failure.Cause == spec.CauseRequest:
		return status.Failure
	}
	return fmt.Errorf("%s failed (job %s): %w", printable.Line(status.Name), status.ID, status.Failure)
}
