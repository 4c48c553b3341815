package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/jobfile"
	"github.com/shuffled/shuffled/internal/storage"
)

type submission struct {
	view
	key    string
	detach bool
	slips  []slip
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
	flags.StringVar(&s.key, "id", "", "give the job a `KEY`; a second submission with it attaches to the first")
	s.addFlags(flags)
	return command
}

func (s *submission) submit(cmd *cobra.Command, r *jobRequest) error {
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	if r.flags.Output == "" && !jobfile.Is(r.job) {
		return errNoOutput
	}
	if s.detach && s.report != "" {
		return refuse("--report needs the job's end, which --detach does not wait for: use `shuffled wait ID --report FILE` afterwards")
	}
	ctx, release := trapSignals(cmd.Context())
	defer release()
	site, err := clusterSite(ctx, config)
	if err != nil {
		return err
	}
	status, err := s.attachOrStart(ctx, site, r)
	// Nothing temporary is needed from here on, so a client that is killed leaves nothing.
	if err := errors.Join(err, site.close()); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil: // A signal came while the job was being accepted, and follow acts on it.
	case s.detach && s.json:
		return printJSON(status)
	case s.detach:
		_, err := fmt.Println(status.ID)
		return err
	}
	if status, err = s.follow(ctx, site, status.ID); err != nil {
		return err
	}
	return withRemedy(s.conclude(context.WithoutCancel(ctx), site.cluster, status), status.Failure, s.slips)
}

// attachOrStart looks for the key before it checks anything, since the first job may have made its output by now.
func (s *submission) attachOrStart(ctx context.Context, site *site, r *jobRequest) (api.Status, error) {
	if status, found := s.find(ctx, site); found {
		switch asked, err := storage.Resolve(r.flags.Output); {
		case r.flags.Output == "": // A job file names the output, and is not read.
			warn("no job was started: this --id is that of job %s, whose output is %s", status.ID, status.Output)
		case err == nil && asked != status.Output:
			warn("no job was started for %s: this --id is that of job %s, whose output is %s", asked, status.ID, status.Output)
		}
		return status, nil
	}
	status, err := s.start(ctx, site, r)
	if err != nil && !errors.Is(err, api.ErrNoCluster) {
		if twin, found := s.find(ctx, site); found { // It came in meanwhile, and took the output.
			return twin, nil
		}
	}
	return status, err
}

func (s *submission) start(ctx context.Context, site *site, r *jobRequest) (api.Status, error) {
	draft, err := site.draft(ctx, r)
	if err != nil {
		return api.Status{}, err
	}
	defer draft.Close()
	if draft.Job.Output.Path == "" {
		return api.Status{}, errNoOutput
	}
	draft.Job.Key, s.slips = s.key, findSlips(draft)
	return site.start(ctx, draft)
}

func (s *submission) find(ctx context.Context, site *site) (api.Status, bool) {
	if s.key == "" {
		return api.Status{}, false
	}
	status, err := site.Status(ctx, s.key)
	return status, err == nil && status.Key == s.key
}

var errNoOutput = refuse("submit needs a folder for the result: add -o DIR, or use `shuffled run`, which can print it")
