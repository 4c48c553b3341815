package describe

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/plan"
	"github.com/shuffled/shuffled/internal/spec"
)

// checkedInputs is how many input files a node must see as the client does.
const checkedInputs = 8

// Check refuses a job that could not start: for its size, its settings, its formats or its paths.
func (d *Draft) Check(ctx context.Context, stores *store.Client) error {
	description, err := json.Marshal(d.Job)
	if err != nil {
		return err
	}
	if len(description) > spec.MaxDescriptionBytes {
		return refuse("the job's description is over the limit of %s: name a folder or a quoted glob in place of many inputs, and ship large values with --file",
			spec.Size(spec.MaxDescriptionBytes))
	}
	return plan.Validate(ctx, stores, &d.Job)
}

// Stores returns a client that finds its credentials as the job's tasks will. The caller must close it.
func Stores(job *spec.Job, options store.Options) *store.Client {
	for step := range job.Steps {
		tuning, _ := job.Tuning(step) // Check reports a wrong setting.
		options.S3InstanceRole = options.S3InstanceRole || tuning.S3InstanceRole
		options.Files = tuning.Files // The last step writes the output.
	}
	return store.New(options)
}

// CheckingOutput returns a [Draft.BeforePipe] that refuses an output which exists or is in use.
func CheckingOutput(ctx context.Context, options store.Options) func(*spec.Job) error {
	return func(job *spec.Job) error {
		if job.Output.Path == "" {
			return nil
		}
		stores := Stores(job, options)
		defer stores.Close()
		return commit.New(stores, job).Check(ctx)
	}
}

// AddPathChecks records files by which each node can check that it sees the job's local paths as this machine does: a few input files, and
// a new probe file where the output will be. Call removeProbe once the job has been accepted or refused.
func (d *Draft) AddPathChecks(ctx context.Context, stores *store.Client) (removeProbe func()) {
	for _, step := range d.Job.Steps {
		for _, input := range step.Inputs {
			if !store.IsPlain(input.Path) || len(d.Job.PathChecks) == checkedInputs {
				continue
			}
			files, _ := stores.Expand(ctx, input.Path, store.Selection{Recursive: input.Format.Recursive, SkipFolders: !input.Format.Recursive, FinishCommit: commit.FinishInterrupted})
			if len(files) > 0 {
				d.addPathCheck(files[0].Path, false)
			}
		}
	}
	if !store.IsPlain(d.Job.Output.Path) {
		return func() {}
	}
	probe := filepath.Join(nearestFolder(d.Job.Output.Path), ".shuffled-probe-"+d.Job.ID)
	// This user may be unable to write where the nodes can. The job is then submitted without a probe.
	if os.WriteFile(probe, []byte(d.Job.ID+"\n"), 0o644) == nil {
		d.addPathCheck(probe, true)
	}
	return func() { os.Remove(probe) }
}

func (d *Draft) addPathCheck(path string, probe bool) {
	known := slices.ContainsFunc(d.Job.PathChecks, func(w spec.PathCheck) bool { return w.Path == path })
	if info, err := os.Stat(path); err == nil && !known {
		d.Job.PathChecks = append(d.Job.PathChecks, spec.PathCheck{Path: path, Size: info.Size(), Modified: info.ModTime(), Probe: probe})
	}
}

func nearestFolder(path string) string {
	for ; path != "/"; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
	}
	return path
}

// checkText refuses parameters and environment variables that are not UTF-8. A job's description is JSON, whose encoder would silently
// replace such bytes. The errors never quote a value, which may be a secret.
func checkText(d *Draft) error {
	const advice = "has bytes that are not UTF-8: write it in UTF-8 and give the input's --encoding, or ship the bytes with --file"
	for _, entry := range d.Job.Env {
		if name, _, _ := strings.Cut(entry, "="); !utf8.ValidString(entry) {
			return refuse("the variable %q %s", name, advice)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Job.Params)) {
		if !utf8.ValidString(name) || !utf8.ValidString(d.Job.Params[name]) {
			return refuse("the parameter %q %s", name, advice)
		}
	}
	return nil
}
