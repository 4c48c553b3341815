package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/client/advice"
	"github.com/shuffled/shuffled/internal/client/progress"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// shownAttempts is how many attempts `status` lists unless it is asked for all.
const shownAttempts = 20

func newStatus() *cobra.Command {
	var asJSON, all bool
	var report reportFile
	command := &cobra.Command{
		Use:               "status ID",
		Short:             "Show a job's steps, attempts and counters",
		Args:              exactArgs(1),
		ValidArgsFunction: completeJobs(false),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			status, err := c.Status(ctx, args[0])
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, detailTimeout)
			defer cancel()
			summary, err := c.Summary(ctx, status.ID)
			var attempts []spec.Attempt
			if err == nil && (!asJSON || all || report != "") {
				attempts, err = c.Attempts(ctx, status.ID)
			}
			if err != nil {
				warn("the attempts are missing: %v", err)
			}
			if err := report.write(context.WithoutCancel(ctx), c, status, attempts); err != nil {
				return err
			}
			if !asJSON {
				return printStatus(status, summary, attempts, all)
			}
			job := jobJSON{Status: status, Advice: advice.For(status, summary)}
			if all {
				job.Attempts = attempts
			}
			return printJSON(job)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(&all, "all", false, "list every attempt, in JSON too")
	report.addFlag(command.Flags())
	return command
}

func printStatus(status spec.Status, summary spec.Summary, attempts []spec.Attempt, all bool) error {
	progress.Summarize(os.Stdout, status, summary)
	for _, warning := range status.Warnings {
		fmt.Println("warning:", printable.Line(warning))
	}
	if status.Error != "" {
		fmt.Println("error:", printable.Text(status.Error))
	}
	return errors.Join(printSteps(status.Steps), printAttempts(attempts, all), printCounters(status.Totals))
}

func printSteps(steps []spec.StepStatus) error {
	fmt.Println()
	table := newTable("STEP", "NAME", "STATE", "INPUT", "MAPS", "REDUCES")
	for i, step := range steps {
		table.row(fmt.Sprint(i), step.Name, string(step.State), spec.Size(step.InputBytes).String(), fraction(step.Maps), fraction(step.Reduces))
	}
	return table.print()
}

func printAttempts(attempts []spec.Attempt, all bool) error {
	if len(attempts) == 0 {
		return nil
	}
	shown := attempts
	if !all {
		shown = notable(attempts)
	}
	fmt.Println()
	table := newTable("ATTEMPT", "NODE", "STATE", "TIME", "NOTE")
	for _, a := range shown {
		table.row(a.ID.String(), a.Node, string(a.State), printable.Elapsed(a.Started, a.Ended), note(a))
	}
	err := table.print()
	if len(shown) < len(attempts) {
		fmt.Printf("and %d more, which --all lists\n", len(attempts)-len(shown))
	}
	return err
}

// notable picks failed attempts first, then lost and running ones, then the slowest, and keeps them in their order.
func notable(attempts []spec.Attempt) []spec.Attempt {
	rank := map[spec.State]int{spec.Failed: -3, spec.Lost: -2, spec.Running: -1}
	picked := slices.SortedStableFunc(slices.Values(attempts), func(a, b spec.Attempt) int {
		if order := rank[a.State] - rank[b.State]; order != 0 || a.State == spec.Running {
			return order
		}
		return int(b.Ended.Sub(b.Started) - a.Ended.Sub(a.Started))
	})
	picked = picked[:min(len(picked), shownAttempts)]
	slices.SortStableFunc(picked, func(a, b spec.Attempt) int { return a.Started.Compare(b.Started) })
	return picked
}

func note(a spec.Attempt) string {
	var notes []string
	if a.Speculative {
		notes = append(notes, "speculative")
	}
	if a.State == spec.Running {
		notes = append(notes, strings.TrimSpace(fmt.Sprintf("%s %.0f%% %s", a.Progress.Phase, 100*a.Progress.Done, a.Progress.Status)))
	}
	if a.Failure != nil {
		first, _, _ := strings.Cut(a.Failure.Message, "\n")
		notes = append(notes, first)
	}
	return strings.Join(notes, "; ")
}

func printCounters(totals spec.Totals) error {
	fmt.Println()
	table := newTable("COUNTER", "VALUE")
	for _, id := range slices.Sorted(maps.Keys(totals.Counters)) {
		if n := totals.Counters[id]; n != 0 {
			table.row(id, humanize.Comma(n))
		}
	}
	for _, group := range slices.Sorted(maps.Keys(totals.UserCounters)) {
		for _, name := range slices.Sorted(maps.Keys(totals.UserCounters[group])) {
			table.row(group+": "+name, humanize.Comma(totals.UserCounters[group][name]))
		}
	}
	return table.print()
}

func newProfile() *cobra.Command {
	kinds := []string{"cpu", "heap", "allocs", "goroutine"}
	var kind string
	var over time.Duration
	command := &cobra.Command{
		Use:               "profile NODE",
		Short:             "Print a profile of a node's own process, for go tool pprof",
		Example:           "  shuffled profile n1 --for 30s > n1.pprof\n  shuffled profile n1 --kind heap > n1.pprof",
		Args:              exactArgs(1),
		ValidArgsFunction: completeNodes(),
		PreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains(kinds, kind) {
				return refuse("unknown profile %q: %sThe kinds are %s", kind, suggest(kind, kinds), strings.Join(kinds, ", "))
			}
			if progress.IsTerminal(os.Stdout) {
				return refuse("a profile is binary: send it to a file, as with > node.pprof")
			}
			if kind == "cpu" && over <= 0 {
				over = 10 * time.Second
			}
			return nil
		},
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			profile, err := c.Profile(ctx, args[0], kind, over)
			if err == nil {
				_, err = os.Stdout.Write(profile)
			}
			return err
		}),
	}
	command.Flags().StringVar(&kind, "kind", "cpu", "take this `KIND` of profile: "+strings.Join(kinds, ", "))
	command.Flags().DurationVar(&over, "for", 0, "measure for `TIME` (default: 10s for cpu; the others tell of the node's whole life)")
	return command
}
