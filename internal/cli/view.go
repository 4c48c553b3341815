package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/client/advice"
	"github.com/shuffled/shuffled/internal/client/progress"
	"github.com/shuffled/shuffled/internal/spec"
)

// detailTimeout limits the wait for optional details of a job, such as its attempts and logs.
const detailTimeout = 3 * time.Second

// view holds the flags that say how a command shows the job that it waits for.
type view struct {
	json, quiet, logs bool
	statuses          bool
	report            reportFile
}

func (v *view) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&v.json, "json", false, "print the job's last status as JSON")
	flags.BoolVarP(&v.quiet, "quiet", "q", false, "show no progress and no summary, only warnings and errors")
	flags.BoolVar(&v.logs, "logs", false, "at the end, show what the job's own code printed")
	flags.BoolVar(&v.statuses, "statuses", false, "print each new status as a line of JSON, from which the Python package shows progress")
	flags.Lookup("statuses").Hidden = true
	v.report.addFlag(flags)
}

// jobJSON is what --json prints of a job.
type jobJSON struct {
	spec.Status
	Advice   []advice.Advice `json:"advice,omitempty"`
	Attempts []spec.Attempt  `json:"attempts,omitempty"`
}

func (v *view) follow(ctx context.Context, target *target, id string) (spec.Status, error) {
	display := progress.New(os.Stderr, v.quiet)
	defer display.Close()
	return target.await(ctx, id, v.observer(display), display.Note)
}

// observer returns the function that is given each new status of the job.
func (v *view) observer(display *progress.Display) func(spec.Status) {
	return func(status spec.Status) {
		if display.Update(status); v.statuses {
			_ = json.NewEncoder(os.Stdout).Encode(status) // The job goes on without a reader.
		}
	}
}

// showResult shows how a job ended, and returns the error that gives the command its exit status.
func (v *view) showResult(ctx context.Context, c jobClient, status spec.Status) error {
	details, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	var summary spec.Summary
	if v.json || !v.quiet {
		summary, _ = c.Summary(details, status.ID) // Without it, the summary has no times and less advice.
	}
	var attempts []spec.Attempt
	if v.logs || v.report != "" {
		attempts, _ = c.Attempts(details, status.ID) // The job's outcome is shown all the same.
	}
	if v.logs {
		_ = newLogPrinter(c, status.ID, os.Stderr, false).print(ctx, attempts) // There is nowhere to say that stderr failed.
	}
	if v.json {
		if err := printJSON(jobJSON{Status: status, Advice: advice.For(status, summary)}); err != nil {
			return err
		}
	}
	if status.State == spec.Succeeded && !v.quiet {
		progress.Summarize(os.Stderr, status, summary)
	} else if !v.quiet {
		progress.SummarizeCache(os.Stderr, status)
	}
	return errors.Join(progress.Outcome(status), v.report.write(ctx, c, status, attempts))
}
