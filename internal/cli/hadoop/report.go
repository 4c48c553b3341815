package hadoop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// The exit statuses of Hadoop's streaming client.
const (
	exitDone        = 0
	exitFailed      = 1 // a wrong command line, or a job that failed
	exitNotFound    = 2
	exitNotLaunched = 5
	exitInterrupted = 6
)

// Tools such as mrjob parse the log, so its shape and its words are Hadoop's.
const (
	clientLogger = "streaming.StreamJob"
	jobLogger    = "mapreduce.Job"
)

func (s *session) log(level, logger, message string) {
	stamp := strings.Replace(time.Now().Format("2006-01-02 15:04:05.000"), ".", ",", 1)
	fmt.Fprintf(s.Stderr, "%s %s %s: %s\n", stamp, level, logger, printable.Text(message))
}

// refuse logs why a job was not started.
func (s *session) refuse(err error) int {
	if missing, ok := errors.AsType[missingFile](err); ok {
		s.log("ERROR", clientLogger, "Error launching job , bad input path : "+missing.Error())
		return exitNotFound
	}
	s.log("ERROR", clientLogger, err.Error())
	return exitFailed
}

// run runs a job, logs its progress and its end, and returns the exit status.
func (s *session) run(ctx context.Context, draft *describe.Draft, output string) int {
	id, shown := s.conf["mapreduce.job.id"], ""
	status, err := s.Run(ctx, draft, func(status spec.Status) {
		if shown == "" {
			s.log("INFO", "impl.YarnClientImpl", "Submitted application application"+strings.TrimPrefix(id, "job"))
			s.log("INFO", jobLogger, "Running job: "+id)
			s.log("INFO", jobLogger, "Its ID in shuffled is "+status.ID)
		}
		if line := progressLine(status); line != shown {
			shown = line
			s.log("INFO", jobLogger, line)
		}
	})
	for _, warning := range status.Warnings {
		s.log("WARN", jobLogger, warning)
	}
	if err == nil && status.Failure != nil && status.Failure.Cause == spec.CauseRequest {
		err = status.Failure
	}
	switch {
	case status.State == spec.Succeeded:
		s.log("INFO", jobLogger, "Job "+id+" completed successfully")
		s.log("INFO", jobLogger, counterReport(status.Totals))
		s.log("INFO", clientLogger, "Output directory: "+output)
		return exitDone
	case ctx.Err() != nil || errors.Is(err, context.Canceled):
		s.log("ERROR", clientLogger, "Error monitoring job : interrupted")
		return exitInterrupted
	case err != nil:
		s.log("ERROR", clientLogger, "Error Launching job : "+reword(err.Error()))
		return exitNotLaunched
	}
	s.logFailure(id, status)
	return exitFailed
}

func (s *session) logFailure(id string, status spec.Status) {
	state := "KILLED"
	if failure := status.Failure; failure != nil && status.State == spec.Failed {
		state = "FAILED"
		var attempt spec.AttemptID
		if attempt.UnmarshalText([]byte(failure.Attempt)) == nil {
			s.log("INFO", jobLogger, fmt.Sprintf("Task Id : attempt%s_0, Status : FAILED", taskName(id, attempt.Task)))
		}
	}
	s.log("INFO", jobLogger, fmt.Sprintf("Job %s failed with state %s due to: %s", id, state, status.Error))
	s.log("INFO", jobLogger, counterReport(status.Totals))
	s.log("ERROR", clientLogger, "Job not successful!")
}

func progressLine(status spec.Status) string {
	var maps, reduces float64
	for _, step := range status.Steps {
		if step.State == spec.Succeeded || status.State == spec.Succeeded {
			step.MapProgress, step.CopyProgress, step.ReduceProgress = 1, 1, 1
		}
		if step.Reduces.Total == 0 {
			step.CopyProgress, step.ReduceProgress = 0, 0
		}
		maps += step.MapProgress
		reduces += (2*step.CopyProgress + step.ReduceProgress) / 3 // Hadoop's thirds: copy, merge, reduce
	}
	steps := float64(max(1, len(status.Steps)))
	return fmt.Sprintf(" map %d%% reduce %d%%", int(100*maps/steps), int(100*reduces/steps))
}

type shownCounter struct{ id, name string }

// counterGroups are the engine's counters as Hadoop shows them, trailing blanks included.
var counterGroups = []struct {
	name     string
	counters []shownCounter
}{
	{"Job Counters ", []shownCounter{
		{spec.NumFailedMaps, "Failed map tasks"}, {spec.NumFailedReduces, "Failed reduce tasks"},
		{spec.NumKilledMaps, "Killed map tasks"}, {spec.NumKilledReduces, "Killed reduce tasks"},
		{spec.TotalLaunchedMaps, "Launched map tasks"}, {spec.TotalLaunchedReduces, "Launched reduce tasks"},
		{spec.DataLocalMaps, "Data-local map tasks"},
	}},
	{"Map-Reduce Framework", []shownCounter{
		{spec.MapInputRecords, "Map input records"}, {spec.MapOutputRecords, "Map output records"},
		{spec.MapOutputBytes, "Map output bytes"}, {spec.MapOutputMaterializedBytes, "Map output materialized bytes"},
		{spec.CombineInputRecords, "Combine input records"}, {spec.CombineOutputRecords, "Combine output records"},
		{spec.ReduceInputGroups, "Reduce input groups"}, {spec.ReduceShuffleBytes, "Reduce shuffle bytes"},
		{spec.ReduceInputRecords, "Reduce input records"}, {spec.ReduceOutputRecords, "Reduce output records"},
		{spec.SpilledRecords, "Spilled Records"}, {spec.ShuffledMaps, "Shuffled Maps "},
		{spec.FailedShuffle, "Failed Shuffles"}, {spec.MergedMapOutputs, "Merged Map outputs"},
	}},
	{"File Input Format Counters ", []shownCounter{{spec.BytesRead, "Bytes Read"}}},
	{"File Output Format Counters ", []shownCounter{{spec.BytesWritten, "Bytes Written"}}},
}

func counterReport(totals spec.Totals) string {
	var report strings.Builder
	count := totals.UserCounters.Len()
	for _, group := range counterGroups {
		fmt.Fprintf(&report, "\n\t%s", group.name)
		for _, counter := range group.counters {
			fmt.Fprintf(&report, "\n\t\t%s=%d", counter.name, totals.Counters[counter.id])
		}
		count += len(group.counters)
	}
	for _, group := range slices.Sorted(maps.Keys(totals.UserCounters)) {
		fmt.Fprintf(&report, "\n\t%s", printable.Line(group))
		counters := totals.UserCounters[group]
		for _, name := range slices.Sorted(maps.Keys(counters)) {
			fmt.Fprintf(&report, "\n\t\t%s=%d", printable.Line(name), counters[name])
		}
	}
	return fmt.Sprintf("Counters: %d%s", count, report.String())
}

// rewordings turn our error messages into Hadoop's, which scripts look for, and drop advice about flags that Hadoop lacks.
var rewordings = []struct{ ours, hadoops string }{
	{`^the input pattern (.*) matches no files`, "Input Pattern $1 matches 0 files"},
	{`^the input (.*) does not exist`, "Input path does not exist: $1"},
	{`^the input (.*) matches no files but hidden ones`, "Input path does not exist: $1 matches only hidden files"},
	{`^the input folder .* holds (.*), which is not a file.*`,
		"Not a file: $1 (to read folders within folders, set mapreduce.input.fileinputformat.input.dir.recursive=true)"},
	{`^the output (.*) already exists(: choose another.*)?`, "Output directory $1 already exists"},
}

func reword(refusal string) string {
	for _, r := range rewordings {
		refusal = regexp.MustCompile(r.ours).ReplaceAllString(refusal, r.hadoops)
	}
	return refusal
}
