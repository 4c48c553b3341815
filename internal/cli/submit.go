package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/cli/jobfile"
	"github.com/shuffled/shuffled/internal/client/api"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/spec"
)

type submission struct {
	view
	key    string
	detach bool
	hints  []hint
}

func newSubmit() *cobra.Command {
	var s submission
	command := &cobra.Command{
		Use:   "submit JOB [INPUT...]",
		Short: "Run a job on a cluster",
		Long: "Run a job on a cluster, and wait for it. Ctrl-C cancels the job; if this command ends in any other way, the job goes on.\n" +
			"Every node must see the job's paths: use a shared folder, s3://, hdfs:// or node://.",
		Example: `  shuffled submit wordcount -i /shared/books -o /shared/counts --cluster 10.0.0.5
  shuffled submit ./myjob -i s3://logs/today -o s3://reports/today --id report-today --detach`,
	}
	flags := command.PersistentFlags()
	jobCommand(command, s.submit)
	flags.BoolVar(&s.detach, "detach", false, "print the job's ID once it is accepted, and return")
	flags.StringVar(&s.key, "id", "", "give the job a `KEY`; the same job with that key attaches to it, or runs anew if it failed; any other is refused")
	s.addFlags(flags)
	return command
}

func (s *submission) submit(ctx context.Context, _ *cobra.Command, config configs.Config, r *jobRequest) error {
	if r.flags.Output == "" && !jobfile.Is(r.job) {
		return errNoOutput
	}
	if s.detach && s.report != "" {
		return refuse("--report needs the job's end, which --detach does not wait for: use `shuffled wait ID --report FILE` afterwards")
	}
	target, err := clusterTarget(ctx, config)
	if err != nil {
		return err
	}
	status, err := s.attachOrStart(ctx, target, r)
	// Remove the temporary files before waiting, so that a client that is killed leaves none behind.
	if err := errors.Join(err, target.close()); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil: // A signal arrived while the job was being accepted: let follow handle it, even with --detach.
	case s.detach && s.json:
		return printJSON(status)
	case s.detach:
		_, err := fmt.Println(status.ID)
		return err
	}
	if status, err = s.follow(ctx, target, status.ID); err != nil {
		return err
	}
	return withHint(s.showResult(context.WithoutCancel(ctx), target.job, status), status.Failure, s.hints)
}

// attachOrStart starts the job, unless its key shows that it is running or has succeeded already.
func (s *submission) attachOrStart(ctx context.Context, target *target, r *jobRequest) (spec.Status, error) {
	draft, err := s.draft(ctx, target, r)
	if err != nil {
		return spec.Status{}, err
	}
	defer draft.Close()
	if draft.Job.Output.Path == "" {
		return spec.Status{}, errNoOutput
	}
	s.hints = findHints(draft)
	if s.key == "" {
		return target.start(ctx, draft)
	}
	if err := draft.Job.SetKey(s.key); err != nil {
		return spec.Status{}, err
	}
	status, err := startOnce(ctx, target, draft)
	if err == nil && status.ID != draft.Job.ID {
		printAttached(status)
	}
	return status, err
}

// draft builds the job's description. If the key is already in use it does not check the output, which the earlier job may have written.
func (s *submission) draft(ctx context.Context, target *target, r *jobRequest) (*describe.Draft, error) {
	if s.key != "" {
		if earlier, err := target.Status(ctx, s.key); err == nil && earlier.Key == s.key {
			return r.draft(ctx, target.dir, target.platforms, nil)
		}
	}
	return target.draft(ctx, r)
}

// startOnce starts the job unless its key names an earlier one. It looks for that job before it checks any path, since the earlier job may
// have written the output by now.
func startOnce(ctx context.Context, target *target, draft *describe.Draft) (spec.Status, error) {
	earlier, err := target.Repeated(ctx, draft.Job)
	if err != nil {
		return spec.Status{}, err
	} else if earlier != nil {
		return *earlier, nil
	}
	status, err := target.start(ctx, draft)
	if err != nil && !errors.Is(err, api.ErrNoCluster) {
		if other, _ := target.Repeated(ctx, draft.Job); other != nil { // The same job was submitted meanwhile, and claimed the output.
			return *other, nil
		}
	}
	return status, err
}

func printAttached(job spec.Status) {
	outcome := "is " + string(job.State)
	if job.State.Ended() {
		outcome = fmt.Sprintf("%s at %s", job.State, job.Ended.Local().Format(time.DateTime))
	}
	fmt.Fprintf(os.Stderr, "Attached to job %s, which was submitted with this --id at %s and %s. No new job was started.\n",
		job.ID, job.Submitted.Local().Format(time.DateTime), outcome)
}

var errNoOutput = refuse("submit needs a folder for the result: add -o DIR, or use `shuffled run`, which can print it")
