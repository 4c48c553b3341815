package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

const followEvery = 500 * time.Millisecond

func newLogs() *cobra.Command {
	var tasks []string
	var follow, raw bool
	command := &cobra.Command{
		Use:   "logs ID",
		Short: "Show what a job's own code printed, from every node",
		Example: `  shuffled logs ID --task map-3         every attempt of one task
  shuffled logs ID --task 1-reduce -f   the reducers of step 1, as they run`,
		Args:              exactArgs(1),
		ValidArgsFunction: completeJobs(false),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			wanted, err := parseTasks(tasks)
			if err != nil {
				return err
			}
			status, err := c.Status(ctx, args[0])
			if err != nil {
				return err
			}
			return showLogs(ctx, c, newLogPrinter(c, status.ID, os.Stdout, raw), wanted, follow)
		}),
	}
	command.Flags().StringSliceVar(&tasks, "task", nil, "show only `TASK,...`: a kind (map), a task (map-3) or an attempt (0-map-00003-1.7)")
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the job ends")
	command.Flags().BoolVar(&raw, "raw", false, "print the exact bytes, terminal escapes included, and no headings")
	return command
}

func parseTasks(texts []string) ([]spec.TaskFilter, error) {
	var filters []spec.TaskFilter
	for _, text := range texts {
		filter, ok := spec.ParseTaskFilter(text)
		if !ok {
			return nil, refuse("--task %s names no task: write it like map, reduce-3 or 0-map-00012, as `shuffled status` shows them", text)
		}
		filters = append(filters, filter)
	}
	return filters, nil
}

func showLogs(ctx context.Context, c cluster, p *logPrinter, wanted []spec.TaskFilter, follow bool) error {
	for {
		// Get the status before the logs: if the job has ended by then, this round reads the logs to their end.
		status, err := c.Status(ctx, p.job)
		if err != nil {
			return err
		}
		attempts, err := p.source.Attempts(ctx, p.job)
		if err != nil {
			return err
		}
		attempts = slices.DeleteFunc(attempts, func(a spec.Attempt) bool {
			return len(wanted) > 0 && !slices.ContainsFunc(wanted, func(f spec.TaskFilter) bool { return f.Matches(a.ID) })
		})
		if err := p.print(ctx, attempts); err != nil {
			return err
		}
		switch {
		case follow && !status.State.Ended():
			time.Sleep(followEvery)
		case len(attempts) == 0 && len(wanted) > 0:
			return refuse("no attempt matches --task: `shuffled status %s --all` lists them", p.job)
		case len(p.offsets) == 0:
			fmt.Fprintln(os.Stderr, "The tasks have printed nothing on the nodes that answer.")
			return nil
		default:
			return nil
		}
	}
}

// logPrinter prints what is new in attempts' logs, with a heading wherever the attempt changes.
type logPrinter struct {
	source jobClient
	job    string
	out    *bufio.Writer
	raw    bool

	offsets  map[spec.AttemptID]int64
	finished map[spec.AttemptID]bool
	current  spec.AttemptID
	midLine  bool
}

func newLogPrinter(c jobClient, job string, out io.Writer, raw bool) *logPrinter {
	return &logPrinter{source: c, job: job, out: bufio.NewWriter(out), raw: raw, offsets: map[spec.AttemptID]int64{}, finished: map[spec.AttemptID]bool{}}
}

func (p *logPrinter) print(ctx context.Context, attempts []spec.Attempt) error {
	silent := map[string]bool{}
	for _, attempt := range attempts {
		if p.finished[attempt.ID] || silent[attempt.Node] {
			continue
		}
		text, err := p.source.Log(ctx, p.job, attempt, p.offsets[attempt.ID])
		if err != nil {
			silent[attempt.Node] = true
			warn("logs on %s are missing: %v", attempt.Node, err)
			continue
		}
		p.finished[attempt.ID] = attempt.State.Ended()
		if len(text) > 0 {
			p.offsets[attempt.ID] += int64(len(text))
			p.write(attempt, string(text))
		}
		if p.midLine && p.current == attempt.ID && attempt.State.Ended() {
			p.endLine()
		}
		if err := p.out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (p *logPrinter) write(attempt spec.Attempt, text string) {
	if p.raw {
		fmt.Fprint(p.out, text)
		return
	}
	if p.current != attempt.ID {
		p.endLine()
		fmt.Fprintf(p.out, "==> %s on %s (%s) <==\n", attempt.ID, printable.Line(attempt.Node), attempt.State)
	}
	fmt.Fprint(p.out, printable.Text(text))
	p.current, p.midLine = attempt.ID, text[len(text)-1] != '\n'
}

func (p *logPrinter) endLine() {
	if p.midLine {
		fmt.Fprintln(p.out)
	}
	p.midLine = false
}
